"""`--dedup` and `--exclude`: the stages that decide which documents a mix leaves out.

*Sign* gives each document entries whose keys its copies share. *Match* pairs the documents with a
common key. *Decide* goes through the pairs, and removes a document only if its partner stays. Of
two partners, the one with the lower rank stays. kernel/signatures/ does the arithmetic.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.buckets import (
    Assigned,
    Bucket,
    BucketOrder,
    bucket_count,
    bucket_numbers,
    buckets_in,
    keyed_rows,
    marks_for,
    memory_of,
)
from tokenize_corpus.commands.mix.origins import Numbering
from tokenize_corpus.commands.mix.sources.boundaries import content_bounds
from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import Stretch, whole_stretch
from tokenize_corpus.commands.mix.survey import HELD_OUT, Marks
from tokenize_corpus.kernel import _signatures
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.run.orders import UnitRun, digest_of
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.storage.files import writing
from tokenize_corpus.storage.mix_record import REASONS, Match, MixRecord, Numbered
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.util.errors import UsageError

# Each worker's machine holds the benchmarks' n-grams, at about 20 bytes for each token.
MOST_BENCHMARK_TOKENS = 100_000_000
_MATCHES_SHOWN = 5
_BUCKETS_PER_UNIT = 4
# Documents rank by what earlier stages did with them: held out, trained on, or neither.
_TIERS = 3


class Removal(NamedTuple):
    # For each stretch: the reason why each of its documents goes, or 0.
    marks: list[Marks]
    # A row for each document that goes. Its id is the reason, and its key what it matched.
    removed: Bucket
    most_matched: list[Match]


def describe_benchmarks(benchmarks: Sequence[Source]) -> list[Numbered]:
    """Count the items that are too short to look for. Refuse what cannot be looked for at all."""
    described, tokens = [], 0
    for benchmark in benchmarks:
        if not benchmark.manifest:
            raise UsageError(f"--exclude {benchmark.name}: name an output of tokenize-corpus.")
        if benchmark.train_on:
            raise UsageError(
                f"--exclude {benchmark.name}: the template's own tokens would match every "
                "conversation. Tokenize its items as plain text, without --chat."
            )
        if (tokens := tokens + benchmark.manifest.tokens) > MOST_BENCHMARK_TOKENS:
            raise UsageError(
                f"--exclude can hold {MOST_BENCHMARK_TOKENS:,} tokens, and with {benchmark.name} "
                f"it has {tokens:,}. Name only the test sets."
            )
        stretch = whole_stretch(benchmark)
        shortest = _signatures.SHORTEST_ITEM + sum(token is not None for token in stretch.frame)
        skipped = sum(int((lengths < shortest).sum()) for lengths in stretch.lengths())
        if skipped == benchmark.records:
            raise UsageError(
                f"--exclude {benchmark.name}: no item has {_signatures.SHORTEST_ITEM} tokens or "
                "more, so none could be found. Tokenize it with a whole item in each record."
            )
        described.append(benchmark.numbered(skipped))
    return described


def load_benchmarks(benchmarks: Sequence[Source]) -> _signatures.Benchmarks | None:
    """Build the table that `SignOrder` finds in its run's `tools`."""
    batches, bounds, tokens = [], [], 0
    for stretch in map(whole_stretch, benchmarks):
        for rows in stretch.blocks():
            batches.append(rows.ids)
            bounds.append(np.array(content_bounds(rows, stretch.frame)) + tokens)
            tokens += rows.tokens
    if not batches:
        return None
    starts, stops = np.concatenate(bounds, axis=1)
    return _signatures.Benchmarks(np.concatenate(batches), starts, stops)


def remove_documents(
    runner: Runner, mix: MixRecord, stretches: Sequence[Stretch], uses: Sequence[Marks], mixed: int
) -> Removal:
    """Run the three stages. `uses` is empty, or has the earlier stages' marks for each stretch.

    Stretches after the first `mixed` are of sources that only earlier stages had.
    """
    settings, documents = mix.settings, mix.documents
    entry_buckets = bucket_count(memory_of(*settings.entries_for(documents)))
    signs = [
        SignOrder(
            name=f"sign-{number}",
            size=stretch.size,
            stretch=stretch,
            uses=uses[number] if uses else None,
            is_mixed=number < mixed,
            documents=documents,
            finds_copies=bool(settings.dedup),
            similarity=settings.similarity,
            benchmark_checksums=settings.exclude_checksums,
            buckets=entry_buckets,
        )
        for number, stretch in enumerate(stretches)
    ]
    entries = buckets_in(runner, runner.run("sign", signs))
    signed = digest_of([order.digest for order in signs])
    ranks = documents * (_TIERS if uses else 1)
    key_step = (2**64 - 1) // max(ranks, 1)
    matches = [
        MatchOrder(
            name=f"match-{first}",
            size=1,
            signed=signed,
            entries=entries[first : first + _BUCKETS_PER_UNIT],
            similarity=settings.similarity or 1,
            key_step=key_step,
            buckets=bucket_count(memory_of(ranks, 0)),
        )
        for first in range(0, len(entries), _BUCKETS_PER_UNIT)
    ]
    decision = DecideOrder(
        name="decide",
        size=1,
        signed=signed,
        pairs=buckets_in(runner, runner.run("match", matches)),
        key_step=key_step,
        documents=documents,
        ranges=[(max(stretch.start, 0), stretch.records) for stretch in stretches[:mixed]],
        buckets=mixed + 1,
    )
    (receipt,) = runner.run("decide", [decision])
    *reasons, removed = buckets_in(runner, [receipt])
    numberings = Numbering(mix.numbered), Numbering(mix.benchmarks)
    most_matched = [
        Match(**vars(numberings[is_item][number]), is_benchmark=is_item, removed=count)
        for count, is_item, number in receipt.findings["most_matched"]
    ]
    return Removal([Marks(bucket, signed) for bucket in reasons], removed, most_matched)


def write_removed(path: Path, removal: Removal, mix: MixRecord, mixed: Sequence[Stretch]) -> None:
    """Write the JSON Lines of `--removed`, for the documents of the `mixed` stretches."""
    documents, items = Numbering(mix.numbered), Numbering(mix.benchmarks)
    bounds = np.sort([n for each in mixed for n in (each.start, each.start + each.records)])
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="ascii") as file:
            for rows in removal.removed.slices():
                numbers, partners = (rows.columns[n].astype(np.int64) for n in ("document", "key"))
                is_mixed = bounds.searchsorted(numbers, "right") % 2 == 1
                table = np.column_stack((numbers, partners, rows.ids))[is_mixed]
                for number, partner, code in table.tolist():
                    matched = (items if REASONS[code] == "benchmark" else documents)[partner]
                    why = {"reason": REASONS[code], "matched": vars(matched)}
                    file.write(json.dumps(vars(documents[number]) | why) + "\n")


@dataclass(frozen=True, kw_only=True)
class SignOrder(BucketOrder):
    """Writes the entries of a stretch's documents to buckets. Their `document` is the rank."""

    stretch: Stretch
    uses: Marks | None
    # If it is not, only the documents that earlier stages took can displace others.
    is_mixed: bool
    # Of all sources.
    documents: int
    finds_copies: bool
    similarity: float | None
    benchmark_checksums: Sequence[str]

    def identity(self) -> object:
        asked = self.finds_copies, self.similarity, self.benchmark_checksums
        ranking = self.uses and self.uses.digest, self.is_mixed, self.documents
        return [self.stretch.identity, asked, ranking, self.buckets]

    def assigned(self, run: UnitRun) -> Iterator[Assigned]:
        taken_ranks = self.documents * (_TIERS - 1) if self.uses else 0
        signer = _signatures.Signer(self.finds_copies, self.similarity, run.tools, taken_ranks)
        stretch, uses, done = self.stretch, self.uses.values() if self.uses else None, 0
        for rows in stretch.blocks():
            places = np.arange(done, done := done + len(rows))
            (starts, stops), ranks = content_bounds(rows, stretch.frame), stretch.start + places
            if uses is not None:
                ranks += self.documents * ((uses[places] != HELD_OUT) * 1 + (uses[places] == 0))
                is_signed = (uses[places] > 0) | self.is_mixed
                starts, stops, ranks = starts[is_signed], stops[is_signed], ranks[is_signed]
            keys, ranks, lengths, words = signer.sign(rows.ids, starts, stops, ranks)
            yield keyed_rows(words, lengths, keys, ranks), bucket_numbers(keys, self.buckets)
            run.advance(done / stretch.records)


@dataclass(frozen=True, kw_only=True)
class MatchOrder(BucketOrder):
    """Writes the pairs in some buckets of entries. A pair's key rises with the later one's rank."""

    # It stands for the entries of all documents.
    signed: str
    entries: Sequence[Bucket]
    similarity: float
    key_step: int

    def identity(self) -> object:
        return [self.signed, [bucket.number for bucket in self.entries], self.buckets]

    def assigned(self, run: UnitRun) -> Iterator[Assigned]:
        for done, bucket in enumerate(self.entries, 1):
            for rows in bucket.rows():
                entries = rows.columns["key"], rows.columns["document"], rows.lengths, rows.ids
                ranks, partners, reasons = _signatures.match(*entries, self.similarity)
                keys = ranks * np.uint64(self.key_step)
                yield _verdicts(reasons, keys, partners), bucket_numbers(keys, self.buckets)
            run.advance(done / len(self.entries))


@dataclass(frozen=True, kw_only=True)
class DecideOrder(BucketOrder):
    """Writes a bucket of marks for each stretch, and a last one that lists what is removed."""

    signed: str
    pairs: Sequence[Bucket]
    key_step: int
    documents: int
    # Of each stretch: the number of its first document, and how many it has.
    ranges: Sequence[tuple[int, int]]

    def identity(self) -> object:
        return [self.signed, self.ranges]

    def do(self, run: UnitRun) -> Receipt:
        run.tools = decider = _signatures.Decider(self.documents)
        receipt = super().do(run)
        receipt.findings["most_matched"] = decider.most_matched(_MATCHES_SHOWN)
        return receipt

    def assigned(self, run: UnitRun) -> Iterator[Assigned]:
        decider: _signatures.Decider = run.tools
        for done, bucket in enumerate(self.pairs, 1):
            for rows in bucket.rows():
                ranks = rows.columns["key"] // np.uint64(self.key_step)
                removed, partners, reasons = decider.decide(
                    ranks, rows.columns["document"], rows.ids
                )
                yield _verdicts(reasons, partners, removed), np.full(len(removed), len(self.ranges))
            run.advance(done / len(self.pairs))
        for number, (start, count) in enumerate(self.ranges):
            yield marks_for(number, decider.reasons(start, count))


def _verdicts(reasons: Array, keys: Array, documents: Array) -> Rows:
    return keyed_rows(reasons, np.ones(len(reasons), np.int64), keys, documents)
