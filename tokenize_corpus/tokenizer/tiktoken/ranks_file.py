"""Reads a ranks file: on each line, a token in base64, a space, and its rank."""

import re
from binascii import a2b_base64
from collections.abc import Hashable, Sequence
from itertools import filterfalse
from pathlib import Path

from tokenize_corpus.tokenizer.model_files import unloadable
from tokenize_corpus.tokenizer.tiktoken.definition import Definition
from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES
from tokenize_corpus.tokenizer.tiktoken.recognition import RANKS_LINE
from tokenize_corpus.util.errors import TokenizerError, UsageError

_KIND = "tiktoken ranks file"
_CHOICES = f"{', '.join(FAMILIES)}, or a regular expression"


def read_ranks_file(path: Path, content: bytes, pattern: str | None) -> Definition:
    ranks = _parse(path, content)
    if pattern is None:
        raise UsageError(
            f"{path} holds tiktoken ranks, which do not say how to cut text into words. "
            f"Pass --pattern with one of {_CHOICES}."
        )
    if pattern in FAMILIES:
        return _of_family(path, ranks, pattern)
    # As a regular expression, a mistyped name would match next to nothing.
    if re.fullmatch(r"\s*(\w[\w. -]*)?", pattern):
        raise UsageError(f"--pattern {pattern!r}: no such name. Use one of {_CHOICES}.")
    return Definition(ranks, pattern, warnings=_gap_warnings(path, ranks))


def check_single_bytes(path: Path, kind: str, ranks: dict[bytes, int]) -> None:
    """Refuse ranks that lack a byte, since tiktoken would crash on the first text that has it."""
    for byte in range(0x100):
        if bytes([byte]) not in ranks:
            raise unloadable(path, kind, f"it has no token for the byte 0x{byte:02X}")


def _parse(path: Path, content: bytes) -> dict[bytes, int]:
    lines = content.splitlines()
    for line in filter(bytes.strip, filterfalse(re.compile(RANKS_LINE).fullmatch, lines)):
        problem = f"line {lines.index(line) + 1} is not a token in base64, a space and a rank"
        raise unloadable(path, _KIND, problem)
    fields = content.split()
    if not fields:
        raise unloadable(path, _KIND, "it is empty")
    tokens, numbers = list(map(a2b_base64, fields[::2])), list(map(int, fields[1::2]))
    ranks = dict(zip(tokens, numbers, strict=True))
    if len(ranks) < len(tokens):
        raise unloadable(path, _KIND, _first_repeat(lines, tokens, "token"))
    if len(set(numbers)) < len(numbers):
        raise unloadable(path, _KIND, _first_repeat(lines, numbers, "rank"))
    check_single_bytes(path, _KIND, ranks)
    return ranks


def _first_repeat(lines: list[bytes], values: Sequence[Hashable], noun: str) -> str:
    line_numbers = (number for number, line in enumerate(lines, 1) if line.strip())
    first_lines: dict[Hashable, int] = {}
    return next(
        f"line {number} repeats the {noun} of line {first_lines[value]}"
        for number, value in zip(line_numbers, values, strict=True)
        if first_lines.setdefault(value, number) != number
    )


def _of_family(path: Path, ranks: dict[bytes, int], name: str) -> Definition:
    family = FAMILIES[name]()
    sizes = f"{path} has {len(ranks):,} ranks, but {name} has {family.size:,}"
    if taken := set(family.control_ids.values()).intersection(ranks.values()):
        raise TokenizerError(
            f"{sizes}, and keeps the id {min(taken)} for a special token. Name the file's own "
            "model with --pattern, or give its regular expression."
        )
    warnings = []
    if len(ranks) != family.size:
        warnings.append(f"{sizes}. If it should be that model's file, it is damaged or another's.")
    return Definition(
        ranks, family.pattern, family.control_ids, family.boundary_tokens, warnings=(*warnings,)
    )


def _gap_warnings(path: Path, ranks: dict[bytes, int]) -> tuple[str, ...]:
    numbers = set(ranks.values())
    if not (
        missing := next(filterfalse(numbers.__contains__, range(min(numbers), max(numbers))), 0)
    ):
        return ()
    return (f"{path} has no rank {missing}. Unless that id is a special token's, a line was lost.",)
