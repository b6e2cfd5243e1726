"""Divides a plan into parts that need nothing from one another: a window, or an input, each."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokenize_corpus.sources.plan import Plan
from tokenize_corpus.sources.readers.base import Input


@dataclass(frozen=True)
class Unit:
    """It gives one shard; none if no record starts in it, and several if it unpacks to more."""

    number: int
    # Its plan has only the inputs that it touches. This is the first one's place among all.
    first_input: int
    plan: Plan
    # Of the inputs' own bytes.
    size: int


def units_of(plan: Plan) -> list[Unit]:
    if not plan.shard_size:
        return [
            Unit(number, number, replace(plan, inputs=[source]), _size(source))
            for number, source in enumerate(plan.inputs)
        ]
    starts = list(itertools.accumulate(map(_size, plan.inputs), initial=0))
    shares = (
        (window, index, size)
        for index, source in enumerate(plan.inputs)
        for window, size in _shares(source, starts[index], plan, plan.shard_size)
    )
    units: list[Unit] = []
    for window, group in itertools.groupby(shares, lambda share: share[0]):
        _, indexes, sizes = zip(*group, strict=True)
        first, inputs = indexes[0], plan.inputs[indexes[0] : indexes[-1] + 1]
        own = replace(plan, inputs=inputs, origin=starts[first], only_window=window)
        units.append(Unit(len(units), first, own, sum(sizes)))
    return units


def _shares(source: Input, start: int, plan: Plan, width: int) -> Iterator[tuple[int, int]]:
    """The windows in which its records may start, and how many of its bytes each one has."""
    end = start + _size(source)
    if start == end or not source.format.is_divisible(source, plan.options):
        yield start // width, end - start
        return
    for window in range(start // width, (end - 1) // width + 1):
        yield window, min(end, (window + 1) * width) - max(start, window * width)


def _size(source: Input) -> int:
    assert source.file
    return source.file.size
