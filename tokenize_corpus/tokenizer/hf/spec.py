"""The contents of a tokenizer.json (a "spec"): reading it, and the edits that options ask for."""

import hashlib
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from tokenize_corpus.options.tokenizer import IdLayout
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.config_tokens import ConfigToken, config_tokens
from tokenize_corpus.tokenizer.model_files import (
    ModelFiles,
    parse_json,
    read_model_file,
    unloadable,
)

Spec = dict[str, Any]

KIND = "Hugging Face tokenizer"


def split_step(pattern: str, behavior: str) -> Spec:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


# These are the steps of XLM-R's pre-tokenizer.
WORDS_WITH_MARKER: list[Spec] = [
    {"type": "WhitespaceSplit"},
    {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
]
# Without this step, tokenizers reads the text "<0x41>" as the piece for the byte "A".
BYTE_NAME_GUARD = split_step("<(?=0x[0-9A-F]{2}>)", "MergedWithPrevious")


def read_spec(path: Path, *, keep_digits: bool = False) -> Spec:
    """Parse a tokenizer.json. `keep_digits` keeps scores as typed, which decides their last bit."""
    spec = parse_json(path, read_model_file(path), Decimal if keep_digits else float)
    spec.setdefault("added_tokens", [])
    try:
        tokens_by_id(spec)
    except (LookupError, TypeError, AttributeError) as error:
        raise unloadable(path, KIND, "it has no proper vocabulary") from error
    return spec


def spec_text(spec: Spec) -> str:
    from msgspec.json import Encoder

    return Encoder(decimal_format="number").encode(spec).decode()


def steps_of(stage: Spec | None, key: str) -> list[Spec]:
    if stage is None:
        return []
    if stage["type"] == "Sequence":
        return [step for inner in stage[key] for step in steps_of(inner, key)]
    return [stage]


def names_of(steps: list[Spec]) -> str:
    return ", ".join(step["type"] for step in steps) or "none"


def is_unigram(spec: Spec) -> bool:
    # Older files do not name their model's type.
    return isinstance(spec["model"]["vocab"], list)


def tokens_by_id(spec: Spec) -> list[str]:
    """List the tokens by id. Like the library, number added tokens in file order, not as stated."""
    vocabulary = spec["model"]["vocab"]
    if is_unigram(spec):
        tokens = [entry[0] for entry in vocabulary]
    else:
        tokens = sorted(vocabulary, key=vocabulary.get)
    added = dict.fromkeys(token["content"] for token in spec["added_tokens"])
    present = added.keys() & tokens
    return tokens + [token for token in added if token not in present]


def special_token_entry(content: str, token_id: int) -> Spec:
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": token_id, "content": content, "special": True, **flags}


def add_config_tokens(spec: Spec, files: ModelFiles) -> list[ConfigToken]:
    """Append the added tokens that only the model's configs list, and return them."""
    tokens = config_tokens(files, {token["content"] for token in spec["added_tokens"]})
    if tokens:
        entries = list(map(asdict, tokens))
        spec["added_tokens"] += entries
        ids = {token: number for number, token in enumerate(tokens_by_id(spec))}
        for entry in entries:
            entry["id"] = ids[entry["content"]]
    return tokens


def renumber(spec: Spec, layout: IdLayout, model: str) -> None:
    current = layouts.layout_by_head(tokens_by_id(spec))
    if current == layout:
        return
    if current is None or not is_unigram(spec):
        fix = "Drop --id-layout, or give a .model file to --model"
        raise layouts.LayoutError(model, layout, "it has ids of its own", fix)
    scores = dict(spec["model"]["vocab"])
    old = [piece for piece, _ in spec["model"]["vocab"]]
    new = layouts.to_xlmr(old, model) if layout == "xlmr" else layouts.to_spm(old)
    spec["model"]["vocab"] = [[piece, scores.get(piece, 0.0)] for piece in new]
    spec["model"]["unk_id"] = new.index("<unk>")
    gone = set(old).difference(new)
    spec["added_tokens"] = [token for token in spec["added_tokens"] if token["content"] not in gone]
    listed = {token["content"] for token in spec["added_tokens"]}
    spec["added_tokens"] += [
        special_token_entry(token, new.index(token))
        for token in (layouts.PAD, layouts.MASK)
        if token in new and token not in scores and token not in listed
    ]
    # The template would still hold the old ids, and we never apply it.
    spec["post_processor"] = None


def hide_control_tokens(spec: Spec, keep: tuple[str, ...]) -> dict[str, str]:
    """Give control tokens names that no text holds, and return the new name for each old one.

    Every id and score stays, so all other text is tokenized as before. Dropping them from
    `added_tokens` would not do: a model whose vocabulary lists them still matches them.
    """
    controls = [t["content"] for t in spec["added_tokens"] if t["special"]]
    names = {
        token: f"<{hashlib.sha256(f'hidden {token}'.encode()).hexdigest()[:32]}>"
        for token in controls
        if token not in keep
    }
    for token in spec["added_tokens"]:
        token["content"] = names.get(token["content"], token["content"])
    model = spec["model"]
    if is_unigram(spec):
        model["vocab"] = [[names.get(piece, piece), score] for piece, score in model["vocab"]]
        return names
    model["vocab"] = {names.get(piece, piece): index for piece, index in model["vocab"].items()}
    if model.get("unk_token") in names:
        model["unk_token"] = names[model["unk_token"]]
    if "merges" in model:
        prefix = model.get("continuing_subword_prefix") or ""
        pairs = [m.split(" ") if isinstance(m, str) else m for m in model["merges"]]
        model["merges"] = [
            [left, right]
            for left, right in pairs
            if names.keys().isdisjoint((left, right, left + right[len(prefix) :]))
        ]
    return names
