"""Writes a tokenizer as the folder that transformers and tokenizers load."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import get_args

from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.hf import spec as hf_spec
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.library import Boundary
from tokenize_corpus.tokenizer.model_files import (
    CHAT_TEMPLATES,
    TOKENIZER_JSON,
    ModelFiles,
    read_model_file,
)

# The parser holds the digits of a number in 64 bits, and divides them by a power of ten.
_DIGITS_TRIED = (17, 18, 19, 20, 16)
_CONFIG = "tokenizer_config.json"
_MORE_TEMPLATES = "additional_chat_templates/*.jinja"
# None of these changes the ids of a text.
_SETTINGS_KEPT = (
    "chat_template",
    "model_max_length",
    "model_input_names",
    "padding_side",
    "truncation_side",
)


def hf_files(library: HfLibrary, source: ModelFiles) -> dict[str, bytes]:
    """Return each file's content, with the settings and chat templates that `source` has."""
    config = source.config(_CONFIG)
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
    return tokenizer_files(json.dumps(spec), roles | settings) | _chat_templates(source)


def _chat_templates(source: ModelFiles) -> dict[str, bytes]:
    if not (folder := source.folder):
        return {}
    paths = [*map(folder.joinpath, CHAT_TEMPLATES), *sorted(folder.glob(_MORE_TEMPLATES))]
    return {str(p.relative_to(folder)): read_model_file(p) for p in paths if p.is_file()}


def tokenizer_files(library_json: str, settings: Mapping[str, object]) -> dict[str, bytes]:
    spec = json.loads(library_json)
    if hf_spec.is_unigram(spec):
        spec["model"]["vocab"] = [[piece, _exact(score)] for piece, score in spec["model"]["vocab"]]
    # This class takes the file as it is. The others rebuild a pipeline from their own defaults.
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    return {
        TOKENIZER_JSON: hf_spec.spec_text(spec).encode(),
        _CONFIG: json.dumps({**config, **settings}, indent=2).encode() + b"\n",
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
