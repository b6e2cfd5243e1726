"""The models that `--pattern` knows by name: all that their ranks files do not say.

tiktoken gives an encoding's pattern only together with a download of its ranks, so its encodings
are listed here too. A test holds them to the installed library.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tokenize_corpus.tokenizer.library import Boundary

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


class Family(NamedTuple):
    pattern: str
    # How many ranks the model's published file has.
    size: int
    control_ids: Mapping[str, int]
    boundary_tokens: Mapping[Boundary, str] = {"eos": END_OF_TEXT}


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


def _llama_boundaries(pad: str) -> dict[Boundary, str]:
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
