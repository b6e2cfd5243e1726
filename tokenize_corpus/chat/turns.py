"""Finds the trained spans of a conversation, by what made-up conversations show of its template.

A turn starts where the text stops agreeing with the generation prompt. It ends with the first
closing token after all that the assistant said.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise, product, takewhile
from typing import NamedTuple

from tokenize_corpus.chat.layouts import (
    ASSISTANT,
    INSTRUCTING,
    BadConversationError,
    Conversation,
    Message,
)
from tokenize_corpus.chat.sandbox import SandboxedTemplate, Span
from tokenize_corpus.chat.slots import TAG, Located, Locator, Slot, any_of, in_doubt
from tokenize_corpus.util.errors import TokenizerError

# Texts agree only by whole tags and words: <think> and </think> have nothing in common.
_UNITS = re.compile(rf"{TAG}|\w+|.", re.DOTALL)
_ARGUMENTS = {"city": "Probetown"}
_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "description": "Name"}}}
_TOOL = {"name": "look_up", "description": "Look it up", "parameters": _PARAMETERS}
_CALL_ID = "call12345"
_PART = {"type": "text", "text": "Hi"}
# In a made-up conversation, this stands for an assistant's message with a tool call.
_CALLER = "calling assistant"
# Each of these names a text between turns: a conversation, and the message that the text follows.
_BETWEEN_TURNS = [
    *product([("user", ASSISTANT), ("user", ASSISTANT, "user")], (0, 1)),
    *product([("system", "user")], (-1, 0)),
    *product([("user", _CALLER, "tool", ASSISTANT)], (1, 2)),
]


class AddedTokens(NamedTuple):
    controls: Collection[str]
    others: Collection[str]
    # This is True if no message may give a control token, or any other that marks turns.
    are_guarded: bool


class _Forms(NamedTuple):
    """How a template wants what datasets store in several ways."""

    needs_parts: bool = False
    arguments_as_text: bool = False
    needs_null_content: bool = False


class _Opener(NamedTuple):
    """The end of a prompt: what every turn follows, and what only some turns agree with."""

    always: str
    perhaps: list[str]


class Turns:
    def __init__(self, template: SandboxedTemplate, tokens: AddedTokens) -> None:
        self._template, self._locator, self._tokens = template, Locator(template), tokens
        self._controls = any_of(tokens.controls)
        self._added = any_of(token for token in {*tokens.controls, *tokens.others} if token.strip())
        self._opener = lru_cache(64)(self._learn_opener)
        self._closers = cache(self._learn_closers)
        self._forms = _Forms()
        self._learn_forms()
        self._takes_parts = lru_cache(64)(self._learn_takes_parts)
        guarded = {*tokens.controls, *self._markers()} if tokens.are_guarded else set()
        self.guarded = any_of(guarded)
        in_json = any_of(json.dumps(token, ensure_ascii=False)[1:-1] for token in guarded)
        self.guarded_in_json = re.compile(in_json.pattern.encode())

    def check(self) -> None:
        """Refuse a template in which no turn can be found."""
        try:
            if not self._template.has_generation_tags:
                self._closers()
        except BadConversationError as error:
            problem, fix = error.args
            problem = problem.replace("fails on it", "fails on a plain conversation")
            raise TokenizerError(f"{problem}. {fix}, or pass --train-on all.") from None

    def _markers(self) -> set[str]:
        """Return the added tokens that open or close someone's turn."""
        found: set[str] = set()
        for roles, after in _BETWEEN_TURNS:
            with suppress(BadConversationError):
                tokens = self._added.findall(self._probe(*roles).gap_after(after))
                tokens = tokens[-1:] if after < 0 else tokens  # A preamble may mention any tag.
                # The tags of reasoning and of tools lie within a turn, and messages do hold them.
                # But where only such tags part two speakers, they are what marks the turn.
                is_plain = {*roles} == {"user", ASSISTANT}
                if is_plain or not any(t in found or t in self._tokens.controls for t in tokens):
                    found |= {t for t in tokens if "think" not in t}
        return found

    def render(
        self, conversation: Conversation, trained: Collection[int], with_spans: bool
    ) -> tuple[str, list[Span]]:
        """Return the text, and the spans of the assistant's messages that are `trained`."""
        messages = conversation.messages
        roles = tuple([message["role"] for message in messages])
        contents = [m["content"] for m in messages if len(m) == 2 and type(m.get("content")) is str]
        if len(contents) < len(roles):
            conversation = self._in_form(conversation)
        text, tagged = self._template.render(conversation)
        is_plain = len(contents) == len(roles) and not conversation.tools
        if not (slots := is_plain and self._locator.plain_slots(roles, contents, text)):
            slots = self._marked_slots(conversation, trained, text)
        if not with_spans:
            return text, []
        if self._template.has_generation_tags:
            return text, _chosen(tagged, slots, roles, trained)
        return text, self._spans(text, slots, roles, trained)

    def _marked_slots(
        self, conversation: Conversation, trained: Collection[int], text: str
    ) -> list[Slot]:
        located = self._locator.locate(conversation, trained)
        if located.text != text:
            raise in_doubt("rewrites a message in a way that cannot be followed")
        own = "\0".join(located.gaps())
        if self.guarded.findall(own) != self.guarded.findall(text):
            raise BadConversationError("the chat template makes a control token of its text")
        return located.slots

    def _spans(
        self, text: str, slots: list[Slot], roles: tuple[str, ...], trained: Collection[int]
    ) -> list[Span]:
        spans, (usual, other) = [], self._closers()
        # These are the end and the message of the slot before, and the start of a trained turn.
        said, speaker, start, is_open = 0, -1, None, False
        for (begin, end, index), (limit, _, after) in pairwise([*slots, (len(text), 0, -1)]):
            if roles[index] == ASSISTANT:
                if not is_open:
                    before = roles[speaker] if speaker >= 0 else None
                    start = self._start(text, said, begin, before) if index in trained else None
                elif index != speaker and (
                    (index in trained) == (start is None)
                    or self._opener(None).always in text[said:begin]
                ):
                    raise in_doubt(f"does not close the turn before message {index + 1}")
                closer = after != index and (
                    usual.search(text, end, limit) or other.search(text, end, limit)
                )
                is_open = not closer and after >= 0 and roles[after] == ASSISTANT
                if start is not None and not is_open:
                    if not closer and after >= 0:
                        raise in_doubt(f"puts no closing token after message {index + 1}")
                    spans.append((start, closer.end() if closer else limit))
            said, speaker = end, index
        return spans

    def _start(self, text: str, earliest: int, latest: int, role_before: str | None) -> int:
        always, perhaps = self._opener(role_before)
        count = text.count(always, earliest, latest)
        if not count or (count > 1 and not self._controls.search(always)):
            raise in_doubt("opens a turn with another text than its generation prompt")
        start = text.index(always, earliest, latest) + len(always)
        for unit in perhaps:
            if not text.startswith(unit, start):
                break
            start += len(unit)
        return start

    def _in_form(self, conversation: Conversation) -> Conversation:
        messages = list(map(dict, conversation.messages))
        for number, message in enumerate(messages, 1):
            content = message.get("content")
            if isinstance(content, list) and not self._takes_parts(
                message["role"], len(content) > 1
            ):
                if len(content) > 1 or content[0]["type"] != "text":
                    problem = f"the chat template takes no parts, which message {number} has"
                    raise BadConversationError(problem, "Store its content as one string")
                message["content"] = content[0]["text"]
            if "tool_calls" in message:
                message |= self._call_in_form(message)
        return conversation._replace(messages=messages)

    def _call_in_form(self, message: Message) -> Message:
        if self._forms.arguments_as_text:
            calls = list(map(_with_arguments_as_text, message["tool_calls"]))
            message = message | {"tool_calls": calls}
        return {"content": None} | message if self._forms.needs_null_content else message

    def _made_up(self, roles: Iterable[str]) -> list[Message]:
        messages: list[Message] = []
        for role in roles:
            content = [_PART] if self._forms.needs_parts else "Hi"
            messages.append({"role": role, "content": content})
            if role == _CALLER:
                function = {"name": _TOOL["name"], "arguments": _ARGUMENTS}
                call = {"id": _CALL_ID, "type": "function", "function": function}
                messages[-1] = self._call_in_form({"role": ASSISTANT, "tool_calls": [call]})
            elif role == "tool":
                messages[-1] |= {"tool_call_id": _CALL_ID, "name": _TOOL["name"]}
        return messages

    def _probe(self, *roles: str, prompt: bool = False) -> Located:
        return self._located(self._made_up(roles), prompt)

    def _located(self, messages: list[Message], prompt: bool = False) -> Located:
        """Render a made-up conversation. Some templates need tools, or content beside a call."""
        everything = range(len(messages))
        with suppress(BadConversationError):
            return self._locator.locate(Conversation(messages), everything, prompt)
        messages = [message | {"content": message.get("content") or ""} for message in messages]
        tools = [{"type": "function", "function": _TOOL}]
        return self._locator.locate(Conversation(messages, tools), everything, prompt)

    def _leading_to(self, role: str) -> list[str]:
        """Return the roles of the shortest conversation that ends with this one."""
        if role in ("user", ASSISTANT, *INSTRUCTING):
            return ["user"] * (role == ASSISTANT) + [role]
        with suppress(BadConversationError):
            self._probe("user", _CALLER, role)
            return ["user", _CALLER, role]
        # The template knows no calls, so they are written as text.
        return ["user", ASSISTANT, role]

    def _learn_forms(self) -> None:
        try:
            self._probe("user", ASSISTANT)
        except BadConversationError:
            self._forms = _Forms(needs_parts=True)
            if not self._learn_takes_parts(ASSISTANT, False):
                self._forms = _Forms()
        forms = self._forms
        for as_text, null in product((False, True), repeat=2):
            self._forms = forms._replace(arguments_as_text=as_text, needs_null_content=null)
            with suppress(BadConversationError):
                text = self._locator.locate(
                    Conversation(self._made_up(["user", _CALLER])), [1]
                ).text
                if _ARGUMENTS["city"] in text and str(_ARGUMENTS) not in text:
                    return
        self._forms = forms

    def _learn_takes_parts(self, role: str, are_several: bool) -> bool:
        roles = self._leading_to(role)
        messages = self._made_up([*roles, *["user"] * (role in INSTRUCTING)])
        messages[len(roles) - 1]["content"] = [_PART] * (1 + are_several)
        with suppress(BadConversationError):
            # A template that does not expect parts may print them as Python or JSON does.
            return not re.search("['\"]text['\"]", self._located(messages).text)
        return False

    def _learn_opener(self, role_before: str | None) -> _Opener:
        """Learn what comes between a message in this role, if any, and the assistant's turn."""
        roles = self._leading_to(role_before or "user")
        prompt = self._probe(*roles, prompt=True).gaps()[-1]
        always = prompt
        for later in ([ASSISTANT], [ASSISTANT, "user", ASSISTANT]):
            always = _agreement(always, self._probe(*roles, *later).gap_after(len(roles) - 1))
        perhaps = _UNITS.findall(prompt[len(always) :])
        if role_before is None:
            always = always[len(_agreement(always, self._probe(*roles).gaps()[-1])) :]
        elif first := self._controls.search(always):  # What precedes it may quote the message.
            always = always[first.start() :]
        if role_before not in ("user", None) and not perhaps:
            with suppress(BadConversationError):  # A prompt may lack the header that the turn has.
                perhaps = list(filter(self._controls.search, [self._opener(None).always]))
        if not always.strip():
            raise in_doubt("has no generation prompt that opens the assistant's turn")
        return _Opener(always, perhaps)

    def _learn_closers(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """Learn the tokens that close an answer, and those that close a turn which has none."""
        usual, others = any_of(self._closers_of(ASSISTANT, "user")), set()
        for turn, following in ((ASSISTANT, "system"), (_CALLER, "tool")):
            with suppress(BadConversationError):
                if not usual.search(self._probe("user", turn, following).gap_after(1)):
                    others |= self._closers_of(turn, following)
        return usual, any_of(others)

    def _closers_of(self, turn: str, following: str) -> set[str]:
        """Compare what follows such a turn in the middle of a conversation, and at its end."""
        in_middle = self._probe("user", turn, following).gap_after(1)
        at_end = self._probe("user", turn).gap_after(1)
        common = _agreement(in_middle, at_end)
        # Some templates end every conversation with the generation prompt.
        opening = self._controls.findall(self._opener("user").always)[1:]
        common = any_of(opening).split(common)[0].rstrip()
        tokens = self._added if turn == ASSISTANT else self._controls
        if (found := tokens.findall(common)) and common.endswith(found[-1]):
            return {found[-1]}
        ends = [self._controls.findall(gap, len(common))[:1] for gap in (in_middle, at_end)]
        if not ends[0]:
            raise in_doubt("ends a turn with no token that the tokenizer has as a control token")
        return {*ends[0], *ends[1]}


def _agreement(one: str, other: str) -> str:
    pairs = zip(_UNITS.findall(one), _UNITS.findall(other), strict=False)
    return "".join(unit for unit, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _with_arguments_as_text(call: Message) -> Message:
    if "function" in call:
        return call | {"function": _with_arguments_as_text(call["function"])}
    return call | {"arguments": json.dumps(call["arguments"], ensure_ascii=False)}


def _chosen(
    spans: list[Span], slots: list[Slot], roles: tuple[str, ...], trained: Collection[int]
) -> list[Span]:
    """Of the spans that generation tags give, leave out those of untrained assistant turns."""
    if len(trained) == roles.count(ASSISTANT):
        return spans
    starts, ends = [slot[0] for slot in slots], [slot[1] for slot in slots]

    def is_trained(span: Span) -> bool:
        at = bisect_left(ends, span[0])  # A span belongs to the next slot, or closes the last.
        inside = {index for _, _, index in slots[at : bisect_left(starts, span[1])]}
        if len({index in trained for index in inside if roles[index] == ASSISTANT}) > 1:
            raise BadConversationError(
                "a {% generation %} block of the chat template holds several assistant messages, "
                "and only some of them are to be trained",
                "Train them all, or give --chat-template a template without those tags",
            )
        is_next = at < len(slots) and roles[slots[at][2]] == ASSISTANT
        return slots[at if is_next else at - 1][2] in trained

    return list(filter(is_trained, spans))
