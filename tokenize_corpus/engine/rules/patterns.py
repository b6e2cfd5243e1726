"""Compiles a regular expression into a program, which the kernel runs as an automaton.

Only the structure of a pattern is read here. Which characters a set such as `\\p{L}` or `[^\\s/]`
holds is asked of the library's own regex engine, whose version of Unicode is the one that counts.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import NamedTuple, NoReturn

from tokenize_corpus.engine.rules import UnsupportedError
from tokenize_corpus.kernel import _kernel

# This returns a text without the characters of one set.
Remover = Callable[[str], str]

_MOST_INSTRUCTIONS = 50_000
_DEEPEST = 20
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_SET = re.compile(r"\.|\\[sSdDwW]|\\[pP]\{[\w=^ ]+\}")
_CODE_POINT = re.compile(r"\\(?:x([0-7][0-9a-fA-F])|x\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4}))")
# After a backslash, one engine or the other takes the signs left out here for anchors.
_LITERAL = re.compile(r"\\([^\w<>'`])|([^\\.^$|?*+()\[{])", re.ASCII)
_QUANTIFIER = re.compile(r"(?:([?*+])|\{(\d{1,3})(,(\d{0,3}))?\})([?+]?)")
_BOUNDS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_CASELESS_BODY = re.compile(r"((?:[A-Za-z0-9'’|]|\[[A-Za-z]+\])+)\)")
# Without regard to case, Oniguruma matches such a pair with one character, as in "ß" or "ﬁ".
_LIGATURE = re.compile("s[st]|f[fil]", re.IGNORECASE)


class _Operation(IntEnum):
    """An instruction is an operation, its argument, and the instruction that follows."""

    MATCH = 0
    READ = 1  # The argument is a test that the next character must pass.
    FORK = 2  # The argument is an instruction to try if the following one fails.
    IF_NEXT = 3
    UNLESS_NEXT = 4
    AT_START = 5
    AT_END = 6


@dataclass(frozen=True)
class Dialect:
    """A library's regex engine, which is Oniguruma or else Rust's fancy-regex."""

    is_oniguruma: bool
    remover_for: Callable[[str], Remover]


class _Node(NamedTuple):
    # Given the instruction that follows, this adds the node's own and returns the first of them.
    emit: Callable[[int], int]
    may_be_empty: bool
    # A node that is one character has its test here: a code point, or a set's index inverted.
    test: int | None = None


def compile_pattern(pattern: str, dialect: Dialect, space_means: str = " ") -> _kernel.Program:
    """Raise UnsupportedError for a construct that the kernel lacks.

    `space_means` is the character that a space stands for in the kernel's text.
    """
    compiler = _Compiler(pattern, dialect.is_oniguruma)
    entry = compiler.compile()
    removers = list(map(dialect.remover_for, compiler.sets))
    return _kernel.Program(compiler.code, entry, removers, space_means)


class _Compiler:
    def __init__(self, pattern: str, is_oniguruma: bool) -> None:
        self._pattern, self._is_oniguruma = pattern, is_oniguruma
        self._at = self._depth = 0
        self.code: list[tuple[int, int, int]] = [(_Operation.MATCH, 0, 0)]
        self.sets: dict[str, int] = {}

    def compile(self) -> int:
        whole = self._alternatives()
        if self._at < len(self._pattern):
            self._refuse()
        if whole.may_be_empty:
            raise UnsupportedError(f"its pattern {self._pattern!r} can match the empty string")
        return whole.emit(0)

    def _refuse(self, at: int | None = None) -> NoReturn:
        rest = self._pattern[self._at if at is None else at :]
        raise UnsupportedError(f"the kernel does not understand its pattern at {rest[:20]!r}")

    def _skip(self, text: str) -> bool:
        found = self._pattern.startswith(text, self._at)
        self._at += found * len(text)
        return found

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _alternatives(self) -> _Node:
        choices: list[_Node] = []
        while not choices or self._skip("|"):
            items = []
            while self._pattern[self._at : self._at + 1] not in "|)":
                items.append(self._quantified(self._atom()))
            choices.append(_in_turn(items))
        return self._either(choices)

    def _atom(self) -> _Node:
        if self._skip("(?i:"):
            return self._caseless()
        for opening, operation in (("(?=", _Operation.IF_NEXT), ("(?!", _Operation.UNLESS_NEXT)):
            if self._skip(opening):
                return self._closed(self._check(operation, self._test()))
        if self._skip("(?:") or self._skip("("):
            self._depth += 1
            if self._depth > _DEEPEST:
                self._refuse()
            group = self._closed(self._alternatives())
            self._depth -= 1
            return group
        if self._skip(r"\A") or (not self._is_oniguruma and self._skip("^")):
            return self._check(_Operation.AT_START)
        if self._skip(r"\z") or (not self._is_oniguruma and self._skip("$")):
            return self._check(_Operation.AT_END)
        if self._skip("$"):
            line_end = self._check(_Operation.IF_NEXT, ord("\n"))
            return self._either([line_end, self._check(_Operation.AT_END)])
        return self._read(self._test())

    def _closed(self, node: _Node) -> _Node:
        return node if self._skip(")") else self._refuse()

    def _caseless(self) -> _Node:
        body = _CASELESS_BODY.match(self._pattern, self._at)
        if not body or _LIGATURE.search(re.sub(r"\[\w+\]", "-", body[1])):
            self._refuse()
        self._at = body.end()
        words = (re.findall(r"\[\w+\]|.", word) for word in body[1].split("|"))
        tests = ([ord(c) if c in "'’" else self._set(f"(?i:{c})") for c in word] for word in words)
        return self._either([_in_turn(list(map(self._read, word))) for word in tests])

    def _test(self) -> int:
        if found := self._take(_LITERAL):
            return ord(found[1] or found[2])
        if found := self._take(_CODE_POINT):
            return int(found[1] or found[2] or found[3], 16)
        if found := self._take(_SET):
            return self._set(found[0])
        for name, character in _CONTROLS.items():
            if self._skip(f"\\{name}"):
                return ord(character)
        return self._set(self._brackets())

    def _brackets(self) -> str:
        """Return the source of a set in brackets, which may hold further ones."""
        start, depth = self._at, 0
        while depth or self._at == start:
            if self._skip("[^") or self._skip("["):
                depth += 1
                if self._skip("]"):  # The engines differ on whether this ends the set.
                    self._refuse(start)
            elif not depth or self._at >= len(self._pattern):
                self._refuse(start)
            elif self._skip("]"):
                depth -= 1
            else:
                self._at += 2 if self._pattern[self._at] == "\\" else 1
        return self._pattern[start : self._at]

    def _set(self, source: str) -> int:
        return ~self.sets.setdefault(source, len(self.sets))

    def _quantified(self, node: _Node) -> _Node:
        start = self._at
        if not (found := self._take(_QUANTIFIER)):
            return node
        sign, least, comma, most, manner = found.groups()
        low, high = _BOUNDS[sign] if sign else (int(least), int(most) if most else None)
        high = high if sign or comma else low
        if node.may_be_empty or (high is not None and high < max(low, 1)):
            self._refuse(start)
        if self._is_oniguruma and manner and not sign:
            # There {1,3}+ is a repeat of a repeat, and {3}? is an optional one.
            if not low or (manner == "?" and not comma):
                self._refuse(start)
            if manner == "+":
                return self._repeat(self._repeat(node, low, high, ""), 1, None, "")
        if manner == "+" and node.test is None:
            self._refuse(start)
        return self._repeat(node, low, high, manner)

    def _repeat(self, node: _Node, low: int, high: int | None, manner: str) -> _Node:
        """`manner` is "?" for a lazy repeat, and "+" for a possessive one."""

        def emit(following: int) -> int:
            stop = following
            if manner == "+" and node.test is not None:
                stop = self._add(_Operation.UNLESS_NEXT, node.test, following)
            for _ in range(1 if high is None else high - low):
                fork = self._add(_Operation.FORK, 0, 0)
                again = node.emit(fork if high is None else following)
                first, second = (stop, again) if manner == "?" else (again, stop)
                self.code[following := fork] = (_Operation.FORK, second, first)
            return _in_turn([node] * low).emit(following)

        return _Node(emit, may_be_empty=not low)

    def _either(self, choices: list[_Node]) -> _Node:
        def emit(following: int) -> int:
            entries = [choice.emit(following) for choice in reversed(choices)]
            return reduce(lambda later, entry: self._add(_Operation.FORK, later, entry), entries)

        return _Node(emit, any(choice.may_be_empty for choice in choices))

    def _read(self, test: int) -> _Node:
        return _Node(lambda following: self._add(_Operation.READ, test, following), False, test)

    def _check(self, operation: _Operation, test: int = 0) -> _Node:
        return _Node(lambda following: self._add(operation, test, following), may_be_empty=True)

    def _add(self, operation: _Operation, argument: int, following: int) -> int:
        if len(self.code) >= _MOST_INSTRUCTIONS:
            raise UnsupportedError("its pattern is too large")
        self.code.append((operation, argument, following))
        return len(self.code) - 1


def _in_turn(items: list[_Node]) -> _Node:
    def emit(following: int) -> int:
        for item in reversed(items):
            following = item.emit(following)
        return following

    return _Node(emit, all(item.may_be_empty for item in items))
