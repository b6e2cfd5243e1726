"""What a user can say about conversations."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

from tokenize_corpus.options.base import (
    Option,
    Options,
    Plain,
    Switch,
    derived,
    option,
    optional,
    setting,
    switch,
)
from tokenize_corpus.options.checks import OneOf, path, texts
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath

TrainOn = Literal["assistant", "last", "each", "all"]

# transformers gives these names to the templates that it chooses among.
DEFAULT, WITH_TOOLS = "default", "tool_use"
RESERVED_VARIABLES = ("messages", "tools", "add_generation_prompt")
_ONLY_WITH_CHAT = ("chat_template", "chat_vars")
_NOT_WITH_CHAT = {
    **dict.fromkeys(
        ("bos", "eos", "bos_token", "eos_token"),
        "a conversation has only the BOS and EOS of its template. Leave it out",
    ),
    "template": "the chat template makes the text. Leave it out, or pass --chat-template",
    "pack": "it would cut conversations. Leave it out, and then run: tokenize-corpus mix --pack",
}


def _variables(flag: str, given: str | Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        given = [f"{name}={json.dumps(value, default=str)}" for name, value in given.items()]
    variables: dict[str, Any] = {}
    for entry in texts(flag, given):
        name, _, value = entry.partition("=")
        if not name.isidentifier() or name in RESERVED_VARIABLES or name in variables:
            raise UsageError(f"{flag} {entry!r}: give a variable of the template, and only once.")
        try:
            variables[name] = json.loads(value)
        except (ValueError, RecursionError):
            raise UsageError(
                f"{flag} {entry!r}: give KEY=JSON, as in enable_thinking=false or 'name=\"Ada\"'."
            ) from None
    return variables


class _ChatOption(Options):
    heading: ClassVar[str] = "Conversations"

    chat: Switch = switch(
        "A record is a conversation: apply the model's chat template, and mask the loss.",
        recorded=True,
    )


class TemplateOptions(Options):
    """These decide the text of a conversation. `Encoder` takes them too."""

    heading: ClassVar[str] = _ChatOption.heading

    chat_template: Option[StrPath | None, str | None] = optional(
        path,
        "FILE|NAME",
        "A Jinja file, or one of the model's named templates. By default the model's own.",
    )
    chat_vars: Option[str | Iterable[str] | Mapping[str, Any], dict[str, Any]] = option(
        _variables,
        "KEY=JSON",
        "A variable of the chat template, as in enable_thinking=false.",
        default=(),
        alias="chat_var",
        repeatable=True,
        recorded=True,
    )


class ChatOptions(_ChatOption, TemplateOptions):
    train_on: Plain[TrainOn] = setting(
        OneOf(TrainOn),
        help="Which tokens get a label: every assistant turn, the last, one row for each "
        "assistant turn, or everything.",
        default="assistant",
    )
    # The list of messages that --text-field names, if it was passed.
    chat_field: Plain[str | None] = derived(default=None, recorded=True)
    # A job's first run fills in these three, so that it is repeated exactly, on any day or machine.
    chat_templates: Plain[dict[str, str] | None] = derived(default=None, recorded=True)
    chat_tokens: Plain[dict[str, str | None] | None] = derived(default=None, recorded=True)
    chat_date: Plain[str | None] = derived(default=None, recorded=True)

    def with_chat_reading(self) -> Self:
        """Under --chat, settle what a command's input options mean for conversations."""
        if not self.chat:
            return self
        given = self.values()
        return self.replace(
            chat_field=given["text_field"] if self.was_passed("text_field") else None,
            # A bad conversation cannot be repaired, and an empty one has nothing to train on.
            on_error="stop" if given["on_error"] == "stop" else "skip",
        )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        names = filter(self.values().get, _NOT_WITH_CHAT if self.chat else _ONLY_WITH_CHAT)
        flags = {name: self.fields[name].flag for name in names}
        if self.chat:
            for name, flag in flags.items():
                raise UsageError(f"{flag} does not go with --chat: {_NOT_WITH_CHAT[name]}.")
        elif flags or self.train_on != "assistant":
            flag = next(iter(flags.values()), "--train-on")
            raise UsageError(f"{flag} is for conversations. Add --chat, or leave it out.")
