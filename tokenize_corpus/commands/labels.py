"""Reads `LABEL=NAME` arguments, which put several inputs or sources into one group."""

import glob
import os
import re
from collections.abc import Mapping
from typing import Any

from tokenize_corpus.commands.input_arguments import inputs_named
from tokenize_corpus.inputs.finding.inputs import FoundInputs, Inputs
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.remote import without_secrets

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


def labelled_inputs(options: InputOptions, named: LabelledInputs) -> tuple[FoundInputs, list[str]]:
    """Find the inputs, and give the label of each. An argument with no label is its own label."""
    groups: list[tuple[str | None, Any]]
    if isinstance(named, Mapping):
        groups = [(str(label), inputs) for label, inputs in named.items()]
    else:
        groups = list(map(_group, named if isinstance(named, list | tuple) else [named]))
    if not groups:
        raise UsageError("no input was given. Name at least one file.")
    found, labels = FoundInputs(), []
    for number, (label, inputs) in enumerate(groups, 1):
        own = inputs_named(options, inputs)
        found.inputs += own.inputs
        found.listed += own.listed
        found.warnings += own.warnings
        labels += [label or f"input {number}"] * len(own.inputs)
    return found, labels


def _group(item: object) -> tuple[str | None, list[object]]:
    if not isinstance(item, str | os.PathLike):
        return None, [item]
    label, name = split_label(item) if isinstance(item, str) else (None, os.fspath(item))
    return label or without_secrets(name), [name]
