"""Calls apply_chat_template, with masks, on each conversation. Or checks an output against it.

usage: chat_baseline.py time|OUTPUT MODEL CONVERSATIONS [TEMPLATE]
"""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

# An output is checked on one conversation in this many.
STEP = 20

if __name__ == "__main__":
    output, model, corpus, *template = sys.argv[1:]
    tokenizer = AutoTokenizer.from_pretrained(model)
    source = Path(template[0]).read_text() if template else None

    def encoded(line: bytes) -> Any:
        record = json.loads(line)
        return tokenizer.apply_chat_template(
            record["messages"],
            record.get("tools"),
            chat_template=source,
            return_assistant_tokens_mask=True,
        )

    with Path(corpus).open("rb") as lines:
        if output == "time":
            for line in lines:
                encoded(line)
        else:
            import pyarrow.parquet as pq

            table = pq.read_table(output)
            rows = table.take(list(range(0, len(table), STEP))).to_pylist()
            for row, line in zip(rows, islice(lines, 0, None, STEP), strict=True):
                found, right = [int(label != -100) for label in row["labels"]], encoded(line)
                if (row["input_ids"], found) != (right["input_ids"], right["assistant_masks"]):
                    sys.exit(f"the output differs from transformers on: {line[:200]!r}")
