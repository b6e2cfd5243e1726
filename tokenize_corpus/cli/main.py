"""Picks the command, and turns whatever ends it into one message and an exit status."""

import difflib
import os
import signal
import sys
import time
import traceback
from importlib import import_module
from types import FrameType
from typing import NoReturn

import click

from tokenize_corpus.cli.terminal import say
from tokenize_corpus.engine.loading import keep_tokenizers_loaded
from tokenize_corpus.util.errors import (
    Advice,
    PipeClosedError,
    TokenizeCorpusError,
    UsageError,
    without_secrets,
)
from tokenize_corpus.util.signals import STOP_SIGNALS

PROGRAM = "tokenize-corpus"
COMMANDS = ("encode", "count", "mix", "verify", "inspect", "decode", "train", "compare", "export")

# Other tools have these names for our options.
_OTHER_NAMES = dict.fromkeys(("--tokenizer", "--tokenizer-name", "--tokenizer-model"), "--model")
_LEAST_LIKENESS = 0.75

_FAILURE = 1
_BAD_USAGE = 2
# Shells report a death by signal N as 128 + N.
_SIGNALLED = 128
_CLEAN_UP_SECONDS = 2


class _Stopped(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


class _Stopper:
    """A signal handler. An impatient second Ctrl-C does not cut the clean-up short."""

    _deaf_until = 0.0

    def __call__(self, signal_number: int, _: FrameType | None) -> None:
        if time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + _CLEAN_UP_SECONDS
            raise _Stopped(signal_number)


def main() -> NoReturn:
    keep_tokenizers_loaded()
    arguments = sys.argv[1:]
    try:
        try:
            _handle_stop_signals(_Stopper())
            status = _run(arguments)
        finally:
            _handle_stop_signals(signal.SIG_IGN)
    except (Exception, _Stopped) as error:
        if "--debug" in arguments:
            say(*without_secrets(traceback.format_exc()).splitlines())
        status = _report(error)
    os._exit(status)  # All is flushed, and a normal exit would free the tokenizer after all.


def command_named(name: str) -> click.Command:
    """Import and return one command. The others are not imported, which saves start-up time."""
    module = "reading_back" if name in ("verify", "inspect", "decode") else name
    command: click.Command = getattr(import_module(f"{__package__}.{module}"), f"{name}_command")
    return command


def _run(arguments: list[str]) -> int:
    command, name = "encode", PROGRAM
    if arguments and arguments[0] in COMMANDS:
        command, name = arguments[0], f"{PROGRAM} {arguments[0]}"
        arguments = arguments[1:]
    try:
        with command_named(command).make_context(name, list(arguments)) as context:
            context.command.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except (click.UsageError, TokenizeCorpusError) as error:
        if name == PROGRAM and arguments:
            _suggest_command(arguments[0], error)
        if isinstance(error, click.NoSuchOption):
            raise _misnamed_option(error, command_named(command)) from None
        raise
    return 0


def _misnamed_option(error: click.NoSuchOption, command: click.Command) -> click.NoSuchOption:
    """Suggest the option that is meant, where the one that is spelled most alike would mislead."""
    meant = _OTHER_NAMES.get(error.option_name.replace("_", "-"), "")
    if not any(meant in parameter.opts for parameter in command.params):
        return error
    message = f"No such option '{error.option_name}'. Did you mean '{meant}'?"
    return click.NoSuchOption(error.option_name, message, ctx=error.ctx)


def _suggest_command(word: str, error: Exception) -> None:
    """Add advice if the first argument is no file, but nearly the name of a command."""
    if not (word.startswith("-") or "." in word or "/" in word or os.path.lexists(word)):
        for alike in difflib.get_close_matches(word.lower(), COMMANDS, 1, _LEAST_LIKENESS):
            error.add_note(Advice(f"{word} is neither a file nor a command. Did you mean {alike}?"))


def _report(error: BaseException) -> int:
    notes = getattr(error, "__notes__", [])
    advice = "".join(f" {note}" for note in notes if isinstance(note, Advice))
    match error:
        case _Stopped():
            say(f"interrupted.{advice}")
            return _SIGNALLED + error.signal_number
        case PipeClosedError() | BrokenPipeError():
            return _SIGNALLED + signal.SIGPIPE
        case click.UsageError():
            command = error.ctx.info_name if error.ctx else PROGRAM
            say(f"error: {without_secrets(error.format_message())}{advice} See {command} --help.")
            return _BAD_USAGE
        case TokenizeCorpusError():
            say(f"error: {error}{advice}")
            return _BAD_USAGE if isinstance(error, UsageError) else _FAILURE
        case MemoryError():
            say("error: out of memory. Use a smaller --chunk-size, and look for very long lines.")
        case _:
            say(f"error: unexpected {without_secrets(repr(error))}. Run with --debug to see where.")
    return _FAILURE


def _handle_stop_signals(handler: _Stopper | signal.Handlers) -> None:
    for number in STOP_SIGNALS:
        # nohup asks us to outlive the terminal.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
