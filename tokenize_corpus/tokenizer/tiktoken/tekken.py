"""Reads Mistral's tekken.json, in which the special tokens take the first ids."""

from pathlib import Path
from typing import Annotated

import msgspec

from tokenize_corpus.tokenizer.library import Boundary
from tokenize_corpus.tokenizer.model_files import unloadable
from tokenize_corpus.tokenizer.tiktoken.definition import Definition
from tokenize_corpus.tokenizer.tiktoken.ranks_file import check_single_bytes

_KIND = "Mistral tekken.json"
# Files up to version 7 do not list their special tokens, which are then these.
_LAST_UNLISTED_VERSION = 7
_UNLISTED = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)
_BOUNDARIES: dict[Boundary, str] = {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: Annotated[int, msgspec.Meta(ge=0)]
    default_num_special_tokens: Annotated[int, msgspec.Meta(ge=0, le=1 << 20)]
    version: Annotated[str, msgspec.Meta(pattern=r"^v[0-9]+$")] = "v3"


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes


class _Special(msgspec.Struct):
    rank: int
    token_str: str


class _Tekken(msgspec.Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_Special] | None = None


def read_tekken(path: Path, content: bytes) -> Definition:
    try:
        tekken = msgspec.json.decode(content, type=_Tekken)
    except (ValueError, RecursionError) as error:
        raise unloadable(path, _KIND, error) from error
    control_ids = _control_ids(path, tekken)
    boundaries = {role: token for role, token in _BOUNDARIES.items() if token in control_ids}
    return Definition(_ranks(path, tekken), tekken.config.pattern, control_ids, boundaries)


def _ranks(path: Path, tekken: _Tekken) -> dict[bytes, int]:
    """Return the ranks as Mistral's ids. Adding the same number to all changes no merge."""
    first_id = tekken.config.default_num_special_tokens
    size = max(tekken.config.default_vocab_size - first_id, 0)
    # The file lists more tokens than the model uses.
    tokens = tekken.vocab[:size]
    for position, token in enumerate(tokens):
        if token.rank != position:
            raise unloadable(path, _KIND, f"token {position} has the rank {token.rank}")
    ranks = {token.token_bytes: first_id + token.rank for token in tokens}
    if len(ranks) < size:
        raise unloadable(path, _KIND, f"it has {len(ranks):,} different tokens, not {size:,}")
    check_single_bytes(path, _KIND, ranks)
    return ranks


def _control_ids(path: Path, tekken: _Tekken) -> dict[str, int]:
    config = tekken.config
    if tekken.special_tokens is not None:
        listed = [(special.rank, special.token_str) for special in tekken.special_tokens]
    elif int(config.version[1:]) <= _LAST_UNLISTED_VERSION:
        listed = list(enumerate(_UNLISTED))
    else:
        raise unloadable(path, _KIND, "it does not list its special tokens")
    count = config.default_num_special_tokens
    listed += [(number, f"<SPECIAL_{number}>") for number in range(len(listed), count)]
    control_ids = {token: number for number, token in sorted(listed)}
    if len(listed) != count or list(control_ids.values()) != list(range(count)):
        raise unloadable(path, _KIND, f"its special tokens do not have the first {count:,} ids")
    return control_ids
