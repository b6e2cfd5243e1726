"""A conversation gives the same row in every layout and file format, or is a bad record."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conversations import (
    CALLING,
    PLAIN,
    SYSTEM,
    TOOLS,
    assistant,
    call,
    encode,
    encoded,
    expected,
    record_of,
    result,
    rows_in,
    tagged,
    user,
)

from tokenize_corpus import InputError

TEXTS = [message["content"] for message in PLAIN]


def sharegpt(*pairs):
    return [{"from": speaker, "value": text} for speaker, text in pairs]


def test_every_layout(chat_model, oracle):
    called = json.dumps(call()["function"])
    chat = sharegpt(*zip(["human", "gpt"] * 2, TEXTS, strict=True))
    tool_use = sharegpt(("human", "Rain?"), ("function_call", called), ("observation", "dry"))
    old_style = assistant("", function_call=call()["function"], tool_calls=None)
    cases = [
        ({"messages": json.dumps(PLAIN), "tools": "", "images": []}, PLAIN),
        ({"messages": [m | {"name": None, "tool_calls": []} for m in PLAIN]}, PLAIN),
        ({"conversations": chat, "system": "Be brief.", "tools": "[]"}, [SYSTEM, *PLAIN]),
        ({"conversations": PLAIN}, PLAIN),
        (
            {
                "conversations": [*tool_use, *sharegpt(("gpt", "No."))],
                "tools": [TOOLS[0]["function"]],
            },
            CALLING,
        ),
        ({"messages": [CALLING[0], old_style], "tools": TOOLS}, CALLING[:2]),
        ({"messages": [CALLING[0], old_style], "functions": [TOOLS[0]["function"]]}, CALLING[:2]),
        (
            {"instruction": "Add.", "input": "1 2", "output": "3"},
            [user("Add.\n1 2"), assistant("3")],
        ),
        ({"instruction": TEXTS[2], "input": "", "output": TEXTS[3], "history": [TEXTS[:2]]}, PLAIN),
        ({"prompt": TEXTS[0], "completion": TEXTS[1]}, PLAIN[:2]),
        ({"prompt": PLAIN[:3], "completion": PLAIN[3:]}, PLAIN),
        ({"prompt": json.dumps(PLAIN[:3]), "completion": json.dumps(PLAIN[3:])}, PLAIN),
        ({"prompt": "[1, 2]", "completion": "[{}]"}, [user("[1, 2]"), assistant("[{}]")]),
        ({"messages": [CALLING[0], old_style | {"tool_calls": []}], "tools": TOOLS}, CALLING[:2]),
        ({"messages": [m | {"tool_calls": "[]"} for m in PLAIN], "images": "[]"}, PLAIN),
        ({"messages": PLAIN, "tools": "null", "chat_template_kwargs": "null"}, PLAIN),
    ]
    rows = encoded(chat_model, [record for record, _ in cases])
    assert rows == [expected(oracle, messages, tagged("headers")) for _, messages in cases]


def test_preference_data_keeps_its_prompt(chat_model, oracle):
    records = [
        {"prompt": PLAIN[:3], "chosen": PLAIN[3:]},
        {"prompt": TEXTS[0], "chosen": PLAIN[1:]},
        {"prompt": TEXTS[0], "chosen": PLAIN},
    ]
    rows = encoded(chat_model, records, text_field="chosen")
    assert rows == [expected(oracle, PLAIN, tagged("headers"))] * 3


def test_every_way_to_say_that_a_message_is_not_trained(chat_model):
    ways = [{"weight": 0}, {"loss_weight": 0.0}, {"loss": False}, {"train": False}]
    records = [record_of([PLAIN[0], PLAIN[1] | way, *PLAIN[2:]]) for way in ways]
    last = encoded(chat_model, [record_of(PLAIN)], train_on="last")
    assert encoded(chat_model, records) == last * len(ways)


@pytest.mark.parametrize("form", ["jsonl", "json", "parquet", "arrow", "dataset"])
def test_every_input_format(chat_model, oracle, form, tmp_path, monkeypatch):
    # A table puts nulls into the fields that only other rows have.
    other = [user("Tide?"), assistant("", tool_calls=[call("tide", port="Brest")]), result("low")]
    cases = [PLAIN, CALLING, other]
    records = [{"id": 1, "tools": None, "data": {"chosen": m[:2]}} | record_of(m) for m in cases]
    table, name = pa.Table.from_pylist(records), f"in.{form}"
    if form == "jsonl":
        lines = [json.dumps(record | {"score": float("nan")}) for record in records]
        Path(name).write_text("\r\n\r\n".join(lines), "utf-8-sig")
    elif form == "json":
        Path(name).write_text(json.dumps(records, indent=1))
    elif form == "arrow":
        with pa.ipc.new_stream(name, table.schema) as writer:
            writer.write(table)
    else:
        Path("set").mkdir()
        pq.write_table(table, "set/train.parquet")
        name = "set/train.parquet" if form == "parquet" else "dataset:set"
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    assert encoded(chat_model, name) == [expected(oracle, m, tagged("headers")) for m in cases]
    rows = encoded(chat_model, name, text_field="data.chosen")
    assert rows == [expected(oracle, m[:2], tagged("headers")) for m in cases]


def test_a_null_that_json_holds_is_an_argument(chat_model, oracle):
    messages = [user("Rain?"), assistant("", tool_calls=[call(city=None)])]
    right = expected(oracle, messages, tagged("headers"))
    assert encoded(chat_model, [record_of(messages)]) == [right]


def after_a_question(*messages):
    return json.dumps({"messages": [user("Well?"), *messages]}).encode()


BAD = {
    b'{"messages": [': "invalid JSON",
    b"[]": "not an object",
    b'{"messages": "\xff"}': "valid (Unicode|UTF-8)",
    after_a_question(assistant("\ud800")): "not valid Unicode",
    b'{"messages": ' + b"[" * 10**5: "nested too deeply",
    b'{"text": "Hello"}': r"no field 'messages'.*\(found: text\)",
    b'{"messages": []}': "no messages",
    b'{"messages": 3}': "'messages' is not a list",
    b'{"instruction": "Add."}': "message 2 has no content",
    b'{"instruction": 1, "output": "a"}': "not a string",
    b'{"instruction": "a", "output": "a", "history": [1]}': "list of pairs",
    json.dumps({"messages": PLAIN, "images": ["cat.png"]}).encode(): "an image",
    json.dumps({"messages": PLAIN, "tools": "{"}).encode(): "'tools' is not a list",
    after_a_question(): "nothing to train on",
    after_a_question("Yes."): "message 2 is not an object",
    after_a_question({"content": "Yes."}): "message 2 has no role",
    after_a_question({"role": "user\nassistant", "content": "Yes."}): "not a word",
    after_a_question({"from": "bot", "value": "Yes."}): "message 2 is from 'bot'",
    after_a_question({"role": "function_call", "content": "f"}, assistant("a")): "the model's",
    json.dumps({"messages": PLAIN, "chat_template_kwargs": {"tools": []}}).encode(): "sets 'tools'",
    after_a_question(assistant(3)): "content of message 2 is not text",
    after_a_question(assistant([{"type": "image"}])): "message 2 has an image",
    after_a_question(assistant([{"type": "text", "text": "a"}] * 2)): "takes no parts",
    after_a_question(assistant("", tool_calls=[{}])): "names no function",
    after_a_question(assistant("", tool_calls=[{"name": "f", "arguments": "{"}])): "'arguments'",
}


@pytest.mark.parametrize("line", BAD, ids=BAD.values())
def test_a_bad_conversation_stops_the_job(chat_model, line):
    Path("in.jsonl").write_bytes(after_a_question(assistant("Yes.")) + b"\n\n" + line)
    with pytest.raises(InputError, match=f"in.jsonl, line 3: .*{BAD[line]}.*--on-error"):
        encode(chat_model, "in.jsonl")
    assert not Path("out.parquet").exists()


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_conversations_are_left_out_and_counted(chat_model, oracle, on_error):
    good = json.dumps(record_of(PLAIN) | {"id": 7}).encode()
    Path("in.jsonl").write_bytes(b"\n".join([good, *BAD, good]))
    options = {"train_on": "each", "provenance": True, "keep_field": "id", "chunk_size": 300}
    done = encode(chat_model, "in.jsonl", on_error=on_error, **options)
    rows = [expected(oracle, PLAIN[:2], tagged("headers")), rows_in("out.parquet")[1]]
    assert rows_in("out.parquet") == rows * 2
    assert (done.records, done.bad_records) == (4, len(BAD))
    table = pq.read_table("out.parquet").to_pydict()
    assert (table["source_line"], table["id"]) == ([1, 1, len(BAD) + 2, len(BAD) + 2], [7] * 4)
