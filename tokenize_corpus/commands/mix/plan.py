"""The plan of a mix: what it takes from each stretch, and how large each split will be."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.hashes import RANKS, choose_sample
from tokenize_corpus.commands.mix.quotas import Levels, Quota, quotas_of
from tokenize_corpus.commands.mix.scatter import Pass, Selection
from tokenize_corpus.commands.mix.survey import Candidates, Survey
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.rules import FIRST_RULES
from tokenize_corpus.storage.mix_record import MixRecord, SourcePlan
from tokenize_corpus.util.errors import UsageError

MOST_SHARDS = 1_000_000
# A source's share may miss what was asked by this fraction of it.
_SHARE_TOLERANCE = 0.1

Surveyed = tuple[Candidates, Survey]


class PlannedStretch(NamedTuple):
    selection: Selection
    survey: Survey
    sampled_tokens: int

    def epochs(self, split: int) -> int:
        """Return the number of epochs in which a split may take from the stretch."""
        if not self.survey.documents[split]:
            return 0
        return 1 if split else self.selection.epochs + bool(self.selection.sample)

    def tokens_in_epoch(self, split: int, epoch: int) -> int:
        if split:
            return self.survey.tokens[split]
        if epoch == self.selection.epochs:
            return self.sampled_tokens
        return sum(level.tokens for level in self.survey.levels if level.uses <= epoch)

    def totals(self, split: int) -> tuple[int, int]:
        """Return the tokens and the documents that a split takes. A sample's are estimated."""
        survey, tokens = self.survey, self.sampled_tokens
        if split:
            return survey.tokens[split], survey.documents[split]
        documents = survey.documents[0] * tokens // (survey.tokens[0] or 1)
        for level in survey.levels:
            copies = max(self.selection.epochs - level.uses, 0)
            tokens, documents = tokens + copies * level.tokens, documents + copies * level.documents
        return tokens, documents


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

    def used_selections(self) -> list[Selection]:
        splits = range(len(self.splits))
        return [each.selection for each in self.stretches if any(map(each.epochs, splits))]

    def with_hashes(self, hashes: Mapping[object, Sequence[int]]) -> "MixPlan":
        """Return the plan whose stretches check their blocks against these hashes."""
        stretches = []
        for each in self.stretches:
            unchecked = each.selection.candidates
            checked = replace(unchecked, stretch=unchecked.stretch.with_hashes(hashes))
            stretches.append(each._replace(selection=replace(each.selection, candidates=checked)))
        return replace(self, stretches=stretches)

    def passes(self, split: int) -> Iterator[Pass]:
        """Yield the first epoch of all sources in the order given, then the second, and so on."""
        stretches, epoch = self.stretches, 0
        while stretches := [each for each in stretches if epoch < each.epochs(split)]:
            for each in stretches:
                yield Pass(each.selection, split, epoch, each.tokens_in_epoch(split, epoch))
            epoch += 1


def plan_of(mix: MixRecord, surveyed: Sequence[Surveyed]) -> MixPlan:
    """Raise UsageError for a budget or a share that cannot be met, or for an empty split."""
    _refuse_split_conversations(mix.settings, surveyed)
    _refuse_empty_splits(mix.settings, [survey for _, survey in surveyed])
    plan = _plan(mix, surveyed, takes_parts=False)
    if mix.rules == FIRST_RULES:  # Such a mix is only made again, by verify --deep.
        return plan
    if _missed_share(plan):
        plan = _plan(mix, surveyed, takes_parts=True)
    # A later stage keeps the length rules of the one before.
    fix = "Raise --max-tokens" + ", or cut them shorter with --max-length" * (not mix.after)
    if not plan.splits[0].tokens:
        raise UsageError(f"no document fits the training budget. {fix}.")
    if source := _missed_share(plan):
        raise UsageError(
            f"{source.label} would have {source.share:.2%} of the tokens, and not "
            f"{source.asked_share:.2%}, since documents are long beside the budget. {fix}."
        )
    return plan


def _plan(mix: MixRecord, surveyed: Sequence[Surveyed], *, takes_parts: bool) -> MixPlan:
    settings, labels = mix.settings, mix.labels
    groups: dict[str, list[Surveyed]] = {label: [] for label in labels}
    for candidates, survey in surveyed:
        groups[labels[candidates.stretch.source]].append((candidates, survey))
    quotas = quotas_of(settings, {label: _levels(group) for label, group in groups.items()})
    by_label = {n: plan_source(groups[n], quotas[n], takes_parts=takes_parts) for n in labels}
    remaining = [iter(by_label[label]) for label in labels]
    planned = [next(remaining[candidates.stretch.source]) for candidates, _ in surveyed]
    splits = [_split(settings, planned, number) for number in range(len(settings.split_names))]
    total = splits[0].tokens or 1
    sources = tuple(_source_plan(label, by_label[label], quotas[label], total) for label in labels)
    return MixPlan(planned, sources, splits)


def _missed_share(plan: MixPlan) -> SourcePlan | None:
    # A source that falls short pushes the others up, so it is the one to name.
    sources = sorted(plan.sources, key=lambda source: source.share - source.asked_share)
    missed = (s for s in sources if abs(s.share - s.asked_share) > _SHARE_TOLERANCE * s.asked_share)
    return next(missed, None)


def _refuse_split_conversations(settings: MixSettings, surveyed: Sequence[Surveyed]) -> None:
    split = [
        (candidates, survey.long_records)
        for candidates, survey in surveyed
        if candidates.stretch.has_conversations
        and candidates.rules.part_length
        and survey.long_records
    ]
    if split:
        (first, _), count = split[0], sum(count for _, count in split)
        fix = "Pass --overflow drop or --overflow truncate"
        if settings.after_checksum and settings.max_length:
            fix = (
                "--overflow carries over from the stage before, so first mix that source alone, "
                f"with --max-length {first.rules.part_length} --overflow drop"
            )
        raise UsageError(
            f"a conversation cannot be split, and {count:,} are longer than "
            f"{first.rules.part_length:,} tokens, the first in {first.stretch.name}. {fix}."
        )


def _refuse_empty_splits(settings: MixSettings, surveys: Sequence[Survey]) -> None:
    totals = np.sum([survey.tokens for survey in surveys], axis=0)
    if not totals.any():
        if any(survey.dropped_tokens for survey in surveys):
            raise UsageError("no document is left by --min-length and --max-length. Loosen them.")
        if any(survey.removed_tokens for survey in surveys):
            raise UsageError("no document is left by --exclude and --dedup. Name other sources.")
        raise UsageError("the sources hold no tokens, so there is nothing to mix. Name others.")
    documents = sum(sum(survey.documents) for survey in surveys)
    for number in np.flatnonzero(totals == 0).tolist():
        fix = "Raise its fraction" if number else "Lower the fractions of --split"
        raise UsageError(
            f"the split {settings.split_names[number]} would be empty: it gets no token of the "
            f"{documents:,} documents. {fix}."
        )


def _levels(group: Sequence[Surveyed]) -> Levels:
    tokens = Counter[int]()
    for _, survey in group:
        tokens.update({level.uses: level.tokens for level in survey.levels})
    return tokens


def plan_source(
    group: Sequence[Surveyed], quota: Quota, *, takes_parts: bool
) -> list[PlannedStretch]:
    """With `takes_parts`, a sample may end in the first parts of a document that is cut."""
    sample, sampled = None, np.zeros(len(group), np.int64)
    if quota.sample_tokens:
        rank_tokens = np.zeros((len(group), RANKS), np.int64)
        for own, (_, survey) in zip(rank_tokens, group, strict=True):
            for level in (level for level in survey.levels if level.uses <= quota.epochs):
                np.add(own, np.frombuffer(level.rank_tokens, np.int64), out=own)
        sample, sampled = choose_sample(
            quota.sample_tokens,
            rank_tokens,
            lambda position, rank: group[position][0].documents_of_rank(rank, quota.epochs),
        )
        if takes_parts and sample.passed_over:
            firsts = [candidates.stretch.first for candidates, _ in group]
            holder = bisect_right(firsts, sample.passed_over[0]) - 1
            if longest := group[holder][0].rules.part_length:
                # The document did not fit, so it has more full parts than there is room for.
                sample = sample._replace(parts=int(quota.sample_tokens - sampled.sum()) // longest)
                sampled[holder] += sample.parts * longest
    return [
        PlannedStretch(Selection(candidates, quota.epochs, sample), survey, int(tokens))
        for (candidates, survey), tokens in zip(group, sampled, strict=True)
    ]


def _split(settings: MixSettings, planned: Sequence[PlannedStretch], number: int) -> PlannedSplit:
    tokens, documents = map(sum, zip(*(each.totals(number) for each in planned), strict=True))
    shards = -(-tokens // settings.shard_tokens) if settings.shard_tokens else 1
    if shards > MOST_SHARDS:
        raise UsageError(
            f"--shard-tokens {settings.shard_tokens:,} would give {shards:,} shards, and a mix "
            f"can have {MOST_SHARDS:,}. Raise it."
        )
    return PlannedSplit(settings.split_names[number], tokens, documents, shards)


def _source_plan(
    label: str, group: Sequence[PlannedStretch], quota: Quota, total: int
) -> SourcePlan:
    stretches = [each.selection.candidates.stretch for each in group]
    surveys = [each.survey for each in group]
    files = (file for stretch in stretches for file, rows, _ in stretch.spans if not rows.start)
    available = sum(survey.tokens[0] for survey in surveys)
    taken = sum(each.totals(0)[0] for each in group)
    _, benchmark, exact, near = np.sum([s.removed_records for s in surveys], axis=0).tolist()
    used = sum(level.uses * level.tokens for survey in surveys for level in survey.levels)
    return SourcePlan(
        label=label,
        records=sum(stretch.records for stretch in stretches),
        tokens=sum(file.shard.entry.tokens for file in files),
        benchmark_records=benchmark,
        exact_copies=exact,
        near_copies=near,
        removed_tokens=sum(survey.removed_tokens for survey in surveys),
        short_records=sum(survey.short_records for survey in surveys),
        long_records=sum(survey.long_records for survey in surveys),
        dropped_tokens=sum(survey.dropped_tokens for survey in surveys),
        held_out_tokens=sum(sum(survey.tokens[1:]) for survey in surveys),
        available_tokens=available,
        asked_share=quota.share,
        share=taken / total,
        taken_tokens=taken,
        epochs=taken / (available or 1),
        earlier_epochs=used / (available or 1),
    )
