"""Templates are found and run as in transformers, and one that runs wild is stopped."""

import json
import shutil
from datetime import date
from pathlib import Path

import pytest
from conversations import (
    CALLING,
    PLAIN,
    TOOLS,
    assistant,
    encoded,
    expected,
    record_of,
    tagged,
    untagged,
    user,
)
from transformers import AutoTokenizer

from tokenize_corpus import InputError, TokenizerError, UsageError

RECORDS = [record_of(PLAIN), record_of(CALLING)]
NAMED = {
    "default": untagged("headers"),
    "tool_use": untagged("channels"),
    "q": untagged("brackets"),
}


def ids(rows):
    return [row[0] for row in rows]


@pytest.fixture
def own_model(chat_model):
    shutil.copytree(chat_model, "model")
    Path("model/chat_template.jinja").unlink()
    return Path("model")


@pytest.mark.parametrize("as_files", [True, False])
@pytest.mark.parametrize("templates", [NAMED, NAMED["q"]])
def test_a_model_s_templates(own_model, templates, as_files):
    tokenizer = AutoTokenizer.from_pretrained(own_model, chat_template=templates)
    tokenizer.save_pretrained(own_model, save_jinja_files=as_files)
    oracle = AutoTokenizer.from_pretrained(own_model)
    for name in (None, "q") if templates is NAMED else (None,):
        right = [
            oracle.apply_chat_template(r["messages"], r.get("tools"), chat_template=name).input_ids
            for r in RECORDS
        ]
        assert ids(encoded(own_model, RECORDS, chat_template=name)) == right


def test_a_template_that_is_not_there(own_model):
    with pytest.raises(TokenizerError, match=r"has no chat template\. Give one to --chat-template"):
        encoded(own_model, RECORDS)
    Path("model/additional_chat_templates").mkdir()
    Path("model/additional_chat_templates/rag.jinja").write_text(NAMED["q"])
    with pytest.raises(UsageError, match=r"--chat-template rug: no such .* are: rag\."):
        encoded(own_model, RECORDS, chat_template="rug")


def test_a_template_saved_on_windows(chat_model):
    Path("t.jinja").write_bytes(untagged("headers").replace("\n", "\r\n").encode("utf-8-sig"))
    assert encoded(chat_model, RECORDS, chat_template="t.jinja") == encoded(chat_model, RECORDS)


def test_all_that_transformers_gives_a_template(chat_model, oracle):
    opening = """
        {% set seen = namespace(count=0, last=none) %}
        {% macro twice(text) %}{{ text * 2 }}{% endmacro %}
        {% for m in messages %}
            {% if loop.index > 2 %}{% break %}{% endif %}
            {% set seen.count = seen.count + 2 ** loop.index %}
            {{ seen.last }}{{ m.items() | list | length }}
        {% endfor %}
        {{ twice(bos_token) }}{{ pad_token }}{{ documents }}{{ tools }}{{ seen.count }}
        {{ dict(b="<é>", a=[1]) | tojson(indent=1) }}{{ "{}-{}".format(size, name.upper()) }}
    """
    template = opening + tagged("headers")
    rows = encoded(chat_model, RECORDS[:1], template, chat_var=["size=[1, null]", 'name="Ada"'])
    assert rows == [expected(oracle, PLAIN, template, size=[1, None], name="Ada")]
    assert rows == encoded(
        chat_model, RECORDS[:1], template, chat_var={"size": [1, None], "name": "Ada"}
    )


@pytest.mark.parametrize("given", ["name=Ada", "name", "messages=[]", ["a=1", "a=2"]])
def test_variables_that_are_refused(chat_model, given):
    with pytest.raises(UsageError, match="--chat-var"):
        encoded(chat_model, RECORDS, chat_var=given)


def test_a_variable_that_changes_the_generation_prompt(chat_model, oracle):
    template = untagged("headers").replace(
        "{{ m.role }}{{ '\\n' }}", "{{ m.role }}\n{{ 'Well, ' if m.role == 'assistant' }}"
    )
    template += "{{ 'Well,' if add_generation_prompt and eager }}"
    for eager, first in ((True, " Only"), (False, "Well,")):
        ((tokens, mask),) = encoded(chat_model, RECORDS[:1], template, chat_var={"eager": eager})
        assert oracle.decode(tokens[mask.index(1) :]).startswith(first)


def test_a_record_s_own_variables(chat_model, oracle):
    header = "{{ m.role }}{{ '\\n' }}"
    template, answer = (
        "{{ rules }}"
        + of("headers").replace(header, header + "{{ 'So: ' if brief and m.role == 'assistant' }}")
        + "{{ 'So: ' if brief and add_generation_prompt }}"
        for of in (untagged, tagged)
    )
    cases = [{"brief": True, "rules": "Be kind. "}, {"brief": False}, {}]
    records = [record_of(PLAIN) | {"chat_template_kwargs": case} for case in cases]
    rows = encoded(chat_model, records, template, chat_var={"rules": "None. "})
    assert rows == [expected(oracle, PLAIN, answer, **{"rules": "None. "} | c) for c in cases]


def test_parts_are_never_printed_as_python_prints_them(chat_model, oracle):
    joined = "m.content if m.content is string else m.content | map(attribute='text') | join"
    template = untagged("headers").replace(
        "m.content", f"m.content if m.role == 'tool' else ({joined})"
    )
    parts = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in CALLING]
    rows = encoded(chat_model, [record_of(parts)], template)
    assert rows == [expected(oracle, CALLING, tagged("headers"))]


def test_arguments_reach_a_template_in_the_form_that_it_takes(chat_model, oracle):
    function = {"name": "weather", "arguments": '{"city": "Zürich", "days": 3}'}
    as_text = [CALLING[0], assistant("", tool_calls=[{"function": function}]), *CALLING[2:]]
    compact = json.loads(json.dumps(as_text).replace('\\": ', '\\":'))
    records = [
        record_of(CALLING),
        record_of(as_text),
        record_of(compact) | {"tools": json.dumps(TOOLS)},
    ]
    for printed, taken in (
        ("c.function.name + c.function.arguments", as_text),
        ("c.function.name ~ c.function.arguments", as_text),
        ("c.function.name + c.function.arguments | tojson", CALLING),
    ):
        template, answer = (
            f("headers").replace("c.function | tojson", printed) for f in (untagged, tagged)
        )
        assert encoded(chat_model, records, template) == [expected(oracle, taken, answer)] * 3


def test_content_in_parts(chat_model, oracle):
    parts = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in PLAIN]
    right = [expected(oracle, PLAIN, tagged("headers"))]
    only_parts = untagged("headers").replace(
        "m.content", "m.content | map(attribute='text') | join"
    )
    assert encoded(chat_model, [record_of(parts)]) == right
    assert encoded(chat_model, [record_of(parts)], only_parts) == right
    with pytest.raises(InputError, match="leaves out the text of message 1"):
        encoded(chat_model, [record_of(PLAIN)], only_parts)


def test_a_template_s_own_error_is_a_bad_record(chat_model):
    template = "{{ raise_exception('No \x1b[1mcats.') if 'cat' in messages[0].content }}"
    records = [record_of(PLAIN), record_of([user("cat"), assistant("dog")])]
    with pytest.raises(InputError, match=r"in.jsonl, line 2: .* fails on it: No \\x1b\[1mcats\."):
        encoded(chat_model, records, template + untagged("headers"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "ran for",
        ),
        ("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}", "ran for"),
        ("{% for a in range(99999) %}{{ 'x' * 9999 }}{% endfor %}", "made a text"),
        ("{% set x %}{% for a in range(999) %}{{ 'x' * 9999 }}{% endfor %}{% endset %}", "made a"),
        (
            "{% set n = namespace(s='x') %}"
            "{% for a in range(30) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "made a",
        ),
        ("{% macro f(s, n) %}{{ f(s + s, n - 1) if n }}{% endmacro %}{{ f('x', 30) }}", "made a"),
        ("{{ 'x' * 10 ** 9 }}", "made a text"),
        ("{{ 9 ** (9 ** 9) }}", "made a text"),
        ("{{ 'x'.ljust(10 ** 9) }}", "made a text"),
        ("{{ ('x' * 30000) | replace('x', 'x' * 30000) }}", "made a text"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'in.jsonl' %}", "no loader"),
        ("{% set n = namespace() %}{% set n._x = 1 %}", "private attribute"),
        ("\n{% if %}", "not valid, in line 2"),
    ],
)
def test_a_template_that_runs_wild_stops_the_job(chat_model, monkeypatch, code, message):
    monkeypatch.setattr("tokenize_corpus.chat.sandbox.MOST_SECONDS", 0.1 if "ran" in message else 5)
    with pytest.raises(TokenizerError, match=message):
        encoded(chat_model, RECORDS, code + untagged("headers"), on_error="skip")
    assert not Path("out.parquet").exists()


def test_a_flood_on_one_conversation_names_it(chat_model):
    template = "{{ 'x' * 10 ** 7 if tools and 'Rain' in messages[0].content }}" + untagged(
        "headers"
    )
    with pytest.raises(TokenizerError, match=r"line 2: the chat template made a text"):
        encoded(chat_model, RECORDS, template, on_error="skip")


def test_a_long_conversation_is_no_flood(chat_model, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.chat.sandbox.MOST_TEXT", 1000)
    assert len(encoded(chat_model, [record_of([user("a " * 5000), assistant("b")])])) == 1


def test_the_date(chat_model, oracle):
    before = date.today()
    ((tokens, _),) = encoded(chat_model, RECORDS[:1], "{{ strftime_now('%F') }}" + NAMED["default"])
    assert oracle.decode(tokens)[:10] in (str(before), str(date.today()))
