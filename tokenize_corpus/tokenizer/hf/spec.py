"""The contents of a tokenizer.json (a "spec"): reading it, and the edits that options ask for."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, AnyStr

import msgspec
from msgspec.structs import asdict

from tokenize_corpus.options.tokenizer import IdLayout
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.config_tokens import ConfigToken, config_tokens
from tokenize_corpus.tokenizer.library import on_library_failure
from tokenize_corpus.tokenizer.model_files import ModelFiles, unloadable

Spec = dict[str, Any]

KIND = "Hugging Face tokenizer"
# A file may have only these parts. Its truncation and its padding are never applied.
_PARTS = {"version", "added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder"}
_OTHER_PARTS = {"model", "truncation", "padding"}


def split_step(pattern: str, behavior: str) -> Spec:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


def replace_step(pattern: str, content: str) -> Spec:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


# These are the steps of XLM-R's pre-tokenizer.
WORDS_WITH_MARKER: list[Spec] = [
    {"type": "WhitespaceSplit"},
    {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
# Without this step, tokenizers reads the text "<0x41>" as the piece for the byte "A".
BYTE_NAME_GUARD = split_step("<(?=0x[0-9A-F]{2}>)", "MergedWithPrevious")


def library_errors(path: Path) -> AbstractContextManager[None]:
    """Report any failure in reading a tokenizer as one of the file at `path`."""
    return on_library_failure(partial(unloadable, path, KIND))


def read_spec(path: Path, content: bytes) -> Spec:
    """Parse a tokenizer.json, but leave its vocabulary and its merges until they are needed."""
    with library_errors(path):
        parts = _decode(content.removeprefix(BOM_UTF8), dict[str, msgspec.Raw])
        spec: Spec = {key: _decode(part) for key, part in parts.items() if key in _PARTS}
        model = _decode(parts.get("model", b"{}"), dict[str, msgspec.Raw])
        msgspec.convert(spec.setdefault("added_tokens", []), list[ConfigToken])
    if "vocab" not in model:
        raise unloadable(path, KIND, "it has no vocabulary")
    if unknown := sorted(parts.keys() - _PARTS - _OTHER_PARTS):
        raise unloadable(path, KIND, f"it has the unknown part {unknown[0]!r}")
    unread = {key: model.pop(key) for key in ("vocab", "merges") if key in model}
    return spec | {"model": {key: _decode(part) for key, part in model.items()} | unread}


def _decode(content: bytes | msgspec.Raw, kind: Any = Any) -> Any:
    return msgspec.json.decode(content, type=kind)


def vocabulary_of(spec: Spec) -> Any:
    """Return the pieces with their ids, or with their scores. A damaged list raises ValueError."""
    model = spec["model"]
    if isinstance(model["vocab"], msgspec.Raw):
        # A score stays as it was typed, since its digits decide its last bit.
        kind = list[tuple[str, msgspec.Raw]] if is_unigram(spec) else dict[str, int]
        model["vocab"] = _decode(model["vocab"], kind)
    return model["vocab"]


def spec_bytes(spec: Spec) -> bytes:
    return msgspec.json.Encoder(decimal_format="number").encode(spec)


def without_model(spec: Spec) -> Any:
    """Return a tokenizer that has only the steps of `spec`, which loads at once."""
    from tokenizers import Tokenizer

    empty = {"model": {"type": "BPE", "vocab": {}, "merges": []}, "added_tokens": []}
    return Tokenizer.from_buffer(spec_bytes(spec | empty))


def merges_making(ranked: list[AnyStr]) -> list[tuple[AnyStr, AnyStr]]:
    """List every way to make one of the pieces from two others, in the order of the pieces."""
    known = set(ranked)
    return [
        (piece[:cut], piece[cut:])
        for piece in ranked
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]


def steps_of(stage: Spec | None, key: str) -> list[Spec]:
    if stage is None:
        return []
    if stage["type"] == "Sequence":
        return [step for inner in stage[key] for step in steps_of(inner, key)]
    return [stage]


def is_unigram(spec: Spec) -> bool:
    # Older files do not name their model's type.
    vocabulary = spec["model"]["vocab"]
    if isinstance(vocabulary, msgspec.Raw):
        return memoryview(vocabulary)[0] == ord("[")
    return isinstance(vocabulary, list)


def tokens_by_id(spec: Spec) -> list[str]:
    """List the tokens by id. Like the library, number added tokens in file order, not as stated."""
    vocabulary = vocabulary_of(spec)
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


def added_tokens(spec: Spec | None, files: ModelFiles) -> list[ConfigToken]:
    """Return the added tokens of a folder's tokenizer.json, if it has one, and of its configs."""
    listed = msgspec.convert(spec["added_tokens"] if spec else [], list[ConfigToken])
    return listed + config_tokens(files, {token.content for token in listed})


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


def mark_words_as_transformers(spec: Spec, config: Mapping[str, Any]) -> None:
    """Give a tokenizer of Llama 2's kind the steps that its class has in transformers 5.

    They put no ▁ after a control token unless `legacy` is set, whatever the tokenizer.json says.
    """
    steps = steps_of(spec.get("normalizer"), "normalizers")
    steps += steps_of(spec.get("pre_tokenizer"), "pretokenizers")
    is_llama = str(config.get("tokenizer_class")).removesuffix("Fast") == "LlamaTokenizer"
    if is_llama and [step["type"] for step in steps] in (["Prepend", "Replace"], ["Metaspace"]):
        scheme = "always" if config.get("legacy") else "first"
        scheme = "never" if config.get("add_prefix_space") is False else scheme
        spec["normalizer"] = None
        spec["pre_tokenizer"] = WORDS_WITH_MARKER[-1] | {"prepend_scheme": scheme, "split": False}


def renumber(spec: Spec, layout: IdLayout | None, model: str) -> None:
    """Put the vocabulary into `layout`, if one is asked for."""
    if not layout or (current := layouts.layout_by_head(tokens_by_id(spec))) == layout:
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


def rename_tokens(spec: Spec, names: Mapping[str, str]) -> None:
    """Give added tokens new names. Every id and score stays, so other text is tokenized as before.

    To keep a token from matching, it would not do to drop it from `added_tokens`: a model whose
    vocabulary lists it still matches it.
    """
    for token in spec["added_tokens"]:
        token["content"] = names.get(token["content"], token["content"])
    model = spec["model"]
    if is_unigram(spec):
        if isinstance(model["vocab"], msgspec.Raw):
            model["vocab"] = _with_names(model["vocab"], names)
        else:
            model["vocab"] = [(names.get(piece, piece), score) for piece, score in model["vocab"]]
        return
    vocabulary = vocabulary_of(spec)
    listed = names.keys() & vocabulary.keys()
    for token in listed:
        vocabulary[names[token]] = vocabulary.pop(token)
    if model.get("unk_token") in listed:
        model["unk_token"] = names[model["unk_token"]]
    if listed and "merges" in model:
        start = len(model.get("continuing_subword_prefix") or "")
        model["merges"] = [
            (left, right)
            for left, right in merges_of(spec)
            if left not in listed and right not in listed and left + right[start:] not in listed
        ]


def _with_names(vocabulary: msgspec.Raw, names: Mapping[str, str]) -> msgspec.Raw:
    """Rename pieces in a Unigram's JSON. For XLM-R that takes a fifth of the time to parse it."""

    def renamed(found: re.Match[bytes]) -> bytes:
        piece = _decode(found[1])
        return b"[" + msgspec.json.encode(names.get(piece, piece))

    # A piece with an escape may be any of the tokens.
    spellings = [rb'(?:[^"\\]*+\\.)++[^"\\]*+', *(re.escape(t.encode()) for t in names)]
    return msgspec.Raw(re.sub(rb'\[\s*+("(?:%b)")' % b"|".join(spellings), renamed, vocabulary))


def merges_of(spec: Spec) -> Any:
    """Return the merges as pairs. Older files have one string for each, with a space in it."""
    merges = spec["model"]["merges"]
    if isinstance(merges, msgspec.Raw):
        merges = _decode(merges, list[str | tuple[str, str]])
    if merges and isinstance(merges[0], str):
        return [tuple(merge.split(" ")) for merge in merges if not merge.startswith("#version")]
    return merges
