"""Reads and checks a tokenizer for tiktoken: a ranks file, or Mistral's tekken.json."""

import re
from binascii import a2b_base64
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations_with_replacement, filterfalse
from pathlib import Path
from typing import Annotated

import msgspec
import tiktoken

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.config_tokens import (
    checksum,
    is_recorded_alone,
    matching_flags,
    stated_ids,
)
from tokenize_corpus.tokenizer.hf.spec import added_tokens, read_spec
from tokenize_corpus.tokenizer.model_files import (
    RANKS_LINE,
    ModelFiles,
    is_json,
    read_model_file,
    unloadable,
)
from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES, Definition
from tokenize_corpus.util.errors import TokenizeCorpusError, TokenizerError, UsageError

_RANKS = "tiktoken ranks file"
_TEKKEN = "Mistral tekken.json"
_CHOICES = f"{', '.join(FAMILIES)}, or a regular expression"
# These texts have every kind of character that patterns tell apart, and every kind of ending.
PROBES = (
    "",
    *("".join(map(chr, range(start, start + 0x20))) for start in range(0, 0x80, 0x20)),
    "I've  said: THEY'LL pay 1234567.89 for camelCase/URLs!",
    "x!\r\n\r\n\tdef f(x):  \n    pass \n ",
    "Grüezi Vie\u0323\u0302t ǅ ʰ ½ ² Ⅷ ٣ мир 日本語、かな ไทย हिन्दी 한 €",
    "🙂\u200d\u00a0\u2028\u0085\ue000 ",
    "a\n\n",
    "12 \n \n  b",
)
# With these ranks, the ids of a text are its bytes.
BYTE_RANKS = {bytes([byte]): byte for byte in range(256)}
# Up to version 7, a tekken.json does not list its special tokens, which are then these.
_LAST_UNLISTED_VERSION = 7
_UNLISTED = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)


def load_definition(files: ModelFiles, options: TokenizerOptions) -> Definition:
    if files.encoding:
        options.refuse_pattern()
        return files.encoding.fetch()
    if not (path := files.tiktoken):
        raise TokenizerError(
            f"--backend tiktoken needs a ranks file, a tekken.json or an encoding's name, and "
            f"{options.model} is none of these. Give one to --model, or leave out --backend."
        )
    content = read_model_file(path)
    if is_json(text := content.removeprefix(BOM_UTF8)):
        options.refuse_pattern()
        own = _read_tekken(path, text)
        _check_pattern(own.pattern, f"the pattern in {path}", TokenizerError, options)
    else:
        own = _with_pattern(path, _read_ranks(path, text), options)
    if options.is_first_edition or is_recorded_alone(content, options):
        return own._replace(sha256=checksum(content))
    served = _with_added_tokens(own, files)
    if options.pattern is not None and options.pattern not in FAMILIES:
        _refuse_gap(path, served)
    is_same = served.control_ids == own.control_ids and not served.plain_ids
    additions = [] if is_same else [served.control_ids, served.plain_ids]
    return served._replace(sha256=checksum(content, [*additions, *served.flags.items()]))


def _with_added_tokens(own: Definition, files: ModelFiles) -> Definition:
    """Add the tokens that the folder lists. Each replaces the special token that had its id."""
    path = files.tokenizer_json
    spec = read_spec(path, read_model_file(path)) if path else None
    entries, added = spec["added_tokens"] if spec else [], added_tokens(spec, files)
    is_special = {token.content: token.special for token in added}
    if not is_special:
        return own
    stated = {entry["content"]: entry.get("id") for entry in entries} | stated_ids(files)
    stated = {token: number for token, number in stated.items() if token in is_special}
    ordinary, replaced = set(own.ranks.values()), set(stated.values())
    ids = {token: number for token, number in own.control_ids.items() if number not in replaced}
    for token in is_special:
        rank = own.ranks.get(token.encode())
        number = stated.get(token, ids.get(token, rank))
        if number is None:
            number = max(max(ordinary), *ids.values(), *filter(None, replaced), 0) + 1
        if (number in ordinary and number != rank) or not 0 <= number < 1 << 31:
            raise TokenizerError(
                f"{files.folder} gives {token!r} the id {number}, which does not fit the ranks in "
                f"{files.tiktoken}. Give that file itself to --model."
            )
        ids[token] = number
    plain = {token: number for token, number in ids.items() if not is_special.get(token, True)}
    controls = {t: n for t, n in ids.items() if t not in plain and n not in ordinary}
    roles = {role: token for role, token in own.boundary_tokens.items() if token in ids}
    return Definition(own.ranks, own.pattern, controls, roles, "", plain, matching_flags(added))


def _with_pattern(path: Path, ranks: dict[bytes, int], options: TokenizerOptions) -> Definition:
    if (pattern := options.pattern) is None:
        raise UsageError(
            f"{path} holds tiktoken ranks, which do not say how to cut text into words. "
            f"Pass --pattern with one of {_CHOICES}."
        )
    if pattern not in FAMILIES:
        # As a regular expression, a mistyped name would match next to nothing.
        if re.fullmatch(r"\s*(\w[\w. -]*)?", pattern):
            raise UsageError(f"--pattern {pattern!r}: no such name. Use one of {_CHOICES}.")
        _check_pattern(pattern, "--pattern", UsageError, options)
        return Definition(ranks, pattern)
    family = FAMILIES[pattern]()
    taken = set(family.control_ids.values()).intersection(ranks.values())
    if taken or (len(ranks) != family.size and not options.is_first_edition):
        clash = f", and keeps the id {min(taken)} for a special token" if taken else ""
        raise TokenizerError(
            f"{path} has {len(ranks):,} ranks, but {pattern} has {family.size:,}{clash}. The file "
            "is damaged, or another model's. Name its own model with --pattern, or give its "
            "regular expression."
        )
    return Definition(ranks, family.pattern, family.control_ids, family.boundary_tokens)


def _refuse_gap(path: Path, definition: Definition) -> None:
    ranks = definition.ranks.values()
    used = {*ranks, *definition.control_ids.values(), *definition.plain_ids.values()}
    # GPT-2's end of text lies amid the ranks of p50k_base.
    used.update(FAMILIES["p50k_base"]().control_ids.values())
    if missing := next(filterfalse(used.__contains__, range(min(ranks), max(ranks))), 0):
        raise TokenizerError(
            f"{path} has no rank {missing}, so it seems to have lost a line. If that id is a "
            "special token's, list the token in an added_tokens.json beside the file, and give "
            "their folder to --model."
        )


def _read_ranks(path: Path, content: bytes) -> dict[bytes, int]:
    """Each line has a token in base64, a space, and its rank."""
    lines = content.splitlines()
    for line in filter(bytes.strip, filterfalse(re.compile(RANKS_LINE).fullmatch, lines)):
        problem = f"line {lines.index(line) + 1} is not a token in base64, a space and a rank"
        raise unloadable(path, _RANKS, problem)
    fields = content.split()
    if not fields:
        raise unloadable(path, _RANKS, "it is empty")
    tokens, numbers = list(map(a2b_base64, fields[::2])), list(map(int, fields[1::2]))
    ranks = dict(zip(tokens, numbers, strict=True))
    if len(ranks) < len(tokens):
        raise unloadable(path, _RANKS, _first_repeat(lines, tokens, "token"))
    if len(set(numbers)) < len(numbers):
        raise unloadable(path, _RANKS, _first_repeat(lines, numbers, "rank"))
    _check_single_bytes(path, _RANKS, ranks)
    return ranks


def _first_repeat(lines: list[bytes], values: Sequence[Hashable], noun: str) -> str:
    line_numbers = (number for number, line in enumerate(lines, 1) if line.strip())
    first_lines: dict[Hashable, int] = {}
    return next(
        f"line {number} repeats the {noun} of line {first_lines[value]}"
        for number, value in zip(line_numbers, values, strict=True)
        if first_lines.setdefault(value, number) != number
    )


def _check_single_bytes(path: Path, kind: str, ranks: dict[bytes, int]) -> None:
    """Refuse ranks that lack a byte, since tiktoken would crash on the first text that has it."""
    for byte in range(0x100):
        if bytes([byte]) not in ranks:
            raise unloadable(path, kind, f"it has no token for the byte 0x{byte:02X}")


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


def _read_tekken(path: Path, content: bytes) -> Definition:
    """The special tokens take the first ids. <s>, </s> and <pad> have their usual roles."""
    try:
        tekken = msgspec.json.decode(content, type=_Tekken)
    except (ValueError, RecursionError) as error:
        raise unloadable(path, _TEKKEN, error) from error
    control_ids = _tekken_controls(path, tekken)
    return Definition(_tekken_ranks(path, tekken), tekken.config.pattern, control_ids)


def _tekken_ranks(path: Path, tekken: _Tekken) -> dict[bytes, int]:
    """Return the ranks as Mistral's ids. Adding the same number to all changes no merge."""
    first_id = tekken.config.default_num_special_tokens
    size = max(tekken.config.default_vocab_size - first_id, 0)
    # The file lists more tokens than the model uses.
    tokens = tekken.vocab[:size]
    for position, token in enumerate(tokens):
        if token.rank != position:
            raise unloadable(path, _TEKKEN, f"token {position} has the rank {token.rank}")
    ranks = {token.token_bytes: first_id + token.rank for token in tokens}
    if len(ranks) < size:
        raise unloadable(path, _TEKKEN, f"it has {len(ranks):,} different tokens, not {size:,}")
    _check_single_bytes(path, _TEKKEN, ranks)
    return ranks


def _tekken_controls(path: Path, tekken: _Tekken) -> dict[str, int]:
    config = tekken.config
    if tekken.special_tokens is not None:
        listed = [(special.rank, special.token_str) for special in tekken.special_tokens]
    elif int(config.version[1:]) <= _LAST_UNLISTED_VERSION:
        listed = list(enumerate(_UNLISTED))
    else:
        raise unloadable(path, _TEKKEN, "it does not list its special tokens")
    count = config.default_num_special_tokens
    listed += [(number, f"<SPECIAL_{number}>") for number in range(len(listed), count)]
    control_ids = {token: number for number, token in sorted(listed)}
    if len(listed) != count or list(control_ids.values()) != list(range(count)):
        raise unloadable(path, _TEKKEN, f"its special tokens do not have the first {count:,} ids")
    return control_ids


def _check_pattern(
    pattern: str, place: str, error: type[TokenizeCorpusError], options: TokenizerOptions
) -> None:
    """Raise `error` if tiktoken cannot run the pattern, or would drop text with it."""
    try:
        matches = words_of_probes(pattern)
    except ValueError as cause:
        reason = " ".join(str(cause).split()).rstrip(".")
        raise error(f"{place} does not compile: {reason}. Correct the expression.") from cause
    if any("" in words for words in matches):
        raise error(
            f"{place} can match the empty string, on which tiktoken crashes. "
            "Make each of its alternatives take at least one character."
        )
    if options.is_first_edition:
        return
    as_bytes = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=BYTE_RANKS, special_tokens={})
    # Further characters stand for all scripts and planes.
    further = "".join(map(chr, (*range(0x80, 0xD800, 7), *range(0xE000, 0x110000, 1021))))
    for probe in (*PROBES, further):
        if (kept := bytes(as_bytes.encode_ordinary(probe)).decode()) != probe:
            # Letters and digits make the clearest example.
            lost = max(Counter(probe) - Counter(kept), key=str.isalnum)
            raise error(
                f"{place} skips some text, such as {lost!r}, and tiktoken would drop that. Make "
                r"it match every character, for example by ending it in |[\s\S]"
            )


def words_of_probes(pattern: str) -> list[list[str]]:
    """Return the pattern's matches in each probe. Raise ValueError if it does not compile."""
    # tiktoken does not show its matches. But where every stretch is a token, each match is one.
    words = list(
        {
            probe[start:end]
            for probe in PROBES
            for start, end in combinations_with_replacement(range(len(probe) + 1), 2)
        }
    )
    ranks = {word.encode(): rank for rank, word in enumerate(words)}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [[words[rank] for rank in encoding.encode_ordinary(probe)] for probe in PROBES]
