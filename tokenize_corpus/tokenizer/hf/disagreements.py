"""Warns where tokenizer_config.json states a setting that tokenizer.json does not have.

The file decides here. Some classes of transformers rebuild their steps from the config instead.
"""

import json
from collections.abc import Iterator

from tokenizers import Tokenizer

from tokenize_corpus.tokenizer.model_files import ModelFiles

_SPACES = ("Ġ", "▁", " ")


def disagreements(files: ModelFiles, tokenizer: Tokenizer) -> Iterator[str]:
    config = files.config("tokenizer_config.json")
    for setting, in_file in (("do_lower_case", _lowercases), ("add_prefix_space", _adds_space)):
        stated = config.get(setting)
        if isinstance(stated, bool) and in_file(tokenizer) is (not stated):
            yield (
                f"{files.tokenizer_json} is followed, but the tokenizer_config.json beside it says "
                f"{setting}: {json.dumps(stated)}, so AutoTokenizer may give other ids. For those, "
                "give --model a folder written by its save_pretrained()."
            )


def _lowercases(tokenizer: Tokenizer) -> bool:
    return "A" not in _prepared(tokenizer, "A")


def _adds_space(tokenizer: Tokenizer) -> bool | None:
    """Return None for a tokenizer such as BERT's, which drops spaces and so has no such setting."""
    prepared = _prepared(tokenizer, "a a")
    return prepared.startswith(_SPACES) if any(map(prepared.__contains__, _SPACES)) else None


def _prepared(tokenizer: Tokenizer, text: str) -> str:
    """Return `text` as the model gets it."""
    if tokenizer.normalizer:
        text = tokenizer.normalizer.normalize_str(text)
    if tokenizer.pre_tokenizer:
        text = "".join(word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text))
    return text
