"""The `count` command: each chunk is read once, and goes through every tokenizer."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, groupby
from typing import Any, Self

from tokenize_corpus.chat.layouts import conversation_fields
from tokenize_corpus.chat.loading import with_chat, with_templates
from tokenize_corpus.commands.input_arguments import LabelledInputs, labelled_inputs, read_options
from tokenize_corpus.engine.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.base import Option, Plain, option, takes
from tokenize_corpus.options.checks import path
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL, CorpusOptions, TokenizerOptions
from tokenize_corpus.rows import Counts, Tokens
from tokenize_corpus.run.control_tokens import refuse_meant_tokens, with_template_tokens
from tokenize_corpus.run.options import ChunkOptions
from tokenize_corpus.run.pipeline.parts import Processed, tallied_parts
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.run.results import ReadResult
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import InputError, UsageError
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.records import Records


@dataclass(frozen=True, kw_only=True)
class Percentiles:
    """Record lengths in tokens. At least 90% of the records are no longer than `p90`."""

    shortest: int
    p50: int
    p90: int
    p99: int
    longest: int


@dataclass(frozen=True, kw_only=True)
class Figures:
    records: int
    # This is the records' text as UTF-8, without line ends or other fields. A conversation's text
    # is what its template makes of it.
    bytes: int
    # BOS and EOS count, if they were asked for.
    tokens: int
    # This is None unless the records are conversations.
    trained_tokens: int | None
    unknown_tokens: int
    bytes_per_token: float
    unknown_rate: float
    # This is None if there is no record.
    lengths: Percentiles | None


@dataclass(frozen=True, kw_only=True)
class InputCount(Figures):
    # The input's name, or the label of several.
    name: str


@dataclass(frozen=True, kw_only=True)
class TokenizerCount(Figures):
    """The figures are those of all inputs together."""

    model: str
    backend: str
    engine: str
    vocab_size: int
    inputs: tuple[InputCount, ...]


@dataclass(frozen=True, kw_only=True)
class CountResult(ReadResult):
    # They are in the order in which the models were given.
    tokenizers: tuple[TokenizerCount, ...]


@dataclass
class Totals:
    """What one tokenizer makes of some text, in memory that does not grow with the text."""

    counts: Counts = field(default_factory=Counts)
    bytes: int = 0
    # The number of records of each length.
    lengths: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of_chunk(cls, tokens: Tokens, size: int) -> Self:
        """`size` is that of the chunk's records with the terminator of each."""
        counts = tokens.counts()
        lengths = Counter(memoryview(tokens.rows().length_bytes()).cast("i"))
        return cls(counts, getattr(tokens, "text_bytes", size - counts.records_read), lengths)

    def add(self, other: "Totals") -> None:
        self.counts += other.counts
        self.bytes += other.bytes
        self.lengths.update(other.lengths)

    def figures(self) -> dict[str, Any]:
        """Return the fields of a `Figures`."""
        tokens, unknown = self.counts.tokens, self.counts.unknown_tokens
        return {
            "records": self.counts.records,
            "bytes": self.bytes,
            "tokens": tokens,
            "trained_tokens": self.counts.trained_tokens or None,
            "unknown_tokens": unknown,
            "bytes_per_token": self.bytes / tokens if tokens else 0.0,
            "unknown_rate": unknown / tokens if tokens else 0.0,
            "lengths": self._percentiles() if self.lengths else None,
        }

    def _percentiles(self) -> Percentiles:
        lengths = sorted(self.lengths)
        up_to = list(accumulate(100 * self.lengths[length] for length in lengths))
        p50, p90, p99 = (lengths[bisect_left(up_to, p * self.counts.records)] for p in (50, 90, 99))
        return Percentiles(shortest=lengths[0], p50=p50, p90=p90, p99=p99, longest=lengths[-1])


def _models(flag: str, given: object) -> tuple[str, ...]:
    if not (names := given if isinstance(given, list | tuple) else [given]):
        raise UsageError("no model was given. Name at least one.")
    return tuple(path(flag, name) for name in names)


class CountOptions(CorpusOptions, InputOptions, ChunkOptions):
    inputs: Plain[LabelledInputs] = option(None, "INPUT", kw_only=False)
    models: Option[StrPath | Sequence[StrPath], tuple[str, ...]] = option(
        _models,
        "M",
        "A tokenizer to count with, named as for encode.",
        default=DEFAULT_MODEL,
        alias="model",
        repeatable=True,
        heading="Tokenizer",
    )


@takes(CountOptions)
def count(options: CountOptions) -> CountResult:
    """Count the tokens that `encode` would write for `inputs`, under one `model` or a list of them.

    The inputs are read once, and nothing is written. `inputs` may map labels to inputs, and those
    with one label are counted together. Keywords mean what the options do.
    """
    options = options.with_chat_reading()
    found, groups, given = labelled_inputs(options, options.inputs)
    labels = [group if group in given else None for group in groups]
    reading = read_options(options, found.inputs, (), conversation_fields(options))
    each = [TokenizerOptions.of(options, model=name, pattern=None) for name in options.models]
    if options.pattern is not None:
        each = _with_pattern(each, options.pattern)
    files = list(map(find_model, each))  # A wrong name is refused before any model is loaded.
    each = list(map(with_templates, each, files))
    tokenizers = [
        (o.model, with_chat(load_tokenizer(f, o), o)) for f, o in zip(files, each, strict=True)
    ]
    libraries = [loaded.library for _, loaded in tokenizers]
    plan = Plan(
        found.inputs,
        reduce(with_template_tokens, libraries, reading),
        options.chunk_size_for(found.inputs),
    )
    refuse_meant_tokens(plan, libraries, options)
    return _count(tokenizers, plan, labels, found.warnings, options)


def _with_pattern(each: list[TokenizerOptions], pattern: str) -> list[TokenizerOptions]:
    """Give the pattern to the ranks files. If there is none, the first model refuses it."""
    are_ranks = [find_model(options).needs_pattern for options in each] if each[1:] else [True]
    return [
        options.replace(pattern=pattern) if is_ranks or not any(are_ranks) else options
        for options, is_ranks in zip(each, are_ranks, strict=True)
    ]


class _Side:
    """Keeps the figures of one tokenizer. An input's lengths are dropped once it is read."""

    def __init__(self, model: str, loaded: LoadedTokenizer) -> None:
        self._model, self._loaded = model, loaded
        self._all, self.current = Totals(), Totals()
        self._labelled: dict[str, Totals] = {}
        self._inputs: dict[str | int, InputCount] = {}

    def end_input(self, name: str, label: str | None) -> None:
        totals = self.current
        if label is not None:
            (totals := self._labelled.setdefault(label, Totals())).add(self.current)
        key = len(self._inputs) if label is None else label
        self._inputs[key] = InputCount(name=label or name, **totals.figures())
        self._all.add(self.current)
        self.current = Totals()

    def result(self) -> TokenizerCount:
        return TokenizerCount(
            model=self._model,
            backend=self._loaded.library.backend,
            engine=self._loaded.engine.name,
            vocab_size=self._loaded.library.id_count(),
            inputs=tuple(self._inputs.values()),
            **self._all.figures(),
        )


def _count(
    tokenizers: Sequence[tuple[str, LoadedTokenizer]],
    plan: Plan,
    labels: Sequence[str | None],
    warnings: Sequence[str],
    options: CountOptions,
) -> CountResult:
    """Count with each tokenizer, which comes with the name of its model."""
    sides = [_Side(model, loaded) for model, loaded in tokenizers]
    # The template's control tokens go by hidden names, which only their own tokenizers know.
    names = [loaded.library.hidden_names for _, loaded in tokenizers]
    template = plan.options.template or ""
    hidden = {token: name for own in names for token, name in own.items() if name in template}
    tally = Tally(plan.inputs)

    def process(records: Records) -> Processed:
        size, totals = len(_spelled_out(records, hidden).data), []
        bad: dict[int, tuple[int, str, str]] = {}
        for own, (_, loaded) in zip(names, tokenizers, strict=True):
            foreign = {token: name for token, name in hidden.items() if token not in own}
            tokens = loaded.engine.encode(_spelled_out(records, foreign))
            totals.append(Totals.of_chunk(tokens, size))
            # A conversation is reported once, even if the templates of several models refuse it.
            bad |= {fault[0]: fault for fault in getattr(tokens, "bad", ())}
        faults = sorted(bad.values()) if plan.options.conversation_fields else None
        return Processed(totals, totals[0].counts, bad=faults)

    with tallied_parts(plan, process, tally, options.workers, options.progress) as parts:
        for index, parts_of_input in groupby(parts, lambda part: part.end.input):
            for part in parts_of_input:
                for side, totals in zip(sides, part.rendered, strict=True):
                    side.current.add(totals)
            for side in sides:
                side.end_input(plan.inputs[index].name, labels[index])
    if problem := tally.no_text_problem(is_chat=options.chat):
        raise InputError(problem)
    counts = tuple(side.result() for side in sides)
    return CountResult(tokenizers=counts, **vars(tally.result(*warnings)))


def _spelled_out(records: Records, hidden_names: Mapping[str, str]) -> Records:
    for token, name in hidden_names.items():
        records = replace(records, data=records.data.replace(name.encode(), token.encode()))
    return records
