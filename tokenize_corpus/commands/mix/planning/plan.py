"""The plan of a mix: what it takes from each stretch, and how large each split will be."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.planning.quotas import Quota, quotas_of
from tokenize_corpus.commands.mix.planning.sample import choose_sample
from tokenize_corpus.commands.mix.planning.selection import Selection
from tokenize_corpus.commands.mix.planning.survey import Survey, documents_of_rank
from tokenize_corpus.commands.mix.sources.stretches import Stretch
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.rules import FIRST_RULES
from tokenize_corpus.storage.mix_record import MixRecord, SourcePlan
from tokenize_corpus.util.errors import UsageError

MOST_SHARDS = 1_000_000
# A source's share may miss what was asked by this fraction of it.
_SHARE_TOLERANCE = 0.1


class PlannedStretch(NamedTuple):
    selection: Selection
    survey: Survey
    sampled_tokens: int

    def passes(self, split: int) -> int:
        """Return how often a split takes the most used of the stretch's documents."""
        if not self.survey.documents[split]:
            return 0
        return 1 if split else self.selection.epochs + bool(self.selection.sample)

    def tokens_of_pass(self, split: int, repeat: int) -> int:
        is_sample = not split and repeat == self.selection.epochs
        return self.sampled_tokens if is_sample else self.survey.tokens[split]

    def all_tokens(self, split: int) -> int:
        once = self.survey.tokens[split]
        return once if split else once * self.selection.epochs + self.sampled_tokens

    def all_documents(self, split: int) -> int:
        """The documents in a sample are estimated from its tokens."""
        once = self.survey.documents[split]
        sampled = once * self.sampled_tokens // (self.survey.tokens[0] or 1)
        return once if split else once * self.selection.epochs + sampled


class PlannedSplit(NamedTuple):
    name: str
    tokens: int
    documents: int
    shards: int

    def shard_start(self, shard: int) -> int:
        """A shard has the documents that start from this token on, and before the next shard's.

        The last reaches beyond the end, since empty documents may start there.
        """
        return self.tokens * shard // self.shards + (shard == self.shards)


@dataclass(frozen=True)
class MixPlan:
    stretches: list[PlannedStretch]
    sources: tuple[SourcePlan, ...]
    splits: list[PlannedSplit]

    def used_stretches(self) -> list[PlannedStretch]:
        return [each for each in self.stretches if any(map(each.passes, range(len(self.splits))))]


def plan_of(mix: MixRecord, stretches: Sequence[Stretch], surveys: Sequence[Survey]) -> MixPlan:
    """Raise UsageError for a budget or a share that cannot be met, or for an empty split."""
    _refuse_empty_splits(mix.settings, surveys)
    plan = _plan(mix, stretches, surveys, takes_parts=False)
    if mix.rules == FIRST_RULES:  # Such a mix is only made again, by verify --deep.
        return plan
    if _missed_share(plan):
        plan = _plan(mix, stretches, surveys, takes_parts=True)
    if not plan.splits[0].tokens:
        raise UsageError(
            "no document fits the training budget. Raise --max-tokens, or pass --max-length."
        )
    if source := _missed_share(plan):
        raise UsageError(
            f"{source.label} would have {source.share:.2%} of the tokens, and not "
            f"{source.asked_share:.2%}, since documents are long beside the budget. "
            "Cut them shorter with --max-length, or raise the budget."
        )
    return plan


def _plan(
    mix: MixRecord, stretches: Sequence[Stretch], surveys: Sequence[Survey], *, takes_parts: bool
) -> MixPlan:
    """With `takes_parts`, a sample may end in the first parts of a document that is cut."""
    settings, labels = mix.settings, mix.labels
    groups: dict[str, list[tuple[Stretch, Survey]]] = {label: [] for label in labels}
    for stretch, survey in zip(stretches, surveys, strict=True):
        groups[labels[stretch.source]].append((stretch, survey))
    available = {label: sum(s.tokens[0] for _, s in group) for label, group in groups.items()}
    quotas = quotas_of(settings, available)
    by_label = {n: _planned(settings, groups[n], quotas[n], takes_parts) for n in labels}
    # A stable sort brings back the order in which the sources were given.
    planned = sorted(
        (each for group in by_label.values() for each in group),
        key=lambda each: each.selection.stretch.input,
    )
    splits = [_split(settings, planned, number) for number in range(len(settings.split_names))]
    total = splits[0].tokens or 1
    sources = tuple(_source_plan(label, by_label[label], quotas[label], total) for label in labels)
    return MixPlan(planned, sources, splits)


def _missed_share(plan: MixPlan) -> SourcePlan | None:
    # A source that falls short pushes the others up, so it is the one to name.
    sources = sorted(plan.sources, key=lambda source: source.share - source.asked_share)
    missed = (s for s in sources if abs(s.share - s.asked_share) > _SHARE_TOLERANCE * s.asked_share)
    return next(missed, None)


def _refuse_empty_splits(settings: MixSettings, surveys: Sequence[Survey]) -> None:
    totals = np.sum([survey.tokens for survey in surveys], axis=0)
    if not totals.any():
        if any(survey.dropped_tokens for survey in surveys):
            raise UsageError("no document is left by --min-length and --max-length. Loosen them.")
        raise UsageError("the sources hold no tokens, so there is nothing to mix. Name others.")
    documents = sum(sum(survey.documents) for survey in surveys)
    for number in np.flatnonzero(totals == 0).tolist():
        fix = "Raise its fraction" if number else "Lower the fractions of --split"
        raise UsageError(
            f"the split {settings.split_names[number]} would be empty: it gets no token of the "
            f"{documents:,} documents. {fix}."
        )


def _planned(
    settings: MixSettings, group: Sequence[tuple[Stretch, Survey]], quota: Quota, takes_parts: bool
) -> list[PlannedStretch]:
    available = sum(survey.tokens[0] for _, survey in group)
    takes_all = not (settings.is_weighted or settings.max_tokens)
    epochs, rest = (1, 0) if takes_all else divmod(quota.tokens, available or 1)
    sample, sampled = None, np.zeros(len(group), np.int64)
    if rest:
        sample, sampled = choose_sample(
            rest,
            np.array([np.frombuffer(survey.rank_tokens, np.int64) for _, survey in group]),
            lambda position, rank: documents_of_rank(group[position][0], settings, rank),
        )
        if takes_parts and sample.passed_over and settings.max_length:
            # The document did not fit, so it has more full parts than there is room for.
            sample = sample._replace(parts=(rest - int(sampled.sum())) // settings.max_length)
            holder = bisect_right([stretch.first for stretch, _ in group], sample.passed_over[0])
            sampled[holder - 1] += sample.parts * settings.max_length
    return [
        PlannedStretch(Selection(stretch, settings, epochs, sample), survey, int(tokens))
        for (stretch, survey), tokens in zip(group, sampled, strict=True)
    ]


def _split(settings: MixSettings, planned: Sequence[PlannedStretch], number: int) -> PlannedSplit:
    tokens = sum(each.all_tokens(number) for each in planned)
    shards = -(-tokens // settings.shard_tokens) if settings.shard_tokens else 1
    if shards > MOST_SHARDS:
        raise UsageError(
            f"--shard-tokens {settings.shard_tokens:,} would give {shards:,} shards, and a mix "
            f"can have {MOST_SHARDS:,}. Raise it."
        )
    documents = sum(each.all_documents(number) for each in planned)
    return PlannedSplit(settings.split_names[number], tokens, documents, shards)


def _source_plan(
    label: str, group: Sequence[PlannedStretch], quota: Quota, total: int
) -> SourcePlan:
    stretches, surveys = [each.selection.stretch for each in group], [each.survey for each in group]
    files = (file for stretch in stretches for file, rows in stretch.spans if not rows.start)
    available = sum(survey.tokens[0] for survey in surveys)
    taken = sum(each.all_tokens(0) for each in group)
    return SourcePlan(
        label=label,
        records=sum(stretch.records for stretch in stretches),
        tokens=sum(file.shard.entry.tokens for file in files),
        short_records=sum(survey.short_records for survey in surveys),
        long_records=sum(survey.long_records for survey in surveys),
        dropped_tokens=sum(survey.dropped_tokens for survey in surveys),
        held_out_tokens=sum(sum(survey.tokens[1:]) for survey in surveys),
        available_tokens=available,
        asked_share=quota.share,
        share=taken / total,
        taken_tokens=taken,
        epochs=taken / (available or 1),
    )
