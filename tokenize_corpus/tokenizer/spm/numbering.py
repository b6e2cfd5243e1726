"""Finds the ids with which a folder's SentencePiece model is served."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from tokenize_corpus.options.tokenizer import IdLayout, TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.config_tokens import (
    PLAIN_CLASSES,
    ConfigToken,
    is_recorded_alone,
    matching_flags,
    stated_ids,
)
from tokenize_corpus.tokenizer.hf.auto import auto_tokenizer
from tokenize_corpus.tokenizer.hf.spec import (
    Spec,
    added_tokens,
    library_errors,
    read_spec,
    tokens_by_id,
)
from tokenize_corpus.tokenizer.model_files import CONFIGS, ModelFiles, read_model_file
from tokenize_corpus.tokenizer.spm.model import SpmModel
from tokenize_corpus.util.errors import TokenizerError

# These kinds of model keep SentencePiece's ids. Their classes and model types start alike.
_OWN_IDS = ("llama", "mistral", "gemma", "internlm", *map(str.lower, PLAIN_CLASSES))
# A config may leave a gap of this many ids before an added token.
_WIDEST_GAP = 1 << 16


class Numbering(NamedTuple):
    layout: IdLayout
    # The pieces by id, with the added tokens.
    pieces: list[str]
    added: list[ConfigToken]
    # What the checksum covers besides the model file.
    additions: Sequence[object]


def served_numbering(model: SpmModel, files: ModelFiles, options: TokenizerOptions) -> Numbering:
    """Follow the folder's tokenizer.json or its config, unless another layout is asked for."""
    asked = options.id_layout
    if options.is_first_edition and (
        not files.tokenizer_json or is_recorded_alone(model.content, options)
    ):
        files = ModelFiles(files.tokenizer_json)
    try:
        served = _numbering(model, files, options)
    except TokenizerError:
        if not asked or files.tokenizer_json:
            raise
        served = None
    if served and asked in (None, served.layout):
        return served
    if not asked:
        raise TokenizerError(
            f"{files.tokenizer_json or options.model} numbers the pieces of {model.path.name} in "
            "neither the spm nor the xlmr layout. Pass --backend hf for its ids, or choose an "
            "--id-layout."
        )
    return Numbering(asked, _pieces_in(asked, model), [], [])


def _numbering(model: SpmModel, files: ModelFiles, options: TokenizerOptions) -> Numbering | None:
    """Return None if the folder numbers the pieces in neither layout."""
    spec = _served_spec(files, options)
    added = added_tokens(spec, files)
    names = {token.content for token in added}
    stated = {} if options.is_first_edition else stated_ids(files)
    if spec:
        with library_errors(files.tokenizer_json or model.path):
            pieces = tokens_by_id(spec | {"added_tokens": []})
        layout = _layout_of(model, pieces, () if options.is_first_edition else names)
        # Beyond the model's own ids, the library numbers tokens in turn, whatever a config states.
        stated = {token: n for token, n in stated.items() if n < len(model.pieces)}
    else:
        has_its_head = [stated.get(token) for token in layouts.XLMR_HEAD] == [0, 1, 2, 3]
        is_xlmr = has_its_head and not layouts.xlmr_obstacle(model.pieces)
        layout = "xlmr" if is_xlmr or _kind_of(files).startswith("xlmroberta") else "spm"
        pieces = _pieces_in(layout, model)
    present = names.intersection(pieces)
    is_moved = any(pieces[n : n + 1] != [t] for t, n in stated.items() if t in present)
    if layout is None or (is_moved and not spec):
        return None
    new = [token for token in dict.fromkeys(t.content for t in added) if token not in present]
    placed = {token: _place(token, stated.get(token, len(pieces)), pieces) for token in new}
    if options.is_first_edition:
        configured = added[len(spec["added_tokens"]) if spec else 0 :]
        unknown = [token for token in configured if token.content not in model.pieces]
        return Numbering(layout, pieces, added, unknown)
    # XLM-R's <mask> is no addition.
    later = pieces[len(model.pieces) + 2 * (layout == "xlmr") :]
    plain = {token.content for token in added if not token.special}.difference(model.symbols)
    flags = matching_flags(token for token in added if token.content in plain).items()
    return Numbering(layout, pieces, added, [*placed.items(), *later, *sorted(plain), *flags])


def _served_spec(files: ModelFiles, options: TokenizerOptions) -> Spec | None:
    """Return the folder's tokenizer.json, or for a class that renumbers pieces, what it builds."""
    if files.tokenizer_json:
        return read_spec(files.tokenizer_json, read_model_file(files.tokenizer_json))
    if not files.complete:
        raise TokenizerError(
            f"the tokenizer.json of {options.model}, which tells its id layout, is not downloaded "
            "and the Hub is out of reach. Choose an --id-layout."
        )
    kind = _kind_of(files)
    has_own_code = "auto_map" in files.config(CONFIGS[0])
    if not (files.folder and kind) or has_own_code or kind.startswith(("xlmroberta", *_OWN_IDS)):
        return None
    try:
        return auto_tokenizer(files.folder).spec
    except TokenizerError as error:
        raise TokenizerError(f"{error} To use its .model alone, choose an --id-layout.") from error


def _kind_of(files: ModelFiles) -> str:
    tokenizer_config, config = map(files.config, CONFIGS)
    named = tokenizer_config.get("tokenizer_class") or config.get("tokenizer_class")
    return str(named or config.get("model_type") or "").lower().replace("-", "")


def _pieces_in(layout: IdLayout, model: SpmModel) -> list[str]:
    return layouts.to_xlmr(model.pieces, model.path) if layout == "xlmr" else list(model.pieces)


def _layout_of(model: SpmModel, pieces: list[str], renamable: Container[str]) -> IdLayout | None:
    """Return the layout of `pieces`. A token in `renamable` may stand in any piece's place."""
    candidates: list[IdLayout] = ["spm"] if layouts.xlmr_obstacle(model.pieces) else ["spm", "xlmr"]
    for layout in candidates:
        size = len(model.pieces) + (layout == "xlmr")
        own, served = _pieces_in(layout, model)[:size], pieces[:size]
        agree = (a == b or b in renamable for a, b in zip(own, served, strict=True))
        if own == served or (len(served) == size and all(agree)):
            return layout
    return None


def _place(token: str, number: int, pieces: list[str]) -> int:
    if not 0 <= number <= len(pieces) + _WIDEST_GAP:
        raise TokenizerError(
            f"the model's config gives {token!r} the id {number}, far from its other ids. "
            "Correct that, or give the .model itself to --model."
        )
    pieces += [f"<|reserved_token_{gap}|>" for gap in range(len(pieces), number + 1)]
    pieces[number] = token
    return number
