"""The chat engine turns records that are conversations into rows of ids, with a mask."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np

from tokenize_corpus.chat.layouts import (
    BadConversationError,
    Conversation,
    answers_of,
    conversation_of,
    parse_record,
)
from tokenize_corpus.chat.masks import Masker
from tokenize_corpus.chat.sandbox import LimitError, SandboxedTemplate, Span
from tokenize_corpus.chat.slots import MARK, any_of
from tokenize_corpus.chat.turns import AddedTokens, Turns
from tokenize_corpus.engine.loading import Engine
from tokenize_corpus.options.chat import DEFAULT, WITH_TOOLS, ChatOptions
from tokenize_corpus.rows import Array, Counts, Rows, Tokens
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import RecordError, TokenizerError, UsageError
from tokenize_corpus.util.records import END_OF_TEXT, Records

# Each row of --train-on each repeats the turns before it, so their size grows as the square.
MOST_ROWS = 200

# While a conversation is rendered, this stands inside each control token that a message holds.
_BREAK = f"{MARK}b"
_OVER_A_LIMIT = "the chat template {}, and was stopped. Give another to --chat-template."


@dataclass(frozen=True)
class ChatTokens:
    """The `Tokens` of a chunk of conversations. A record may give several rows, or none."""

    plain: Tokens
    mask: "Array | None"
    text_bytes: int
    # The record that each row came from.
    records: list[int]
    # The records that gave no row, each with the problem and the fix.
    bad: list[tuple[int, str, str]]

    def counts(self) -> Counts:
        counts = self.plain.counts()
        trained = counts.tokens if self.mask is None else int(np.count_nonzero(self.mask))
        return replace(counts, trained_tokens=trained)

    def piece_lines(self) -> bytes:
        return self.plain.piece_lines()

    def id_lines(self) -> bytes:
        return self.plain.id_lines()

    def rows(self, dtype: str = "int32") -> Rows:
        return self.plain.rows(dtype).with_mask(self.mask)

    def kept_records(self) -> list[int]:
        return self.records


class ChatEngine:
    """`options` come from `with_templates`, and `engine` adds no BOS or EOS."""

    def __init__(self, library: Library, engine: Engine, options: ChatOptions) -> None:
        if not isinstance(library, HfLibrary):
            raise UsageError(
                f"--chat needs --backend hf, and this tokenizer runs under {library.backend}. "
                "Pass that, or convert the tokenizer with: tokenize-corpus export --to hf"
            )
        self.name, self._engine = engine.name, engine
        self._train_on, self._field = options.train_on, options.chat_field
        self._library = library
        library.refuse_overlaps()
        are_guarded = bool(library.hidden_names) or not options.values().get("match_specials")
        # Such a normalizer can make an added token of text that looks different.
        self._folds_letters = "＜A" not in library.normalize("＜A")
        self._tokens = AddedTokens(library.control_tokens, library.special_kinds(), are_guarded)
        ends = {f"{end}_token": library.boundary_token(end) for end in ("bos", "eos")}
        named = ends | (options.chat_tokens or {})
        variables: dict[str, Any] = {
            name: token for name, token in named.items() if token
        } | options.chat_vars
        day = datetime.fromisoformat(options.chat_date or date.today().isoformat())
        variables.setdefault("strftime_now", day.strftime)
        sources = options.chat_templates or {}
        self._templates = {name: SandboxedTemplate(sources[name], variables) for name in sources}
        self._turns = lru_cache(64)(self._learn_turns)
        try:
            turns = self._turns(DEFAULT)
            if self._train_on != "all":
                turns.check()
        except LimitError as error:
            raise TokenizerError(_OVER_A_LIMIT.format(error)) from None
        is_tagged = any(template.has_generation_tags for template in self._templates.values())
        self._masker = Masker(library, is_tagged=is_tagged)

    def _learn_turns(self, name: str, *switches: tuple[str, Any]) -> Turns:
        return Turns(self._templates[name].with_variables(dict(switches)), self._tokens)

    def encode(self, records: Records) -> ChatTokens:
        texts: list[bytes] = []
        spans: list[int] = []
        origins, bad, size = [], [], 0
        for index, record in enumerate(records.data.split(records.terminator)[:-1]):
            try:
                rendered = list(self._rendered(conversation_of(parse_record(record), self._field)))
            except BadConversationError as error:
                problem, fix = error.args
                bad.append((index, problem, fix))
                continue
            except RecursionError:
                bad.append((index, "the JSON is nested too deeply", "Repair it"))
                continue
            except LimitError as error:
                raise RecordError(TokenizerError, index, _OVER_A_LIMIT.format(error)) from None
            for text, own in rendered:
                texts.append(text.encode())
                spans += [size + place for place in _in_bytes(text, own)]
                origins.append(index)
                size += len(texts[-1]) + 1
        data = END_OF_TEXT.join([*texts, b""])
        data, places = _replaced(data, np.array(spans, np.int64), self._library.hidden_names)
        if _BREAK.encode() in data:
            data, places = _replaced(data, places, {_BREAK: ""})
        try:
            tokens = self._engine.encode(Records(data, END_OF_TEXT, records.offset))
        except RecordError as error:
            raise RecordError(error.kind, origins[error.index], error.problem) from error
        mask = None
        if self._train_on != "all":
            mask = self._masker.mask(data, places.reshape(-1, 2), tokens.rows())
        return ChatTokens(tokens, mask, size - len(texts), origins, bad)

    def _rendered(self, conversation: Conversation) -> Iterator[tuple[str, list[Span]]]:
        """Yield the text and the trained spans of each of the conversation's rows."""
        has_tools = conversation.tools is not None and WITH_TOOLS in self._templates
        turns = self._turns(WITH_TOOLS if has_tools else DEFAULT, *_switches(conversation))
        said = msgspec.json.encode(conversation)
        if MARK.encode() in said:
            raise BadConversationError(f"it holds {MARK}, which this tool uses as a mark")
        if turns.guarded_in_json.search(said):
            conversation = Conversation(*self._with_controls_broken(list(conversation), turns))
        if self._folds_letters:
            folded = self._library.normalize(msgspec.json.encode(conversation).decode())
            for token in set(turns.guarded.findall(folded)) - self._library.hidden_names.keys():
                raise _holds_marker(token)
        messages = conversation.messages
        answers = answers_of(messages)
        is_masked = self._train_on != "all"
        if self._train_on != "each" or not answers:
            rows = [(messages, set(answers[-1:] if self._train_on == "last" else answers))]
        elif len(answers) <= MOST_ROWS:
            rows = [(messages[: answer + 1], {answer}) for answer in answers]
        else:
            problem = f"it has over {MOST_ROWS} assistant turns, the most for --train-on each"
            raise BadConversationError(problem, "Split it")
        for shown, trained in rows:
            text, spans = turns.render(Conversation(shown, *conversation[1:]), trained, is_masked)
            spans = [span for span in spans if span[0] < span[1]]
            if not (spans if is_masked else text):
                raise BadConversationError(
                    "it has nothing to train on", "Give it an assistant turn"
                )
            yield text, spans

    def _with_controls_broken(self, value: Any, turns: Turns) -> Any:
        broken = partial(self._with_controls_broken, turns=turns)
        if isinstance(value, dict):
            return {broken(key): broken(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(broken, value))
        return turns.guarded.sub(self._broken, value) if isinstance(value, str) else value

    def _broken(self, found: re.Match[str]) -> str:
        if (token := found[0]) not in self._library.hidden_names or len(token) == 1:
            raise _holds_marker(token)
        return f"{token[0]}{_BREAK}{token[1:]}"


def _holds_marker(token: str) -> BadConversationError:
    problem = f"a message holds {token}, which marks turns and cannot be spelled as text"
    return BadConversationError(problem, "Remove it; if it is meant, pass --match-specials")


def _switches(conversation: Conversation) -> Iterator[tuple[str, Any]]:
    """Yield those of a record's variables that may change the form of a turn: no prose or lists."""
    for name, value in (conversation.variables or {}).items():
        if isinstance(value, int) or (isinstance(value, str) and value.isidentifier()):
            yield name, value


def _in_bytes(text: str, spans: list[Span]) -> list[int]:
    """Return the starts and ends of the spans, as places in the text's UTF-8."""
    places = [place for span in spans for place in span]
    if text.isascii():
        return places
    return list(accumulate(len(text[a:b].encode()) for a, b in pairwise([0, *places])))


def _replaced(data: bytes, places: Array, new: dict[str, str]) -> tuple[bytes, Array]:
    """Replace each key of `new` with its value, and move `places` along with the text."""
    parts = re.split(any_of(new).pattern.encode(), data)
    old_ends = np.fromiter(map(len, parts), np.int64).cumsum()
    parts[1::2] = map({k.encode(): v.encode() for k, v in new.items()}.__getitem__, parts[1::2])
    shifts = np.fromiter(map(len, parts), np.int64).cumsum() - old_ends
    return b"".join(parts), places + np.append(0, shifts)[old_ends.searchsorted(places, "right")]
