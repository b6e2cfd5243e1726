"""The tokenizers that are known by name: tiktoken's encodings, and the models of `--pattern`.

A ranks file says nothing of its pattern or its special tokens, so they are listed here. That goes
for tiktoken's encodings too, whose patterns it gives only together with a download of their ranks.
Tests hold each table to its maker's package.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from typing import NamedTuple

import msgspec

from tokenize_corpus.util.errors import TokenizerError, require_extra

END_OF_TEXT = "<|endoftext|>"

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

_R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K = (
    rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}++|\p{{N}}{{1,3}}+| ?[^\s\p{{L}}\p{{N}}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
_LLAMA3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
_QWEN2 = _LLAMA3.replace("{1,3}", "")


class Definition(NamedTuple):
    """A tokenizer for tiktoken, whichever kind of file it came from."""

    # The id of each ordinary token. Of two possible merges, the one with the lower id comes first.
    ranks: dict[bytes, int]
    # The regular expression that finds the words.
    pattern: str
    # The ids of the model's special tokens. Two names may share an id, and ids may have gaps.
    control_ids: Mapping[str, int] = {}
    # The tokens for "bos", "eos" and "pad".
    boundary_tokens: Mapping[str, str] = {}
    sha256: str = ""
    # Added tokens that are not special, and so are matched in any text.
    plain_ids: Mapping[str, int] = {}
    # What `matching_flags` gives for the added tokens.
    flags: Mapping[str, dict[str, bool]] = {}


class Family(NamedTuple):
    pattern: str
    # How many ranks the model's published file has.
    size: int
    control_ids: Mapping[str, int]
    boundary_tokens: Mapping[str, str] = {"eos": END_OF_TEXT}


def _from(first_id: int, *names: str | Iterable[str]) -> dict[str, int]:
    """Give ids in a row to the names. A string may hold several, with spaces between."""
    runs = (run.split() if isinstance(run, str) else run for run in names)
    listed = (name for run in runs for name in run)
    return {f"<|{name}|>": number for number, name in enumerate(listed, first_id)}


def _reserved(kind: str, start: int, stop: int) -> Iterable[str]:
    return (f"{kind}reserved_special_token_{number}" for number in range(start, stop))


def _llama3() -> Family:
    control_ids = _from(
        128_000,
        "begin_of_text end_of_text",
        _reserved("", 0, 2),
        "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag",
        "image",
        _reserved("", 2, 246),
    )
    return Family(_LLAMA3, 128_000, control_ids, _llama_boundaries("<|finetune_right_pad_id|>"))


def _llama4() -> Family:
    control_ids = _from(
        200_000,
        "begin_of_text end_of_text fim_prefix fim_middle fim_suffix",
        "header_start header_end eom eot step",
        _reserved("text_post_train_", 0, 6),
        "python_start python_end finetune_right_pad",
        _reserved("text_post_train_", 8, 69),
        "image_start image_end",
        _reserved("vision_", 0, 2),
        "tile_x_separator tile_y_separator",
        _reserved("vision_", 2, 6),
        "image vision_reserved_special_token_6 patch",
        _reserved("vision_", 7, 1048),
        _reserved("reasoning_", 0, 8),
        "reasoning_thinking_start reasoning_thinking_end",
        _reserved("", 0, 904),
    )
    return Family(_O200K, 200_000, control_ids, _llama_boundaries("<|finetune_right_pad|>"))


def _llama_boundaries(pad: str) -> dict[str, str]:
    return {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>", "pad": pad}


def _qwen2() -> Family:
    extras = (f"extra_{number}" for number in range(205))
    return Family(_QWEN2, 151_643, _from(151_643, "endoftext im_start im_end", extras))


def _harmony() -> Family:
    control_ids = _from(
        199_998,
        "startoftext endoftext reserved_200000 reserved_200001 return constrain reserved_200004",
        "channel start end message reserved_200009 reserved_200010 reserved_200011 call",
        (f"reserved_{number}" for number in range(200_013, 201_088)),
    )
    return Family(_O200K, 199_998, {"<|endofprompt|>": 200_018} | control_ids)


_FILL_IN = "fim_prefix fim_middle fim_suffix"

ENCODINGS: dict[str, Callable[[], Family]] = {
    "gpt2": lambda: Family(_R50K, 50_256, {END_OF_TEXT: 50_256}),
    "r50k_base": lambda: Family(_R50K, 50_256, {END_OF_TEXT: 50_256}),
    "p50k_base": lambda: Family(_R50K, 50_280, {END_OF_TEXT: 50_256}),
    "p50k_edit": lambda: Family(_R50K, 50_280, {END_OF_TEXT: 50_256} | _from(50_281, _FILL_IN)),
    "cl100k_base": lambda: Family(
        _CL100K, 100_256, _from(100_257, "endoftext", _FILL_IN) | {"<|endofprompt|>": 100_276}
    ),
    "o200k_base": lambda: Family(
        _O200K, 199_998, {END_OF_TEXT: 199_999, "<|endofprompt|>": 200_018}
    ),
    "o200k_harmony": _harmony,
}
FAMILIES = {"llama3": _llama3, "llama4": _llama4, "qwen2": _qwen2, **ENCODINGS}


def is_encoding_name(name: str) -> bool:
    """Tell whether `name` is one of OpenAI's encodings, or that of an installed plugin."""
    if name in ENCODINGS:
        return True
    if "/" in name or find_spec("tiktoken") is None:
        return False
    import tiktoken

    return name in tiktoken.list_encoding_names()


class NamedEncoding:
    """Keeps the definition once it is fetched, so that a pickled copy needs no network."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._definition: Definition | None = None

    def fetch(self) -> Definition:
        self._definition = self._definition or _fetch(self.name)
        return self._definition


def _fetch(name: str) -> Definition:
    require_extra("tiktoken", f"the encoding {name}")
    from tiktoken import list_encoding_names, registry

    # get_encoding() would not show the ranks. Listing the names fills the registry.
    list_encoding_names()
    assert registry.ENCODING_CONSTRUCTORS
    try:
        given = registry.ENCODING_CONSTRUCTORS[name]()
    except (OSError, ValueError) as error:
        raise TokenizerError(
            f"tiktoken has no copy of {name} in its cache, and could not download and store one "
            f"({type(error).__name__}). Check the network and TIKTOKEN_CACHE_DIR, or give its "
            f"ranks file to --model, with --pattern {name}."
        ) from error
    parts = given["mergeable_ranks"], given["pat_str"], given["special_tokens"]
    return Definition(
        *parts,
        boundary_tokens={"eos": END_OF_TEXT} if END_OF_TEXT in given["special_tokens"] else {},
        sha256=hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest(),
    )
