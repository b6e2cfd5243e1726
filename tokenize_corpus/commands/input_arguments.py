"""Finds a command's inputs, with their labels, and checks its input options against them."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tokenize_corpus.inputs.finding import Finder, FoundInputs, Inputs
from tokenize_corpus.inputs.first_look import refuse_doubtful_text
from tokenize_corpus.inputs.listing import Lister
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.formats import INPUT_FORMAT_NAMES
from tokenize_corpus.options.checks import OneOf
from tokenize_corpus.options.inputs import UTF8, InputOptions
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.run.replacing import own_files, own_names
from tokenize_corpus.util.errors import UsageError, without_secrets

LabelledInputs = Inputs | Mapping[str, Inputs]

_LABELLED = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)


def inputs_named(options: InputOptions, named: Inputs) -> FoundInputs:
    if options.input_format is not None:
        OneOf(INPUT_FORMAT_NAMES)("--input-format", options.input_format)
    per_file = isinstance(options, OutputOptions) and options.per_file
    finder = Finder(options, Lister(own_files, own_names), per_file=per_file)
    finder.add(named)
    return finder.found


def split_label(argument: str) -> tuple[str | None, str]:
    """Return the argument's label, if it has one, and the name that follows.

    A path that exists wins: `lang=de/*.txt` has no label if there is a folder `lang=de`.
    """
    match, first = _LABELLED.fullmatch(argument), argument.partition("/")[0]
    if not match or os.path.lexists(first) or any(glob.iglob(first)):  # noqa: PTH207
        return None, argument
    return match[1], match[2]


class Labelled(NamedTuple):
    found: FoundInputs
    # One for each input. An argument that has no label stands as its own.
    labels: list[str]
    # The labels that the user gave.
    given: set[str]


def labelled_inputs(options: InputOptions, named: LabelledInputs) -> Labelled:
    groups: list[tuple[str | None, Any]]
    if isinstance(named, Mapping):
        groups = [(str(label), inputs) for label, inputs in named.items()]
    else:
        items = named if isinstance(named, list | tuple) else [named]
        groups = [split_label(item) if isinstance(item, str) else (None, item) for item in items]
    if not groups:
        raise UsageError("no input was given. Name at least one file.")
    found, labels = FoundInputs(), []
    for number, (label, inputs) in enumerate(groups, 1):
        own = inputs_named(options, inputs if isinstance(named, Mapping) else [inputs])
        found.inputs += own.inputs
        found.warnings += own.warnings
        is_path = isinstance(inputs, str | os.PathLike)
        name = without_secrets(os.fspath(inputs)) if is_path else f"input {number}"
        labels += [label or name] * len(own.inputs)
    return Labelled(found, labels, {label for label, _ in groups if label})


def read_options(
    options: InputOptions,
    inputs: Sequence[Input],
    keep_fields: tuple[str, ...] = (),
    conversation_fields: tuple[str, ...] = (),
) -> ReadOptions:
    """Refuse an option that fits no input, and text that seems to be something else."""
    formats = {source.format.name: source.format for source in inputs}
    about_fields = {"--keep-field": bool(keep_fields)}
    if "dataset" not in formats and not conversation_fields:
        about_fields["--text-field"] = options.was_passed("text_field")
        about_fields["--template"] = options.template is not None
    option = next(filter(about_fields.get, about_fields), None)
    if option and not any(kind.has_fields for kind in formats.values()):
        raise UsageError(
            f"{option} is for formats with fields, such as JSON Lines and Parquet, and no "
            "input is named as one. Pass --input-format, or leave it out."
        )
    for name in ("delimiter", "quoting", "columns"):
        if getattr(options, name) not in (None, "standard", ()) and "csv" not in formats:
            raise UsageError(
                f"--{name} is for tables, and no input is read as one. "
                "Pass --input-format csv, or leave it out."
            )
    if (options.record != "line" or options.separator) and "text" not in formats:
        option = "--separator" if options.separator else f"--record {options.record}"
        raise UsageError(f"{option} is for plain text, and no input is. Leave it out.")
    if options.encoding != UTF8 and not any(kind.is_text for kind in formats.values()):
        raise UsageError("--encoding is for text files, and no input is one. Leave it out.")
    if conversation_fields and (plain := next(filter(_is_plain_text, inputs), None)):
        raise UsageError(
            f"--chat needs JSON Lines, JSON, Parquet or Arrow, and {plain.name} is named as plain "
            "text. Pass --input-format, or leave it out."
        )
    reading = ReadOptions.of(
        options, keep_fields=keep_fields, conversation_fields=conversation_fields
    )
    refuse_doubtful_text(inputs, reading)
    return reading


def _is_plain_text(source: Input) -> bool:
    return source.format.is_text and not source.format.has_fields
