"""Writes a tokenizer as the folder that transformers and tokenizers load."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, get_args

from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.byte_alphabet import spell
from tokenize_corpus.tokenizer.hf import spec as hf_spec
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.spec import Spec, special_token_entry, split_step
from tokenize_corpus.tokenizer.library import Boundary, on_library_failure
from tokenize_corpus.tokenizer.model_files import (
    CHAT_TEMPLATES,
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    ModelFiles,
)
from tokenize_corpus.util.errors import TokenizerError

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary

# The library's parser holds the digits of a number in 64 bits, and divides them by a power of ten.
_DIGITS_TRIED = (17, 18, 19, 20, 16)
# These settings of a config are kept. None of them changes the ids of a text.
_SETTINGS_KEPT = (
    "chat_template",
    "model_max_length",
    "model_input_names",
    "padding_side",
    "truncation_side",
)
_BYTE_LEVEL = hf_spec.BYTE_LEVEL | {"trim_offsets": False, "use_regex": False}
_ESCAPE = r"\\[pPx]\{[^}]*\}|\\."
_CLASS = rf"\[\^?\]?(?:{_ESCAPE}|[^]])*\]"
# The group has one character, escape or class of a pattern. A possessive count may follow it.
_ATOM = re.compile(rf"({_ESCAPE}|{_CLASS}|.)(?:(\{{[0-9,]+\}})\+)?", re.DOTALL)
_ANCHORS = {"^": r"\A", "$": r"\z"}


def hf_files(library: HfLibrary, source: ModelFiles) -> dict[str, bytes]:
    """Return each file's content, with the settings and chat templates that `source` has."""
    config = source.config(TOKENIZER_CONFIG)
    named = {f"{end}_token": library.boundary_token(end) for end in get_args(Boundary)}
    assert not library.hidden_names, "load it with match_specials"
    spec = json.loads(library.to_json())
    for token in spec["added_tokens"]:  # A symbol that is not special stays a token in any text.
        token["special"] &= token["content"] not in library.user_defined_symbols
    unknown = None if library.unknown_id is None else library.vocabulary()[library.unknown_id]
    named |= {"unk_token": unknown, "mask_token": layouts.MASK}
    # Only added tokens get a role: transformers would add any other, and so change the ids.
    added = {token["content"] for token in spec["added_tokens"]}
    roles = {role: token for role, token in named.items() if token in added}
    for role, entry in (source.config("special_tokens_map.json") | config).items():
        token = entry.get("content") if isinstance(entry, dict) else entry
        if role.endswith("_token") and isinstance(token, str) and token in added:
            roles[role] = token
    settings = {key: config[key] for key in _SETTINGS_KEPT if key in config}
    return tokenizer_files(json.dumps(spec), roles | settings) | source.contents(*CHAT_TEMPLATES)


def tokenizer_files(library_json: str, settings: Mapping[str, object]) -> dict[str, bytes]:
    spec = json.loads(library_json)
    if hf_spec.is_unigram(spec):
        spec["model"]["vocab"] = [[piece, _exact(score)] for piece, score in spec["model"]["vocab"]]
    # This class takes the file as it is. The others rebuild a pipeline from their own defaults.
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    return {
        TOKENIZER_JSON: hf_spec.spec_bytes(spec),
        TOKENIZER_CONFIG: json.dumps({**config, **settings}, indent=2).encode() + b"\n",
    }


def _exact(score: float) -> Decimal | float:
    """Find digits that the library's parser reads as exactly `score`. Its last bit decides ties."""
    if not 0.01 < abs(score) < 1e6:
        return score
    exact = Decimal(score)
    for digits in _DIGITS_TRIED:
        places = digits - 1 - exact.adjusted()
        nearest = round(exact.scaleb(places))
        step = max(abs(nearest) >> 55, 1)
        for whole in (nearest + step * count for count in (0, 1, -1, 2, -2, 3, -3, 4, -4)):
            if abs(whole) < 1 << 64 and float(whole) / 10.0**places == score:
                return Decimal(whole).scaleb(-places)
    return score


def tiktoken_files(library: "TiktokenLibrary", model: str) -> dict[str, bytes]:
    """Convert a tokenizer for tiktoken, with all its ids, and return each file's content."""
    pieces = library.vocabulary()
    added = set(map(library.token_id, library.special_kinds()))
    for token, number in {**library.plain_ids, **library.special_ids}.items():
        if pieces[number] != token:
            raise _unfit(model, f"it would give {token!r} a new id; leave out that --special-token")
    # This keeps the pattern's matches and drops all else, as tiktoken does.
    split = split_step(_for_oniguruma(library.pattern), "Removed") | {"invert": True}
    _check_split(split, library.pattern, model)
    by_id = sorted(pieces.items())
    # Of the ways to make a token, merging can only ever meet one.
    merges = hf_spec.merges_making(sorted(library.ranks, key=library.ranks.__getitem__))
    spec = {
        "version": "1.0",
        "added_tokens": [
            special_token_entry(piece, number)
            | {"special": piece not in library.plain_ids, **library.cut_flags.get(piece, {})}
            for number, piece in by_id
            if number in added
        ],
        "normalizer": {"type": "NFC"} if library.composes else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        "decoder": _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "ignore_merges": True,
            # An added token keeps an id beyond a gap only if the model lists it too.
            "vocab": {piece: number for number, piece in by_id},
            "merges": [(spell(left), spell(right)) for left, right in merges],
        },
    }
    roles = {f"{end}_token": library.boundary_token(end) for end in get_args(Boundary)}
    return tokenizer_files(json.dumps(spec), {key: token for key, token in roles.items() if token})


def _for_oniguruma(pattern: str) -> str:
    """Respell what the regex engine of tokenizers reads differently.

    To it, `$` is the end of any line, and `{1,3}+` is a repeated count, not a possessive one.
    """

    def respelled(atom: re.Match[str]) -> str:
        if atom[2] and atom[1] != ")":
            return f"(?>{atom[1]}{atom[2]})"
        return _ANCHORS.get(atom[0], atom[0])

    return _ATOM.sub(respelled, pattern)


def _check_split(split: Spec, pattern: str, model: str) -> None:
    from tokenize_corpus.tokenizer.tiktoken.loading import PROBES, words_of_probes

    with on_library_failure(lambda _: _unfit(model, "tokenizers cannot compile its pattern")):
        step = hf_spec.without_model({"pre_tokenizer": split}).pre_tokenizer
        words = [[word for word, _ in step.pre_tokenize_str(probe)] for probe in PROBES]
    if words != words_of_probes(pattern):
        raise _unfit(model, "tokenizers reads its pattern differently")


def _unfit(model: str, obstacle: str) -> TokenizerError:
    return TokenizerError(
        f"{model} cannot be converted faithfully: {obstacle}. Use it as it is, with tiktoken, and "
        "with any format but nanotron, which needs that conversion."
    )
