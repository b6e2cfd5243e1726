"""What `mix` was asked to do: its sources with their labels and weights, and its format."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from msgspec import Struct

from tokenize_corpus.commands.input_arguments import split_label
from tokenize_corpus.commands.mix.earlier import History
from tokenize_corpus.commands.mix.sources.boundaries import Frame
from tokenize_corpus.commands.mix.sources.source import Source, default_label
from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.table import FORMATS, choose_format
from tokenize_corpus.options.chat import ChatOptions
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.util.errors import UsageError, without_secrets
from tokenize_corpus.util.paths import StrPath

Sources = StrPath | Sequence[StrPath] | Mapping[str, StrPath | Sequence[StrPath]]


class MixJob(Struct, frozen=True, kw_only=True):
    sources: list[Source]
    output: str
    # From --exclude and --after.
    benchmarks: list[Source]
    history: History
    # From --model: the tokenizer of foreign sources, or the new path of one that has moved.
    tokenizer: TokenizerOptions | None
    # From --bos-token and --eos-token.
    named_frame: Frame
    mixing: MixSettings
    writing: OutputOptions
    # Whether the mix has conversations, and which of their tokens it trains.
    chat: ChatOptions
    run: RunOptions


class Named(NamedTuple):
    label: str
    name: str
    is_label_given: bool = True


def labelled(sources: Sources) -> list[Named]:
    if isinstance(sources, Mapping):
        named = [Named(str(label), n) for label, each in sources.items() for n in names_in(each)]
    else:
        named = list(map(_with_label, names_in(sources)))
    if not named:
        raise UsageError("no source was given. Name at least one.")
    return named


def refuse_repeats(named: Sequence[Named], sources: Sequence[Source]) -> None:
    """Refuse a source that is given twice, and two that share a label by chance."""
    files: dict[object, int] = {}
    labels: dict[str, int] = {}
    for number, ((label, _, is_label_given), source) in enumerate(zip(named, sources, strict=True)):
        for file in source.files:
            if (first := files.setdefault(file.inode or file.place, number)) != number:
                raise UsageError(
                    f"{sources[first].name} and {source.name} hold the same documents. Name them "
                    "once. To repeat a source, pass --weight and --max-epochs."
                )
        if not is_label_given and (first := labels.setdefault(label, number)) != number:
            raise UsageError(
                f"{sources[first].name} and {source.name} would both have the label {label}, and "
                f"so count as one source. Give each a label, as in a={sources[first].name} "
                f"b={source.name}, or the same one to join them."
            )


def names_in(given: Any) -> list[str]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | set | frozenset)
    names = list(given) if is_many else [given]
    for name in names:
        if not isinstance(name, str | os.PathLike) or not os.fspath(name):
            raise UsageError(f"{name!r} cannot be a SOURCE. Give a name, or a list of names.")
    return list(map(os.fspath, names))


def _with_label(argument: str) -> Named:
    label, name = split_label(argument)
    return Named(label or default_label(name), name, bool(label))


def weights_by_label(
    given: Mapping[str, float] | None, sources: Sequence[Named]
) -> dict[str, float] | None:
    """Return the weight of each label. A source may also be named as it was given."""
    labels = dict.fromkeys(source.label for source in sources)
    aliases = {
        n: s.label for s in sources for n in (s.name, s.name.rstrip("/"), PurePath(s.name).name)
    }
    weights: dict[str, float] = {}
    for name, weight in (given or {}).items():
        if (label := name if name in labels else aliases.get(name)) is None:
            raise UsageError(
                f"--weight {name}: no source has that label. Use one of: {', '.join(labels)}."
            )
        if label in weights:
            raise UsageError(f"--weight {name} is given twice. Leave out one.")
        weights[label] = weight
    if weights and (missing := [label for label in labels if label not in weights]):
        raise UsageError(
            f"--weight is given for only some sources, and not for {', '.join(missing)}. "
            "Give every source a weight, or none."
        )
    return {label: weights[label] for label in labels} if weights else None


def chat_options(sources: Sequence[Source], mixing: MixSettings) -> ChatOptions:
    """Describe the conversations among the sources. Refuse what would leak or lose some."""
    chats = [source for source in sources if source.train_on]
    if not chats:
        if mixing.train_on:
            raise UsageError(
                "--train-on is for conversations, and no SOURCE has any. Leave it out."
            )
        return ChatOptions.of()
    turns = next((s for s in chats if any(text.train_on == "each" for text in s.made_from)), None)
    if turns and (mixing.splits or mixing.dedup == "near"):
        harm = "--split would leak" if mixing.splits else "--dedup near would remove"
        raise UsageError(
            f"{turns.name} was made with --train-on each, so the rows of a conversation hold one "
            f"another, and {harm} them. Leave that out, or tokenize with another --train-on."
        )
    masked = (source.train_on for source in (turns, *chats) if source and source.train_on != "all")
    return ChatOptions.of(chat=True, train_on=mixing.train_on or next(masked, "all"))


def chosen_format(name: str | None, output: str, first_source: str) -> Format:
    """By default it is the one that OUTPUT's suffix stands for, or else the first source's."""
    shown = without_secrets(output)
    if name in FORMATS and FORMATS[name].holds_pieces:
        raise UsageError(
            "ids do not tell the text of unknown pieces, so a mix cannot be written as pieces. "
            "Pass --format ids, and read it with: tokenize-corpus decode"
        )
    if not name:
        suffix = "" if shown.endswith("/") else PurePath(shown).suffix.lower()
        fitting = [each.name for each in FORMATS.values() if each.shard_suffix == suffix]
        name = first_source if first_source in fitting or not fitting else fitting[0]
        if name != first_source and fitting[1:]:
            raise UsageError(
                f"{shown} could be in several formats. "
                f"Say which with --format: {', '.join(fitting)}."
            )
    return choose_format(name, shown, per_file=False)
