"""The options that shape a mix, other than those which `encode` has too."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from numbers import Real
from typing import ClassVar, Literal

from tokenize_corpus.options.base import (
    Option,
    Options,
    Plain,
    Switch,
    derived,
    option,
    setting,
    switch,
)
from tokenize_corpus.options.checks import OneOf, real_number, token_count, whole_number
from tokenize_corpus.util.errors import UsageError

Overflow = Literal["split", "truncate", "drop"]
Dedup = Literal["exact", "near"]
TrainOnAll = Literal["all"]
PackMode = Literal["concat", "best-fit"]
# A mapping, or what the command line gives: NAME=NUMBER, once or several times.
Pairs = Mapping[str, float] | str | Iterable[str]

TRAIN = "train"
# From the loosest to the strictest.
DEDUP_LEVELS = (None, "exact", "near")
DEFAULT_SIMILARITY = 0.8
CURATION = "Copies, benchmarks and stages"

_SPLIT_NAME = re.compile(r"\w[\w-]{0,63}", re.ASCII)


def _pairs(flag: str, given: Pairs, form: str) -> list[tuple[str, float]]:
    if isinstance(given, Mapping):
        texts = [f"{name}={value}" for name, value in given.items()]
    else:
        texts = [str(given)] if isinstance(given, str | Real) else list(map(str, given))
    pairs = []
    for text in texts:
        (name, _, value), amount = text.rpartition("="), math.nan
        with suppress(ValueError):
            amount = float(value)
        if not name or not 0 <= amount < math.inf:
            raise UsageError(f"{flag} {text}: give {form}. The number cannot be negative.")
        pairs.append((name, amount))
    return pairs


def _weights(flag: str, given: Pairs) -> dict[str, float] | None:
    weights: dict[str, float] = {}
    for name, weight in _pairs(flag, given, "LABEL=W, as in web=0.8"):
        if name in weights:
            raise UsageError(f"{flag} {name} is given twice. Leave out one.")
        weights[name] = weight
    if weights and not any(weights.values()):
        raise UsageError(f"every {flag} is 0. Give at least one source more.")
    return weights or None


def _splits(flag: str, given: Pairs) -> tuple[tuple[str, float], ...]:
    splits = _pairs(flag, given, "NAME=FRACTION, as in valid=0.001")
    # Some file systems do not tell letter case apart.
    taken = {TRAIN}
    for name, fraction in splits:
        if not _SPLIT_NAME.fullmatch(name):
            raise UsageError(
                f"{flag} {name}: the name becomes a folder's. Use letters, digits, _ and -."
            )
        if name.lower() in taken:
            raise UsageError(f"{flag} {name}: the mix has a split of that name. Choose another.")
        if not fraction:
            raise UsageError(f"{flag} {name}: the split would be empty. Give a fraction above 0.")
        taken.add(name.lower())
    if sum(Fraction(str(fraction)) for _, fraction in splits) >= 1:
        raise UsageError(
            f"{flag} would leave the training split empty. Give fractions that add up to less "
            "than 1, as in valid=0.001."
        )
    return tuple(splits)


class MixSettings(Options):
    heading: ClassVar[str] = "Documents"

    seed: Plain[int] = setting(
        whole_number(0),
        "S",
        "The seed of the order, and of the documents drawn for a partial epoch.",
        default=0,
    )
    no_shuffle: Switch = switch("Keep the order given, to merge or convert.")
    shuffle: Switch = derived(default=True, recorded=True)
    weights: Option[Pairs, dict[str, float] | None] = option(
        _weights,
        "LABEL=W",
        "This source's share of the tokens, relative to the other weights. Give one for each.",
        default=(),
        alias="weight",
        repeatable=True,
        recorded=True,
        heading="Amounts",
    )
    alpha: Plain[float | None] = setting(
        real_number(0, 10), "A", "Weight each source by its size to the power A.", heading="Amounts"
    )
    max_tokens: Option[int | str | None, int | None] = setting(
        token_count,
        "N",
        "The budget of the training split. By default the most that the weights and the epochs "
        "allow; without weights, every document once.",
        heading="Amounts",
    )
    max_epochs: Plain[int] = setting(
        whole_number(1),
        "E",
        "How often a document may be used, over all stages.",
        default=1,
        heading="Amounts",
    )
    # The order of the held-out splits matters.
    splits: Option[Pairs, tuple[tuple[str, float], ...]] = option(
        _splits,
        "NAME=FRACTION",
        "Hold out this part of the documents, as OUTPUT/NAME beside OUTPUT/train.",
        default=(),
        alias="split",
        repeatable=True,
        recorded=True,
        heading="Amounts",
    )
    bos: Switch = switch(
        "Start every document with one BOS. It then has no EOS, unless --eos is given too.",
        recorded=True,
    )
    eos: Switch = switch(
        "End every document with one EOS. It then has no BOS, unless --bos is given too.",
        recorded=True,
    )
    no_eos: Switch = switch(
        "Give the documents no EOS, and no BOS unless --bos is given.", recorded=True
    )
    min_length: Option[int | str | None, int | None] = setting(
        whole_number(0), "N", "Drop documents with fewer tokens, BOS and EOS included."
    )
    max_length: Option[int | str | None, int | None] = setting(
        whole_number(1), "N", "Apply --overflow to documents with more tokens."
    )
    # This becomes None if nothing limits the length.
    overflow: Plain[Overflow | None] = setting(
        OneOf(Overflow),
        help="What becomes of a long document. Each part gets the BOS and EOS again. "
        "A conversation is never split.",
        default="split",
    )
    train_on: Plain[TrainOnAll | None] = setting(
        OneOf(TrainOnAll),
        help="Drop the conversations' masks, so that all their tokens are trained.",
    )
    dedup: Plain[Dedup | None] = setting(
        OneOf(Dedup),
        help="Remove each document that has the ids of an earlier one, in any source. near also "
        "removes one that is similar to an earlier one that stays.",
        heading=CURATION,
    )
    # This has a value only with --dedup near.
    similarity: Plain[float | None] = setting(
        real_number(0.5, 1),
        "S",
        "For --dedup near: the Jaccard similarity of two documents' 8-token n-grams from which one "
        f"of them goes. By default {DEFAULT_SIMILARITY}.",
        heading=CURATION,
    )
    # These stand for the content of --exclude and of --after, which may move.
    exclude_checksums: Plain[tuple[str, ...]] = derived(default=(), recorded=True)
    after_checksum: Plain[str | None] = derived(default=None, recorded=True)
    # This becomes None without --pack.
    pack_mode: Plain[PackMode | None] = setting(
        OneOf(PackMode),
        help="How rows are filled. best-fit cuts no document that fits a row, and pads the rows. "
        "Conversations are always packed that way.",
        default="concat",
        heading="Output",
    )
    # This becomes None for an output that is one file.
    shard_tokens: Option[int | str, int | None] = setting(
        token_count,
        "N",
        "About how many tokens go into one shard.",
        default="250M",
        heading="Output",
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        shortest, longest = self.min_length or 0, self.max_length
        if self.weights and self.alpha is not None:
            raise UsageError("--weight and --alpha both set the shares. Leave out one of them.")
        if self.eos and self.no_eos:
            raise UsageError("--no-eos does not go with --eos. Leave out one.")
        if longest and shortest > longest:
            raise UsageError(
                f"--min-length {shortest:,} is above --max-length {longest:,}. Change one of them."
            )

    @property
    def sets_frame(self) -> bool:
        """Whether the documents get another BOS and EOS than they have in their sources."""
        return self.bos or self.eos or self.no_eos

    @property
    def removes_documents(self) -> bool:
        return bool(self.dedup or self.exclude_checksums)

    def entries_for(self, documents: int) -> tuple[int, int]:
        """Return the most entries that --dedup writes to scratch files, and their bytes."""
        entries, size = {"near": (9, 1096), "exact": (1, 8), None: (0, 0)}[self.dedup]
        return documents * entries, documents * size

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None or self.alpha is not None

    @property
    def split_names(self) -> list[str]:
        """A split's number is its position in this list."""
        return [TRAIN, *(name for name, _ in self.splits)]
