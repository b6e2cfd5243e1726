"""Finds a model's chat templates, as transformers does, and puts them in front of its engine."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TypeVar

import msgspec

from tokenize_corpus.engine.loading import LoadedTokenizer
from tokenize_corpus.options.chat import DEFAULT, WITH_TOOLS, ChatOptions
from tokenize_corpus.tokenizer.config_tokens import special_tokens_config
from tokenize_corpus.tokenizer.model_files import (
    CHAT_TEMPLATE,
    ModelFiles,
    read_model_file,
    unloadable,
)
from tokenize_corpus.util.errors import TokenizerError, UsageError

Options = TypeVar("Options", bound=ChatOptions)


class _Named(msgspec.Struct):
    name: str
    template: str


def with_chat(loaded: LoadedTokenizer, options: ChatOptions) -> LoadedTokenizer:
    """Under --chat, have the engine take conversations. `options` come from `with_templates`."""
    if not options.chat:
        return loaded
    if not options.chat_templates:
        raise _no_template("")
    from tokenize_corpus.chat.engine import ChatEngine  # Jinja and NumPy take a while to import.

    return replace(loaded, engine=ChatEngine(loaded.library, loaded.engine, options))


def with_templates(
    options: Options, files: ModelFiles, first_day: Callable[[], str | None] = lambda: None
) -> Options:
    """Under --chat, fill in the templates' text and tokens, and the date if they print it.

    `first_day` gives the date of an earlier run of the job, if there was one.
    """
    if not options.chat:
        return options
    templates, chosen = _templates_of(files), options.chat_template
    names = f" Its named templates are: {', '.join(sorted(templates))}." if templates else ""
    if chosen in templates:
        templates = {DEFAULT: templates[chosen]}
    elif chosen and Path(chosen).is_file():
        templates = {DEFAULT: _read(Path(chosen))}
    elif chosen:
        raise UsageError(
            f"--chat-template {chosen}: no such file, or template of the model.{names}"
        )
    elif DEFAULT not in templates:
        raise _no_template(names)
    used = {name: templates[name] for name in (DEFAULT, WITH_TOOLS) if name in templates}
    is_dated = any("strftime_now" in source for source in used.values())
    day = (first_day() or date.today().isoformat()) if is_dated else None
    return options.replace(chat_templates=used, chat_tokens=_tokens_of(files), chat_date=day)


def _no_template(names: str) -> TokenizerError:
    return TokenizerError(
        f"the model has no {'default ' * bool(names)}chat template.{names} Give one to "
        "--chat-template, or give an instruction-tuned model to --model."
    )


def _templates_of(files: ModelFiles) -> dict[str, str]:
    if not (folder := files.folder):
        return {}
    paths = {path.stem: path for path in folder.glob("additional_chat_templates/*.jinja")}
    if (main := folder / CHAT_TEMPLATE).exists():
        paths.setdefault(DEFAULT, main)
    if paths:
        return {name: _read(path) for name, path in paths.items()}
    for config in ("tokenizer_config.json", "chat_template.json"):
        try:
            entry = files.config(config).get("chat_template")
            found = msgspec.convert(entry, str | list[_Named] | dict[str, str] | None)
        except ValueError as error:
            raise unloadable(folder / config, "config with a chat template", error) from error
        if isinstance(found, list):
            return {named.name: named.template for named in found}
        if found:
            return {DEFAULT: found} if isinstance(found, str) else dict(found)
    return {}


def _read(path: Path) -> str:
    try:
        return read_model_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise unloadable(path, "chat template", error) from error


def _tokens_of(files: ModelFiles) -> dict[str, str | None]:
    """BOS and EOS are left out where the config leaves them to the tokenizer's class."""
    config = special_tokens_config(files)
    if config.get("tokenizer_class") in ("PreTrainedTokenizerFast", "TokenizersBackend"):
        config = {"bos_token": None, "eos_token": None} | config
    named = {key: entry for key, entry in config.items() if key.endswith("_token")}
    tokens = {k: v.get("content") if isinstance(v, dict) else v for k, v in named.items()}
    return {key: token for key, token in tokens.items() if isinstance(token, str | None)}
