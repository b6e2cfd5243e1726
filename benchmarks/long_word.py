"""One endless word takes a bounded multiple of its size in memory, and about linear time."""

from bench import Bench
from measuring import Finding, Run

BYTES_PER_BYTE_TARGET = 25
# A word this many times as long may take TIME_TARGET times the time.
_GROWTH, TIME_TARGET = 4, 5.0
_BLOCK = 10**5


def one_letter(bench: Bench, size: int) -> Finding:
    def run_on(length: int) -> Run:
        with (path := bench.scratch / "word.txt").open("wb") as file:
            file.writelines(b"a" * _BLOCK for _ in range(length // _BLOCK))
        return bench.tool("pieces", path)

    short, long = run_on(size // _GROWTH), run_on(size)
    per_byte, ratio = long.megabytes * 1e6 / size, long.cpu_seconds / short.cpu_seconds
    return Finding(
        f"{bench.name}, {size / 1e6:g} MB of one letter: {per_byte:.1f} bytes of memory a byte "
        f"(target {BYTES_PER_BYTE_TARGET}); {long.cpu_seconds:.1f} CPU seconds, or {ratio:.1f} "
        f"times those for a quarter of it (target {TIME_TARGET:g})",
        per_byte <= BYTES_PER_BYTE_TARGET and ratio <= TIME_TARGET,
        row={
            "tokenizer": f"`{bench.backend}` {bench.name}",
            "MB of one letter": f"{size / 1e6:g}",
            "bytes of memory a byte": f"{per_byte:.1f}",
            "CPU seconds": f"{long.cpu_seconds:.1f}",
            "times those for a quarter of it": f"{ratio:.1f}",
        },
    )
