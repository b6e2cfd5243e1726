"""One run of `count`: each chunk is read once, and goes through every tokenizer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from tokenize_corpus.commands.count.results import CountResult, InputCount, TokenizerCount, Totals
from tokenize_corpus.engine.loading import LoadedTokenizer
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import total_size
from tokenize_corpus.run.pipeline.parts import Processed, parts_of
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.run.results import Progress
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.records import Records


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


def run_count(
    tokenizers: Sequence[tuple[str, LoadedTokenizer]],
    plan: Plan,
    labels: Sequence[str | None],
    workers: int,
    warnings: Sequence[str],
    progress: Callable[[Progress], object] | None,
) -> CountResult:
    """Count with each tokenizer, which comes with the name of its model."""
    sides = [_Side(model, loaded) for model, loaded in tokenizers]
    # The template's control tokens go by hidden names, which only their own tokenizers know.
    names = [loaded.library.hidden_names for _, loaded in tokenizers]
    template = plan.options.template or ""
    hidden = {token: name for own in names for token, name in own.items() if name in template}
    tally, total_bytes = Tally(plan.inputs), total_size(plan.inputs)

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

    def report() -> None:
        if progress:
            progress(tally.progress(total_bytes))

    report()
    with parts_of(plan, process, tally, workers) as parts:
        for index, parts_of_input in groupby(parts, lambda part: part.end.input):
            for part in parts_of_input:
                tally.add(part)
                for side, totals in zip(sides, part.rendered, strict=True):
                    side.current.add(totals)
                report()
            for side in sides:
                side.end_input(plan.inputs[index].name, labels[index])
    if problem := tally.no_text_problem():
        raise InputError(problem)
    return CountResult(
        tokenizers=tuple(side.result() for side in sides),
        bad_records=tally.bad_records,
        first_bad_records=tally.bad_record_places(),
        warnings=(*warnings, *tally.warnings()),
    )


def _spelled_out(records: Records, hidden_names: Mapping[str, str]) -> Records:
    for token, name in hidden_names.items():
        records = replace(records, data=records.data.replace(name.encode(), token.encode()))
    return records
