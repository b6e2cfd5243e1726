"""Reads a conversation from a record, in any of the layouts that datasets use."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from tokenize_corpus.options.chat import RESERVED_VARIABLES, ChatOptions

Message = dict[str, Any]

ASSISTANT = "assistant"
# These roles instruct the model, and take no turn.
INSTRUCTING = ("system", "developer")

_MEDIA = ("image", "images", "video", "videos", "audio", "audios")
_ALPACA = ("instruction", "input", "output", "history")
_VARIABLES = "chat_template_kwargs"
# With 0 or false in one of these fields, a trainer's own format says that a message has no loss.
_WEIGHTS = ("weight", "loss_weight", "loss", "train", "training")
_LAYOUT_FIELDS = ("messages", "conversations", "prompt", "completion", *_ALPACA)
# transformers reads a message's reasoning from the first of these fields.
REASONING = ("reasoning_content", "thinking", "reasoning")

_SHAREGPT_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "function_call": "assistant",
    "observation": "tool",
}
_COMMON_ROLES = ("user", "assistant", "system")
# A template may print any role, and what the model said under these would not be trained.
_MISNAMED_ROLES = (ASSISTANT, "ai", "bot", "chatbot", "gpt", "model", "function_call", "tool_call")
_ROLE = re.compile(r"[\w-]{1,40}")


class BadConversationError(Exception):
    """A conversation cannot be used. The arguments are the problem and the fix."""

    def __init__(self, problem: str, fix: str = "Repair it") -> None:
        super().__init__(problem, fix)


class Conversation(NamedTuple):
    messages: list[Message]
    tools: list[Any] | None = None
    # The record's own variables for the template.
    variables: dict[str, Any] | None = None


def conversation_fields(options: ChatOptions) -> tuple[str, ...]:
    """Return the fields of a record that may be read, which are none without --chat."""
    own = (options.chat_field, "prompt") if options.chat_field else _LAYOUT_FIELDS
    fields = (*own, "system", "tools", "functions", _VARIABLES, *_MEDIA)
    return tuple(dict.fromkeys(fields)) if options.chat else ()


def answers_of(messages: list[Message]) -> list[int]:
    """Return the places of the assistant's messages, but for those that are not to be trained."""
    return [
        place
        for place, message in enumerate(messages)
        if message["role"] == ASSISTANT
        and (len(message) == 2 or 0 not in map(message.get, _WEIGHTS))
    ]


def parse_record(text: bytes) -> dict[str, Any]:
    try:
        try:
            record = msgspec.json.decode(text)
        except msgspec.DecodeError:  # Python's parser also takes NaN and a byte order mark.
            record = msgspec.json.decode(msgspec.json.encode(json.loads(text)))
    except UnicodeError:
        raise BadConversationError("the record is not valid Unicode") from None
    except ValueError as error:
        raise BadConversationError(f"invalid JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(record, dict):
        raise BadConversationError("the record is not an object")
    return record


def conversation_of(record: dict[str, Any], field: str | None = None) -> Conversation:
    """Return the record's conversation. `field` may name its list of messages."""
    if any(map(_is_given, map(record.get, _MEDIA))):
        raise BadConversationError("it has an image, audio or video", "Keep only text")
    listed = _listed_messages(record, field)
    if not listed:
        raise BadConversationError("it has no messages")
    messages = [_message(entry, number) for number, entry in enumerate(listed, 1)]
    if (system := record.get("system")) and messages[0]["role"] != "system":
        messages.insert(0, _message({"role": "system", "content": system}, 1))
    if variables := record[_VARIABLES] if _is_given(record.get(_VARIABLES)) else None:
        variables = _without_nulls(_stored(variables, dict, f"the field {_VARIABLES!r}"))
        for name in filter(variables.__contains__, RESERVED_VARIABLES):
            raise BadConversationError(f"its field {_VARIABLES!r} sets {name!r}", "Remove that")
    is_old = _is_given(record.get("functions")) and not _is_given(record.get("tools"))
    if (tools := record.get(name := "functions" if is_old else "tools")) in (None, "", "null"):
        return Conversation(messages, None, variables)
    tools = [_stored(tool, dict, "a tool") for tool in _stored(tools, list, f"the field {name!r}")]
    # ShareGPT lists bare functions, as OpenAI's older layout does.
    if name == "functions" or "from" in _stored(listed[0], dict, "a message"):
        tools = list(map(_as_function, tools)) or None
    return Conversation(messages, tools, variables)


def _listed_messages(record: dict[str, Any], field: str | None) -> list[Any]:
    if field:
        value: Any = record
        for name in [field] if field in record else field.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        listed = _stored(value, list, f"the field {field!r}", "Check --text-field")
        # Preference data may keep the prompt apart, and list only the answers.
        prompt, first = record.get("prompt"), _message(listed[0], 1) if listed else {}
        is_apart = prompt and field != "prompt" and first.get("role") == ASSISTANT
        return _exchange(prompt, listed) if is_apart else list(listed)
    for name in ("messages", "conversations"):
        if record.get(name) is not None:
            return list(_stored(record[name], list, f"the field {name!r}"))
    if record.get("instruction") is not None:
        asked = [record["instruction"], record.get("input")]
        history = _stored(record.get("history") or [], list, "the field 'history'")
        if not all(isinstance(part, str) for part in asked if part):
            raise BadConversationError("its instruction or input is not a string")
        if not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
            raise BadConversationError("its history is not a list of pairs")
        pairs = [*history, ("\n".join(filter(None, asked)), record.get("output"))]
        return [message for pair in pairs for message in _exchange(*pair)]
    if record.get("prompt") is not None and "completion" in record:
        return _exchange(record["prompt"], record["completion"])
    raise BadConversationError(
        "it has no field 'messages', 'conversations' or 'instruction', nor 'prompt' with "
        f"'completion' (found: {', '.join(name[:60] for name in list(record)[:20]) or 'none'})",
        "Name its list of messages with --text-field",
    )


def _exchange(prompt: Any, answer: Any) -> list[Any]:
    """Return the messages of a prompt and its answer, each of which is a text or messages."""
    return [*_as_messages(prompt, "user"), *_as_messages(answer, ASSISTANT)]


def _as_messages(value: Any, role: str) -> list[Any]:
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError):  # Messages may be stored as JSON text.
            listed = msgspec.json.decode(value, type=list[dict[str, Any]])
            if listed and all("role" in entry for entry in listed):
                return listed
    return value if isinstance(value, list) else [{"role": role, "content": value}]


def _message(entry: Any, number: int) -> Message:
    is_plain = type(entry) is dict and len(entry) == 2 and type(entry.get("content")) is str
    if is_plain and entry.get("role") in _COMMON_ROLES:
        return entry  # type: ignore[no-any-return]
    name = f"message {number}"
    message = _without_nulls(_stored(entry, dict, name))
    if "role" not in message and isinstance(speaker := message.pop("from", None), str):
        if speaker not in (*_SHAREGPT_ROLES, *_SHAREGPT_ROLES.values(), "system"):
            raise BadConversationError(
                f"{name} is from {speaker!r:.40}", "Rename that to human or gpt"
            )
        message["role"] = _SHAREGPT_ROLES.get(speaker, speaker)
        if speaker == "function_call":
            calls = _stored(message.pop("value", None), (dict, list), f"the call in {name}")
            calls = calls if isinstance(calls, list) else [calls]
            message["content"] = ""
            message["tool_calls"] = [_as_function(_stored(c, dict, "a call")) for c in calls]
        elif "value" in message:
            message["content"] = message.pop("value")
    if not isinstance(role := message.get("role"), str) or not _ROLE.fullmatch(role):
        raise BadConversationError(f"{name} has no role, or one that is not a word")
    calls, old_style = (message.pop(key, None) for key in ("tool_calls", "function_call"))
    if role != ASSISTANT and (role.lower() in _MISNAMED_ROLES or _is_given(calls)):
        problem = f"{name} seems to be the model's, but has the role {role!r}"
        raise BadConversationError(problem, "Give it the role 'assistant'")
    if "tool_responses" in message:
        raise BadConversationError(f"{name} holds tool results", "Give each a message of its own")
    if _is_given(old_style) and not _is_given(calls):
        calls = [_as_function(_stored(old_style, dict, "a call"))]
    if calls := _stored(calls if _is_given(calls) else [], list, f"tool_calls in {name}"):
        message["tool_calls"] = [_call(call, f"a tool call in {name}") for call in calls]
    if (reasoning := next((message[key] for key in REASONING if key in message), None)) is not None:
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
    if "content" in message:
        message["content"] = _content(message["content"], name)
    elif not (calls or reasoning or message.get("function_calls")):
        raise BadConversationError(f"{name} has no content")
    return message


def _content(content: Any, name: str) -> str | list[Message]:
    if isinstance(content, str):
        return content
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        raise BadConversationError(f"the content of {name} is not text", "Store it as a string")
    parts = list(map(_without_nulls, content))
    for part in parts:
        if (kind := part.get("type")) not in ("text", "thinking"):
            problem = f"{name} has an image, or another part that is not text ({kind!r:.40})"
            raise BadConversationError(problem, "Keep only text")
        if not isinstance(part.get(kind), str):
            raise BadConversationError(f"a part of {name} has no {kind}")
    return parts or ""


def _call(entry: Any, name: str) -> Message:
    """Return a tool call with its arguments as an object, however they were stored."""
    call = _without_nulls(_stored(entry, dict, name))
    function = _without_nulls(_stored(call.get("function", call), dict, name))
    if not isinstance(function.get("name"), str) or not function["name"].strip():
        raise BadConversationError(f"{name} names no function")
    arguments = function.get("arguments") or {}
    function["arguments"] = _stored(arguments, dict, f"the field 'arguments' of {name}")
    return call | {"function": function} if "function" in call else function


def _as_function(entry: Message) -> Message:
    return entry if "function" in entry else {"type": "function", "function": entry}


def _is_given(value: Any) -> bool:
    """A field that is empty counts as absent, also if it is stored as JSON text."""
    return bool(value) and value not in ("null", "[]", "{}")


def _without_nulls(entry: Message) -> Message:
    return {key: value for key, value in entry.items() if value is not None}


def _stored(value: Any, kind: type | tuple[type, ...], name: str, fix: str = "Repair it") -> Any:
    """Return a list or an object, which may have been stored as JSON text."""
    try:
        value = msgspec.json.decode(value) if isinstance(value, str) else value
    except ValueError:
        value = None
    if not isinstance(value, kind):
        noun = "a list" if kind is list else "an object"
        raise BadConversationError(f"{name} is not {noun}, nor the JSON text of one", fix)
    return value
