"""Spares a team's leader the copying and the writing of its parts, which limit the team's size.

A worker puts a part's bytes into a slot of shared memory. The leader adds them to the checksum,
which tells their place in the file. That place goes out with the same worker's next chunk, and it
writes the bytes there. Each worker has slots of its own, so that it maps few pages.
"""

import mmap
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tokenize_corpus.inputs.plan import Chunk
from tokenize_corpus.rows import Rows
from tokenize_corpus.run.pipeline.tally import Failure, Part
from tokenize_corpus.storage.files import Gap, SharedBytes

# A part that is larger than a slot, or finds none free, goes through the worker's channel.
_SLOTS_PER_WORKER = 12
_SLOT_CHUNKS = 4
_LARGEST_SLOT = 32 << 20


class _Task(NamedTuple):
    chunk: Chunk
    # Where a free slot starts, if there is one.
    slot: int | None
    # The slot, the size and the gap of each earlier part that is to be written.
    writes: list[tuple[int, int, Gap]]


class _Answer(NamedTuple):
    outcome: Part | Failure
    # The number of the part's bytes that are in the slot.
    size: int
    has_written: bool


class Handover:
    """The shared memory of one team. Make it before the workers are forked."""

    def __init__(self, workers: int, chunk_size: int) -> None:
        self._slot_size = min(chunk_size * _SLOT_CHUNKS, _LARGEST_SLOT)
        self._memory = memoryview(b"")
        with suppress(OSError):  # The address space may be limited, and slots are not needed.
            self._memory = memoryview(mmap.mmap(-1, workers * _SLOTS_PER_WORKER * self._slot_size))
        # By worker. The slot that was freed last is used first, so few of them ever take memory.
        slots = range(0, len(self._memory), self._slot_size)
        self._free = [list(slots[worker::workers]) for worker in range(workers)]
        self._unwritten: list[dict[int, SharedBytes]] = [{} for _ in range(workers)]
        self._sent: deque[tuple[int, int | None, dict[int, SharedBytes]]] = deque()

    def task(self, worker: int, chunk: Chunk) -> _Task:
        slot = self._free[worker].pop() if self._free[worker] else None
        writes, self._unwritten[worker] = self._unwritten[worker], {}
        self._sent.append((worker, slot, writes))
        return _Task(chunk, slot, [(at, len(d), d.gap) for at, d in writes.items() if d.gap])

    def do(self, work: Callable[[Chunk], Part | Failure], task: _Task) -> _Answer:
        """Write the earlier parts, and make the next. Only this method runs in a worker."""
        has_written = all(gap.fill(self._memory[at : at + size]) for at, size, gap in task.writes)
        outcome, slot = work(task.chunk), task.slot
        if isinstance(outcome, Failure) or slot is None:
            return _Answer(outcome, 0, has_written)
        data = rendered.id_bytes() if isinstance(rendered := outcome.rendered, Rows) else rendered
        if len(data) > self._slot_size:
            return _Answer(outcome, 0, has_written)
        self._memory[slot : slot + len(data)] = data
        return _Answer(_with_bytes(outcome, b""), len(data), has_written)

    def outcomes(self, answers: Iterable[_Answer]) -> Iterator[Part | Failure]:
        """Yield the parts. One with no gap loses its bytes when the next is asked for."""
        for outcome, size, has_written in answers:
            worker, slot, writes = self._sent.popleft()
            # After a failure they stay with their file, which tries itself and reports the cause.
            for written, data in writes.items() if has_written else ():
                data.gap = None
                self._free[worker].append(written)
            if slot is None:
                yield outcome
                continue
            data = SharedBytes(self._memory[slot : slot + size])
            yield _with_bytes(outcome, data) if size and isinstance(outcome, Part) else outcome
            if data.gap:
                self._unwritten[worker][slot] = data
            else:
                self._free[worker].append(slot)


def _with_bytes(part: Part, data: Any) -> Part:
    is_rows = isinstance(part.rendered, Rows)
    return part._replace(rendered=part.rendered.with_id_bytes(data) if is_rows else data)
