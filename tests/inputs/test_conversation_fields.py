"""Every reader hands over a conversation's fields as one JSON object."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather
from support import BOM

from tokenize_corpus import InputError, UsageError
from tokenize_corpus.commands.input_arguments import inputs_named, read_options
from tokenize_corpus.inputs.first_look import first_records
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.inputs import InputOptions

CALL = {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"n": 0}}]}
ROWS = [{"messages": [{"role": "user", "content": "ü"}, CALL], "tools": "[]"}, {"messages": []}]


def objects_in(named, fields=("messages", "tools", "prompt")):
    inputs = inputs_named(options := InputOptions(), named).inputs
    plan = Plan(inputs, read_options(options, inputs, (), fields), 1 << 20)
    return [json.loads(text) for start in first_records(plan) for text in start.texts]


@pytest.fixture
def files(work):
    Path("a.jsonl").write_bytes(BOM + "\r\n\r\n".join(map(json.dumps, ROWS)).encode())
    Path("a.json").write_text(json.dumps(ROWS, indent=1))
    pq.write_table(pa.Table.from_pylist(ROWS), "a.parquet")
    feather.write_feather(pa.Table.from_pylist(ROWS), "a.arrow")
    return ["a.jsonl", "a.json", "a.parquet", "a.arrow"]


def test_each_format_gives_the_same_objects(files):
    assert objects_in([*files, iter(ROWS)]) == ROWS * 5


def test_a_map_is_an_object(work):
    tools = pa.array([[("a", 0), ("b", None)]], pa.map_(pa.string(), pa.int8()))
    pq.write_table(pa.table({"tools": tools}), "a.parquet")
    assert objects_in("a.parquet") == [{"tools": {"a": 0, "b": None}}]


def test_the_messages_lead_to_the_option_and_away_from_it(files, records_in):
    for name in files:
        for field in ("text", "messages"):
            with pytest.raises(InputError, match="pass --chat"):
                records_in(name, text_field=field, workers=1)
    Path("a.txt").write_text("a")
    with pytest.raises(UsageError, match="--chat needs"):
        objects_in("a.txt")
