"""Writes conversations made of a corpus's lines: one for a question, and three for an answer.

usage: chat_corpus.py CORPUS MEGABYTES TURNS OUTPUT [tools]

With 0 turns, each has from 2 to 8. With `tools`, each lists a tool, and calls it once.
"""

import json
import random
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

_QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOL = {"type": "function", "function": {"name": "search", "parameters": _QUERY}}


def use_of_tool(lines: Iterator[str]) -> list[dict[str, Any]]:
    call = {"type": "function", "function": {"name": "search", "arguments": {"query": next(lines)}}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": next(lines)},
    ]


def endless_lines(path: Path) -> Iterator[str]:
    while True:
        with path.open(encoding="utf-8") as file:
            yield from filter(str.strip, file)


if __name__ == "__main__":
    corpus, megabytes, turns, output, *with_tools = sys.argv[1:]
    lines, generator = endless_lines(Path(corpus)), random.Random(0)
    with Path(output).open("wb") as file:
        while file.tell() < int(megabytes) * 10**6:
            messages = [
                {"role": role, "content": "".join(islice(lines, count)).strip()}
                for _ in range(int(turns) // 2 or generator.randint(1, 4))
                for role, count in (("user", 1), ("assistant", 3))
            ]
            record: dict[str, Any] = {"messages": messages}
            if with_tools:
                record = {"messages": [messages[0], *use_of_tool(lines), *messages[1:]]}
                record["tools"] = [TOOL]
            file.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode())
