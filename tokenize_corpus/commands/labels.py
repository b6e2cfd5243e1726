"""Reads `LABEL=NAME` arguments, which put several inputs or sources into one group."""

import glob
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokenize_corpus.commands.input_arguments import inputs_named
from tokenize_corpus.inputs.finding import FoundInputs, Inputs
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.errors import UsageError, without_secrets

LabelledInputs = Inputs | Mapping[str, Inputs]

_LABELLED = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)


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
