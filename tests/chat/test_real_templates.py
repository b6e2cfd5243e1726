"""Every template that TRL ships gives transformers' ids and a right mask, or is refused."""

import importlib.util
import json
import re
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from conversations import (
    HARD,
    assistant,
    encode,
    encoded,
    expected,
    make_model,
    record_of,
    rows_in,
    shown,
    user,
)
from transformers import AutoTokenizer

from tokenize_corpus import InputError

MARKER = re.compile(
    r"<\|\w+\|>|<｜[\w▁]+｜>|<\|\w+>|<\w+\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]"
)
CASES = HARD | {
    "reasoning": [user("Two?"), assistant("Zwei.", reasoning_content="German.")],
    "inline reasoning": [user("Two?"), assistant("<think>\nGerman.\n</think>\n\nZwei.")],
}
# TRL's twins also train the whitespace or EOS after a turn, and draw the line elsewhere among
# the tags that a generation prompt may fill in.
FILLED_IN = re.compile(r"(?<=<\|end\|>)\s*</s>|<\|channel>thought|think|[\s<>/]")


@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        pytest.param("HuggingFaceTB/SmolLM3-3B", marks=pytest.mark.trainers),
    ],
)
def test_a_model_from_the_hub(name, hub_file, work):
    hub_file(name, "tokenizer_config.json")
    oracle = AutoTokenizer.from_pretrained(name)
    cases = [HARD[case] for case in ("plain", "system", "echo", "spaces", "scripts")]
    for messages, row in zip(cases, encoded(name, list(map(record_of, cases))), strict=True):
        ids, mask = expected(oracle, messages, oracle.chat_template)
        assert row[0] == ids
        assert row[1] == mask if mask else shown(oracle, *row).count("<|im_end|>⟧") == 2


def with_arguments_as_text(messages):
    messages = json.loads(json.dumps(messages))
    for function in (c["function"] for m in messages for c in m.get("tool_calls", ())):
        function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)
    return messages


@pytest.mark.trainers
@pytest.mark.timeout(600)
def test_the_templates_of_trl(work):
    folder = Path(importlib.util.find_spec("trl").origin).with_name("chat_templates")
    templates = {path.stem: path.read_text() for path in folder.glob("*.jinja")}
    markers = sorted({marker for text in templates.values() for marker in MARKER.findall(text)})
    oracle = AutoTokenizer.from_pretrained(make_model("model", controls=["<s>", "</s>", *markers]))
    records = [record_of(messages) | {"case": case} for case, messages in CASES.items()]

    def right(messages, template):
        try:
            return expected(oracle, messages, template)
        except TypeError:  # It adds the arguments to a string.
            return expected(oracle, with_arguments_as_text(messages), template)

    def trained(row):
        return FILLED_IN.sub("", "".join(re.findall("(?s)⟦(.*?)⟧", shown(oracle, *row))))

    def check(name, case, row):
        ids, mask = right(CASES[case], templates[name])
        assert row == (ids, mask or row[1]), (name, case)
        twin = templates.get(f"{name}_training")
        if mask or not twin or (twin_row := right(CASES[case], twin))[0] != ids:
            return False
        # A twin that switches thinking off does not train the reasoning.
        assert trained(row) in (trained(twin_row), f"German.{trained(twin_row)}"), (name, case)
        return True

    working = compared = 0
    for name in (name for name in templates if not name.endswith("_training")):
        try:
            encode("model", records, templates[name], on_error="skip", keep_field="case")
        except InputError:  # It takes content only in parts.
            continue
        cases = pq.read_table("out.parquet")["case"].to_pylist()
        compared += sum(map(partial(check, name), cases, rows_in("out.parquet")))
        working += "plain" in cases
    assert working >= 104 and compared > 400
