"""`--after`: the earlier stages of a run, what a mix inherits from them, and what they used."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.buckets import Assigned, BucketOrder, buckets_in, marks_for
from tokenize_corpus.commands.mix.origins import documents_in
from tokenize_corpus.commands.mix.plan import plan_source
from tokenize_corpus.commands.mix.quotas import quotas_of
from tokenize_corpus.commands.mix.same_text import Texts, refuse_used_text
from tokenize_corpus.commands.mix.sources.raw_texts import texts_behind
from tokenize_corpus.commands.mix.sources.source import Source, recorded_place, reopen_source
from tokenize_corpus.commands.mix.sources.stretches import Stretch, stretches_of
from tokenize_corpus.commands.mix.survey import HELD_OUT, Candidates, Marks
from tokenize_corpus.formats.finished import FinishedOutput, open_splits
from tokenize_corpus.options.mix import DEDUP_LEVELS, MixSettings
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.rows import Array
from tokenize_corpus.run.orders import UnitRun, digest_of
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.storage.manifest import InputEntry, Manifest
from tokenize_corpus.storage.mix_record import MixRecord, Reference, SourceEntry
from tokenize_corpus.util.errors import InputError, UsageError, VerificationError, without_secrets

_MOST_USES = HELD_OUT - 1
# The start of a source that this mix does not number. Its documents' numbers come out negative.
_ELSEWHERE = -(1 << 61)


@dataclass(frozen=True)
class Stage:
    """A finished mix."""

    reference: Reference
    # That for training comes first.
    splits: list[FinishedOutput]

    @property
    def manifest(self) -> Manifest:
        return self.splits[0].manifest

    @property
    def mix(self) -> MixRecord:
        assert self.manifest.mix
        return self.manifest.mix

    def sources(self) -> list[tuple[InputEntry, SourceEntry]]:
        return list(zip(self.manifest.inputs, self.mix.sources, strict=True))

    def statuses(self) -> dict[str, os.stat_result]:
        places = (split.store.place_of(split.manifest_name) for split in self.splits)
        return {str(place): place.stat() for place in places if isinstance(place, Path)}

    def reopened(self, entry: InputEntry, why: str) -> Source:
        advice = f"{self.reference.name} was made from it, and {why}. Restore it."
        return reopen_source(entry, advice)


def open_stages(name: str, recorded: Reference | None = None) -> list[Stage]:
    """Open a mix and those before it, the oldest first. A later stage may have `recorded` it."""
    try:
        splits = list(open_splits(recorded_place(recorded) if recorded else name).values())
        store, mix = splits[0].store, splits[0].manifest.mix
        path = str(store.place_of(splits[0].manifest_name.removesuffix(MANIFEST_SUFFIX)))
        if mix and mix.split:
            path = path.rstrip("/").rpartition("/")[0]
            splits = list(open_splits(path).values())
        for split in splits:
            split.check_cheaply()
    except VerificationError as error:
        raise InputError(
            f"--after needs the earlier stage {without_secrets(name)}: {error}"
        ) from error
    if not mix:
        raise UsageError(f"--after {without_secrets(name)}: it is no mix. Name the OUTPUT of one.")
    checksums = [[entry.checksum for entry in split.manifest.entries()] for split in splits]
    reference = Reference(without_secrets(name), path.rstrip("/"), digest_of(checksums))
    if recorded and recorded.fingerprint != reference.fingerprint:
        raise InputError(
            f"the earlier stage {name} has changed since the next one was made. "
            "Restore it, or make the later stages again."
        )
    before = open_stages(mix.after.name, mix.after) if mix.after else []
    return [*before, Stage(reference, splits)]


def inherited(given: MixSettings, stage: Stage) -> MixSettings:
    """Return the settings with those that carry over from the stage before. Refuse a change."""
    before, name = stage.mix.settings, stage.reference.name
    changes: dict[str, Any] = {}
    has_overflow = before.max_length or before.overflow not in (None, "split")
    for field in ("splits", "min_length", "max_length", *["overflow"] * bool(has_overflow)):
        option, value = MixSettings.fields[field], getattr(before, field)
        is_given = given.was_passed(option.keyword or field) and getattr(given, field) != ()
        if is_given and (getattr(given, field) or None) != (value or None):
            shown = " ".join(f"{n}={part}" for n, part in value) if field == "splits" else value
            raise UsageError(
                f"{option.flag} carries over from {name}, which has {shown or 'none'}. "
                "Leave it out."
            )
        changes[field] = value
    dedup, similarity = given.dedup or before.dedup, given.similarity or before.similarity
    is_looser = DEDUP_LEVELS.index(dedup) < DEDUP_LEVELS.index(before.dedup)
    if is_looser or (similarity or 0) > (before.similarity or 1):
        had = f"--dedup {before.dedup}" + f" --similarity {before.similarity}" * bool(
            before.similarity
        )
        raise UsageError(
            f"{name} has {had}, which a later stage may only make stricter. Leave it out."
        )
    if given.max_epochs > _MOST_USES:
        raise UsageError(f"--after counts up to {_MOST_USES} epochs. Lower --max-epochs.")
    checksum = stage.reference.fingerprint
    return given.replace(**changes, dedup=dedup, similarity=similarity, after_checksum=checksum)


class History(NamedTuple):
    """The earlier stages of a mix, and their sources as far as it needs them."""

    stages: Sequence[Stage] = ()
    # Sources that only earlier stages had. With --dedup, copies of what those took still go.
    dropped: Sequence[Source] = ()
    dropped_entries: Sequence[SourceEntry] = ()
    # By fingerprint: the sources of stages that recorded no origins, and must be planned again.
    replayed: Mapping[str | None, Source] = {}

    def fingerprints(self) -> list[str | None]:
        """Return those of all earlier sources, in the order in which they first appeared."""
        inputs = (entry for stage in self.stages for entry in stage.manifest.inputs)
        return list(dict.fromkeys(entry.fingerprint for entry in inputs))


def history_of(
    stages: Sequence[Stage], sources: Sequence[Source], settings: MixSettings
) -> History:
    """Open all that the earlier stages' uses are counted from, so that nothing fails later."""
    known = {source.entry.fingerprint: source for source in sources}
    dropped, entries, replayed = [], [], {}
    # A source may have moved, so the latest stage that had it is asked for its place.
    for stage in reversed(stages) if settings.dedup else ():
        for entry, own in stage.sources():
            if entry.fingerprint not in known:
                known[entry.fingerprint] = stage.reopened(entry, "--dedup looks for its copies")
                dropped.append(known[entry.fingerprint]._replace(label=own.label))
                entries.append(own)
    for stage in (stage for stage in stages if not stage.mix.numbered):
        # The documents of one label are sampled together.
        labels = {own.label for entry, own in stage.sources() if entry.fingerprint in known}
        for entry in (entry for entry, own in stage.sources() if own.label in labels):
            source = known.get(entry.fingerprint)
            replayed[entry.fingerprint] = source or stage.reopened(
                entry, "only it tells what was used"
            )
    return History(stages, dropped, entries, replayed)


def refuse_untraceable(
    stages: Sequence[Stage], sources: Sequence[Source], output: str, *, dedup: bool
) -> None:
    """Refuse a source that would pass for new, though an earlier stage had its documents."""
    if without_secrets(output).rstrip("/") in (stage.reference.path for stage in stages):
        raise UsageError(f"{without_secrets(output)} is an earlier stage. Choose another OUTPUT.")
    entries = [pair for stage in stages for pair in stage.sources()]
    known, paths = {e.fingerprint for e, _ in entries}, {e.path for e, _ in entries}
    checksums = {checksum for _, own in entries for checksum in own.checksums.values()}
    checksums |= {f.checksum for s in stages for split in s.splits for f in split.manifest.files}
    seen: dict[str | None, Source] = {}
    for source in sources:
        shards = (file.shard.entry for file in source.files if file.shard.entry.tokens)
        overlaps = source.entry.path in paths or any(each.checksum in checksums for each in shards)
        if overlaps and source.entry.fingerprint not in known:
            raise InputError(
                f"{source.name} has the place or some files of what an earlier stage had, but is "
                "not the same, so --after cannot tell what of it was used. Name the source as it "
                "was, and give new text as a source of its own."
            )
        if (first := seen.setdefault(source.entry.fingerprint, source)) is not source and not dedup:
            raise UsageError(f"{source.name} is a copy of {first.name}. Leave out one of them.")
    new = [Texts(s.name, s.made_from) for s in sources if s.entry.fingerprint not in known]
    for stage in stages if new else ():
        names = (entry.name for entry in stage.manifest.inputs)
        refuse_used_text(new, list(map(Texts, names, texts_behind(stage.manifest))), dedup=dedup)


def recall(
    runner: Runner, history: History, mix: MixRecord, stretches: Sequence[Stretch]
) -> list[Marks]:
    """Return for each stretch how often the earlier stages used each document, or HELD_OUT."""
    numbered = zip(mix.numbered, mix.starts(), strict=True)
    order = RecallOrder(
        name="recall",
        size=1,
        history=history,
        starts={source.fingerprint: start for source, start in reversed(list(numbered))},
        documents=mix.documents,
        ranges=[(stretch.start, stretch.records) for stretch in stretches],
        buckets=len(stretches),
    )
    buckets = buckets_in(runner, runner.run("recall", [order]))
    return [Marks(bucket, order.digest) for bucket in buckets]


@dataclass(frozen=True, kw_only=True)
class RecallOrder(BucketOrder):
    """Counts the earlier stages' uses, and writes a bucket of marks for each stretch."""

    history: History
    # The number of each source's first document, by its fingerprint.
    starts: Mapping[str | None, int]
    documents: int
    # Of each stretch: the number of its first document, and how many it has.
    ranges: Sequence[tuple[int, int]]

    def identity(self) -> object:
        stages = [stage.reference.fingerprint for stage in self.history.stages]
        return [stages, list(self.starts.items()), self.ranges]

    def assigned(self, run: UnitRun) -> Iterator[Assigned]:
        uses, stages = np.zeros(self.documents, np.uint8), self.history.stages
        for done, stage in enumerate(stages):
            taken = self._recorded(stage) if stage.mix.numbered else self._replayed(stage)
            for numbers, is_held_out in taken:
                distinct, counts = np.unique(numbers[numbers >= 0], return_counts=True)
                before = uses[distinct]
                added = np.minimum(before + counts, _MOST_USES)
                uses[distinct] = HELD_OUT if is_held_out else np.maximum(added, before)
                run.advance(done / len(stages))
        for number, (start, count) in enumerate(self.ranges):
            yield marks_for(number, uses[start : start + count])

    def _recorded(self, stage: Stage) -> Iterator[tuple[Array, bool]]:
        """Yield this mix's numbers of the documents that a stage took, and if it held them out."""
        old = np.array(stage.mix.starts())
        new = np.array([self.starts.get(s.fingerprint, _ELSEWHERE) for s in stage.mix.numbered])
        for position, split in enumerate(stage.splits):
            for numbers in documents_in(split):
                # Damage is reported once the file has been read.
                own = numbers[(numbers >= 0) & (numbers < stage.mix.documents)]
                yield own + (new - old)[old.searchsorted(own, "right") - 1], position > 0

    def _replayed(self, stage: Stage) -> Iterator[tuple[Array, bool]]:
        """Do the same for a mix of release 0.1.0, which has no origins, by planning it again."""
        mix, inputs = stage.mix, stage.manifest.inputs
        sources = [
            self.history.replayed.get(e.fingerprint) or Source(e, [], None, "") for e in inputs
        ]
        starts = [self.starts.get(entry.fingerprint, _ELSEWHERE) for entry in inputs]
        quotas = quotas_of(mix.settings, {s.label: {0: s.available_tokens} for s in mix.plan})
        groups: dict[int, list[Candidates]] = {}
        for stretch in stretches_of(sources, mix, starts):
            groups.setdefault(stretch.source, []).append(Candidates.of(stretch, mix))
        for source, group in groups.items():
            surveyed = [(each, each.survey(lambda _: None)) for each in group]
            for planned in plan_source(surveyed, quotas[mix.labels[source]], takes_parts=False):
                stretch = planned.selection.candidates.stretch
                for block, _, _, epochs in planned.selection.blocks(with_ids=False):
                    numbers = block.numbers - stretch.first + stretch.start
                    copies = epochs[block.parts.number == 0]
                    yield numbers.repeat(copies * (block.splits == 0)), False
                    yield numbers[block.splits > 0], True
