"""Writes the Python files under a folder as JSON Lines, a file a record, and none of them twice.

usage: code_corpus.py FOLDER OUTPUT
"""

import json
import sys
from pathlib import Path

# A larger file is generated or minified.
LARGEST_FILE = 1 << 18

if __name__ == "__main__":
    folder, target = map(Path, sys.argv[1:])
    seen = {hash("")}
    with target.open("w", encoding="utf-8") as output:
        for path in sorted(folder.rglob("*.py")):
            if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                text = path.read_bytes().decode(errors="replace")
                if hash(text) not in seen:
                    seen.add(hash(text))
                    output.write(json.dumps({"text": text}, ensure_ascii=False) + "\n")
