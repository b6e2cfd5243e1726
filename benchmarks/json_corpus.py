"""The benchmark's corpus as JSON Lines: one record a line, with fields beside the text."""

import json
import sys
from pathlib import Path

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ARCHIVES = 8


def write_json_lines(corpus: Path, scratch: Path) -> dict[str, Path]:
    """Gives each form's name and path."""
    plain, folder = scratch / "corpus.jsonl", scratch / "archives"
    with corpus.open(encoding="utf-8-sig", newline="\n") as lines, plain.open("wb") as target:
        for number, line in enumerate(lines):
            text = line[:-1].removesuffix("\r") if line.endswith("\n") else line
            record = {"id": number, "text": text, "meta": {"source": corpus.name}}
            target.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
    folder.mkdir()
    share = plain.stat().st_size // ARCHIVES + 1
    with plain.open("rb") as source:
        for number in range(ARCHIVES):
            data = source.read(share) + source.readline()
            (folder / f"{number}.jsonl.zst").write_bytes(zstd.compress(data))
    return {"JSON Lines": plain, f"{ARCHIVES} zstd files of JSON Lines": folder}
