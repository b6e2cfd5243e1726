"""Finds where a template puts each message's text, by rendering it again with marks around it.

Searching for the text would find the wrong place whenever someone else has said the same.
"""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from tokenize_corpus.chat.layouts import (
    ASSISTANT,
    INSTRUCTING,
    REASONING,
    BadConversationError,
    Conversation,
    Message,
)
from tokenize_corpus.chat.sandbox import SandboxedTemplate
from tokenize_corpus.tokenizer.library import alternatives

# Letters and digits pass unchanged through JSON, and through any other escaping.
MARK = "zq7xj0vk3"
_MARKS = re.compile(rf"{MARK}(\d+)([az])")
TAG = r"<[^<>\s]+>|\[[^\[\]\s]+\]"
_MOST_REMEMBERED_MESSAGES = 64
_CALL, _THOUGHT = "a tool call", "the reasoning"

# A slot is a stretch of a message's own text in the rendered text: its start, end and message.
Slot = tuple[int, int, int]


class Located(NamedTuple):
    text: str
    slots: list[Slot]

    def gaps(self) -> list[str]:
        """Return the template's own text: before, between and after the slots."""
        edges = [0, *(edge for slot in self.slots for edge in slot[:2]), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def gap_after(self, index: int) -> str:
        """Return the template's text after this message, wherever it has moved the others."""
        last = max((n for n, slot in enumerate(self.slots) if slot[2] == index), default=-1)
        return self.gaps()[last + 1]


class Locator:
    def __init__(self, template: SandboxedTemplate) -> None:
        self._template = template
        # Marks go around the text between the tags that the template may look for, as in </think>.
        self._tags = any_of(filter(re.compile(rf"{TAG}|/\w+").fullmatch, template.strings))
        self._plain_gaps = lru_cache(256)(self._learn_plain_gaps)

    def plain_slots(self, roles: tuple[str, ...], contents: list[str], text: str) -> list[Slot]:
        """Return the slots without rendering again, if the text is only the usual one filled in."""
        if len(roles) <= _MOST_REMEMBERED_MESSAGES and (gaps := self._plain_gaps(roles)):
            pieces = [""] * (2 * len(roles) + 1)
            for fill in (str, str.strip):
                pieces[::2], pieces[1::2] = gaps, map(fill, contents)
                if "".join(pieces) == text:
                    edges = list(accumulate(map(len, pieces)))
                    return list(zip(edges[::2], edges[1::2], range(len(roles)), strict=False))
        return []

    def _learn_plain_gaps(self, roles: tuple[str, ...]) -> list[str] | None:
        with suppress(BadConversationError):
            located = self.locate(Conversation([{"role": r, "content": "Hi"} for r in roles]), ())
            if [slot[2] for slot in located.slots] == list(range(len(roles))):
                return located.gaps()
        return None

    def locate(
        self, conversation: Conversation, trained: Container[int], prompt: bool = False
    ) -> Located:
        """Refuse any loss, but that of the text or reasoning of a turn that is not `trained`."""
        parts: list[tuple[int, str]] = []
        marked = [self._marked(m, index, parts) for index, m in enumerate(conversation.messages)]
        text, _ = self._template.render(conversation._replace(messages=marked), prompt)
        pieces = _MARKS.split(text)
        starts: dict[int, int] = {}
        slots: dict[int, Slot] = {}
        place = 0
        for piece, digits, edge in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
            place, number = place + len(piece), int(digits)
            if number in slots:  # A function's name may recur, at the head of its result.
                if parts[number][1] != _CALL and marked[parts[number][0]]["role"] != "system":
                    raise in_doubt(f"prints message {parts[number][0] + 1} twice")
            elif edge == "a":
                starts[number] = place
            elif number in starts:
                slots[number] = (starts[number], place, parts[number][0])
        for index, kind in (part for number, part in enumerate(parts) if number not in slots):
            role = marked[index]["role"]
            is_said = role == ASSISTANT and kind != _CALL
            if index in trained or not is_said:
                raise _left_out(kind, index, role, is_said and index < len(marked) - 1)
        return Located("".join(pieces[::3]), list(slots.values()))

    def _marked(self, message: Message, index: int, parts: list[tuple[int, str]]) -> Message:
        def enclosed(text: str, kind: str) -> str:
            # Whitespace stays outside, so that the template trims it as it would without marks.
            core, start = text.strip(), len(text) - len(text.lstrip())
            parts.append((index, kind))
            mark = f"{MARK}{len(parts) - 1}"
            return f"{text[:start]}{mark}a{core}{mark}z{text[start + len(core) :]}"

        def mark(text: Any, kind: str) -> Any:
            if isinstance(text, list):
                return [p | {p["type"]: mark(p[p["type"]], kind)} for p in text]
            pieces = self._tags.split(text)
            for at in range(0, len(pieces), 2):
                if pieces[at].strip():
                    is_thought = "think" in "".join(pieces[at + 1 : at + 2])
                    pieces[at] = enclosed(pieces[at], _THOUGHT if is_thought else kind)
            return "".join(pieces)

        def mark_call(call: Message) -> Message:
            if "function" in call:
                return call | {"function": mark_call(call["function"])}
            return call | {"name": enclosed(call["name"], _CALL)}

        before, marked = len(parts), dict(message)
        thoughts: dict[str, str] = {}  # The same reasoning stands under several names.
        for key, value in message.items():
            if key in (*REASONING, "tool_plan") and isinstance(value, str):
                marked[key] = thoughts[value] = thoughts.get(value) or mark(value, _THOUGHT)
            elif key == "content" and value:
                marked[key] = mark(value, "the text")
            elif key == "function_calls" and isinstance(value, str):
                marked[key] = mark(value, _CALL)
            elif key == "tool_calls":
                marked[key] = list(map(mark_call, value))
        # Even a blank turn needs a place. A template may well leave out blank instructions.
        if len(parts) == before and message["role"] not in INSTRUCTING:
            content = marked.get("content") or ""
            if isinstance(content, list):
                marked["content"] = [*content, {"type": "text", "text": enclosed("", "the text")}]
            else:
                marked["content"] = enclosed(content, "the text")
        return marked


def any_of(tokens: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern, of one group, that finds the leftmost token, and of those the longest."""
    return re.compile(f"({alternatives(tokens)})")


def _left_out(kind: str, index: int, role: str, is_earlier_turn: bool) -> BadConversationError:
    problem = f"the chat template leaves out {kind} of message {index + 1} ({role})"
    fix = "Give --chat-template one that keeps it"
    if role in INSTRUCTING:
        fix += ", or move its text into the first user message"
    if is_earlier_turn:
        fix = "If it keeps that of the last turn, pass --train-on each or --train-on last"
    return BadConversationError(problem, fix)


def in_doubt(cause: str) -> BadConversationError:
    return BadConversationError(
        f"the chat template {cause}, so its turns cannot be told apart",
        "Give --chat-template a template with {% generation %} tags",
    )
