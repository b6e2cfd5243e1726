"""Divides a plan into units: ranges of the input that give whole files, each by itself."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input, total_size


@dataclass(frozen=True)
class Unit:
    """A unit gives one shard, none if no record starts in it, or several if it unpacks to more."""

    number: int
    # Its plan has only the inputs that it touches. This is the first one's place among all.
    first_input: int
    plan: Plan
    # The stored bytes that it covers. They are not known if an input is a stream.
    size: int | None


def units_of(plan: Plan, joined: int = 1) -> list[Unit]:
    """Return a unit for each window, or each input, with the first `joined` of them as one.

    A plan with one output file, or with a stream among its inputs, is a single unit.
    """
    total = total_size(plan.inputs)
    if total is None or not (plan.shard_size or plan.per_input):
        return [Unit(0, 0, plan, total)]
    starts = list(itertools.accumulate(map(_size, plan.inputs), initial=0))
    stretches = (
        (window, index, size)
        for index, source in enumerate(plan.inputs)
        for window, size in _stretches(source, index, starts[index], plan)
    )
    groups = [list(group) for _, group in itertools.groupby(stretches, lambda each: each[0])]
    groups[:joined] = [list(itertools.chain(*groups[:joined]))]
    units: list[Unit] = []
    for group in groups:
        windows, indexes, sizes = zip(*group, strict=True)
        part = replace(
            plan,
            inputs=plan.inputs[indexes[0] : indexes[-1] + 1],
            origin=starts[indexes[0]],
            windows=range(windows[0], windows[-1] + 1) if plan.shard_size else None,
        )
        units.append(Unit(len(units), indexes[0], part, sum(sizes)))
    return units


def _stretches(source: Input, index: int, start: int, plan: Plan) -> Iterator[tuple[int, int]]:
    """Yield each window in which a record of `source` may start, with its bytes in that window."""
    end, width = start + _size(source), plan.shard_size
    if not width or start == end or not source.format.is_divisible(source, plan.options):
        yield start // width if width else index, end - start
        return
    for window in range(start // width, (end - 1) // width + 1):
        yield window, min(end, (window + 1) * width) - max(start, window * width)


def _size(source: Input) -> int:
    assert source.file
    return source.file.size
