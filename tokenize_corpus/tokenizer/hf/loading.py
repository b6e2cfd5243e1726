"""Builds a `tokenizers.Tokenizer` from whichever files a model has."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, get_args

from tokenizers import AddedToken, Tokenizer, models

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.config_tokens import (
    ConfigToken,
    checksum,
    is_recorded_alone,
    named_token,
    trained_tokens,
    unmet_settings,
)
from tokenize_corpus.tokenizer.hf import auto
from tokenize_corpus.tokenizer.hf import spec as hf_spec
from tokenize_corpus.tokenizer.hf.spec import Spec, library_errors
from tokenize_corpus.tokenizer.library import Boundary, Preview, hidden_names
from tokenize_corpus.tokenizer.model_files import (
    CONFIGS,
    TOKENIZER_CONFIG,
    ModelFiles,
    read_model_file,
)
from tokenize_corpus.tokenizer.tiktoken.families import END_OF_TEXT
from tokenize_corpus.util.errors import TokenizerError

_BPE_SETTINGS = (
    *("unk_token", "fuse_unk", "byte_fallback", "ignore_merges"),
    *("continuing_subword_prefix", "end_of_word_suffix"),
)


@dataclass(frozen=True)
class Loaded:
    tokenizer: Tokenizer
    hidden_names: dict[str, str]
    sha256: str
    # The tokens for BOS, EOS and padding, if the model's files name them.
    boundary_tokens: dict[str, str | None] = field(default_factory=dict)
    user_defined_symbols: Sequence[str] = ()
    converted_from_spm: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    # The largest id of the model itself, if that was seen in loading it.
    largest_id: int | None = None


def load_tokenizer(files: ModelFiles, options: TokenizerOptions, preview: Preview | None) -> Loaded:
    if files.tokenizer_json:
        with library_errors(files.tokenizer_json):
            return _from_json(files.tokenizer_json, files, options, preview)
    if not files.complete:
        raise TokenizerError(
            f"the tokenizer.json of {options.model} is not downloaded, and the Hub is out of "
            "reach. Run once with a network, or give a folder to --model."
        )
    with library_errors(files.folder or Path(options.model)):
        if files.folder and any(map(files.config, CONFIGS)):
            return _through_transformers(files.folder, files.sentencepiece, options)
        if files.sentencepiece:
            return _from_spm(files.sentencepiece, files, options)
        assert files.folder
        return _from_bare_vocabulary(files.folder, files, options)


def _from_json(
    path: Path, files: ModelFiles, options: TokenizerOptions, preview: Preview | None
) -> Loaded:
    content = read_model_file(path)
    spec, kept = hf_spec.read_spec(path, content), trained_tokens(files)
    config = files.config(TOKENIZER_CONFIG) if options.chat else {}
    if is_recorded_alone(content, options):
        files = ModelFiles(path)
    if not options.is_first_edition and (built := _rebuilt_for_config(spec, files)):
        return _from_built(built, options, kept)
    hf_spec.mark_words_as_transformers(spec, config)
    tokens = hf_spec.add_config_tokens(spec, files)
    hf_spec.renumber(spec, options.id_layout, options.model)
    hidden = _hide_controls(spec, options, kept)
    sha256 = checksum(content, tokens)
    if spec["model"].get("type") == "BPE":
        with suppress(Exception):  # The library's parser then says what is wrong.
            ids = hf_spec.vocabulary_of(spec)
            is_renamed = any(name in ids for name in hidden.values())
            if preview:
                preview(hf_spec.spec_bytes(spec) if is_renamed else content.removeprefix(BOM_UTF8))
            largest_id = max(ids.values())
            return Loaded(_with_model(spec, _bpe(spec)), hidden, sha256, largest_id=largest_id)
    edited = hf_spec.spec_bytes(spec)
    if preview and not hf_spec.is_unigram(spec):
        preview(edited)
    del spec
    try:
        return Loaded(Tokenizer.from_buffer(edited), hidden, sha256)
    except ValueError:
        # This error gives the place in the user's file, and not in the edited one.
        Tokenizer.from_str(content.decode("utf-8-sig"))
        raise


def _rebuilt_for_config(spec: Spec, files: ModelFiles) -> auto.AutoTokenizer | None:
    """Return what transformers builds, if it follows a setting that the tokenizer.json lacks."""
    if files.folder and (unmet := unmet_settings(files, partial(_prepared, spec))):
        with suppress(TokenizerError):  # The class may be the folder's own code, which is not run.
            built = auto.auto_tokenizer(files.folder)
            if unmet - unmet_settings(files, partial(_prepared, built.spec)):
                return built
    return None


def _prepared(spec: Spec, text: str) -> str:
    """Return a text's words as the model gets them, joined by a bar."""
    steps = hf_spec.without_model(spec)
    text = steps.normalizer.normalize_str(text) if steps.normalizer else text
    if not steps.pre_tokenizer:
        return text
    return "|".join(word for word, _ in steps.pre_tokenizer.pre_tokenize_str(text))


def _from_bare_vocabulary(folder: Path, files: ModelFiles, options: TokenizerOptions) -> Loaded:
    from tokenize_corpus.tokenizer.hf.conversion import gpt2_spec

    spec = gpt2_spec(folder, options.model)
    # RoBERTa's vocabulary has GPT-2's token too, but ends a text with </s>.
    ends = END_OF_TEXT if "</s>" not in spec["model"]["vocab"] else None
    hf_spec.add_config_tokens(spec, files)
    sha256 = checksum(hf_spec.spec_bytes(spec))
    hf_spec.renumber(spec, options.id_layout, options.model)
    return Loaded(*_build(spec, options), sha256, {"bos": ends, "eos": ends})


def _from_spm(path: Path, files: ModelFiles, options: TokenizerOptions) -> Loaded:
    from tokenize_corpus.tokenizer.hf.conversion import convert
    from tokenize_corpus.tokenizer.spm.model import load_spm_model

    model = load_spm_model(path)
    spec = convert(model, options.id_layout)
    configs = ModelFiles() if options.is_plain_library else files
    tokens = hf_spec.add_config_tokens(spec, configs)
    ends = {
        end: named_token(configs, end) or getattr(model.trainer, f"{end}_piece")
        for end in get_args(Boundary)
    }
    return Loaded(
        *_build(spec, options, model.symbols),
        checksum(model.content, tokens),
        ends,
        model.symbols,
        converted_from_spm=True,
    )


def _through_transformers(folder: Path, spm_path: Path | None, options: TokenizerOptions) -> Loaded:
    from tokenize_corpus.tokenizer.spm.model import load_spm_model

    model = load_spm_model(spm_path) if spm_path else None
    try:
        built = auto.auto_tokenizer(folder)
    except TokenizerError as error:
        if not model:
            raise
        raise TokenizerError(f"{error} Or pass --backend spm for its .model.") from error
    if model:
        auto.refuse_misreading(built, model)
    symbols = model.symbols if model else []
    if not (options.is_plain_library or options.recorded_sha256):
        auto.refuse_old_release(built, folder, has_symbols=bool(symbols))
    return _from_built(built, options, symbols)


def _from_built(
    built: auto.AutoTokenizer, options: TokenizerOptions, kept: Collection[str]
) -> Loaded:
    hf_spec.renumber(built.spec, options.id_layout, options.model)
    return Loaded(
        *_build(built.spec, options, kept),
        checksum(built.text.encode()),
        built.boundary_tokens,
        versions={"transformers": built.version},
    )


def _hide_controls(
    spec: Spec, options: TokenizerOptions, kept: Collection[str] = ()
) -> dict[str, str]:
    """Hide the control tokens that are to be read as text. Those in `kept` stay tokens."""
    controls = [token["content"] for token in spec["added_tokens"] if token.get("special")]
    if not options.is_first_edition:
        controls = [t for t in controls if t not in kept and not _is_letter_of(spec, t)]
    names = hidden_names(controls, "hf", options)
    hidden = [token for token in spec["added_tokens"] if token["content"] in names]
    if hidden:
        hf_spec.rename_tokens(spec, names)
        _match_anywhere(spec, hidden, f"<{options.hiding_key}")
    return names


def _is_letter_of(spec: Spec, token: str) -> bool:
    """Tell whether the model needs this token to spell text, as with a "!" that serves to pad."""
    is_single = len(token) == 1 or re.fullmatch("<0x[0-9A-F]{2}>", token)
    return bool(is_single) and token in hf_spec.tokens_by_id(spec | {"added_tokens": []})


def _match_anywhere(spec: Spec, hidden: list[Spec], start: str) -> None:
    """See that no hidden name reaches the model as text. Each of them begins with `start`."""
    normalized = [token for token in hidden if token.get("normalized")]
    for token in hidden:
        token["single_word"] = False
    if normalized and (normalizer := hf_spec.without_model(spec).normalizer):
        for token in normalized:
            # A normaliser that spoils a hidden name could turn it into something that text has.
            token["normalized"] = token["content"] in normalizer.normalize_str(token["content"])
        # Llama 2's puts a marker before the name too, which would then match only after a space.
        steps = hf_spec.steps_of(spec["normalizer"], "normalizers")
        if (prepend := {"type": "Prepend", "prepend": "▁"}) in steps:
            marking = hf_spec.replace_step(f"[ ▁]?{start}", f"▁{start}")
            steps.insert(steps.index(prepend) + 1, marking)
            spec["normalizer"] = {"type": "Sequence", "normalizers": steps}


def _build(
    spec: Spec, options: TokenizerOptions, kept: Collection[str] = ()
) -> tuple[Tokenizer, dict[str, str]]:
    """Return a tokenizer whose Unigram scores are exactly those of `spec`, and its hidden names.

    The library's JSON parser misses a quarter of XLM-R's scores by one bit, which decides ties.
    That is part of what a tokenizer.json means, but not of what transformers builds in memory.
    """
    hidden = _hide_controls(spec, options, kept)
    if not hf_spec.is_unigram(spec):
        return Tokenizer.from_buffer(hf_spec.spec_bytes(spec)), hidden
    model = spec["model"]
    vocabulary = list(map(tuple, model["vocab"]))
    unigram = models.Unigram(vocabulary, model["unk_id"], model["byte_fallback"])
    return _with_model(spec, unigram), hidden


def _bpe(spec: Spec) -> models.Model:
    """Build the model directly, which takes a quarter less time than the library's parser."""
    model = spec["model"]
    settings = {key: model[key] for key in _BPE_SETTINGS if model.get(key) is not None}
    return models.BPE(hf_spec.vocabulary_of(spec), hf_spec.merges_of(spec), **settings)


def _with_model(spec: Spec, model: models.Model) -> Any:
    tokenizer, fields = hf_spec.without_model(spec), ConfigToken.__struct_fields__
    tokenizer.model = model
    tokenizer.add_tokens([AddedToken(**{f: t[f] for f in fields}) for t in spec["added_tokens"]])
    return tokenizer
