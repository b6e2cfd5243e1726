"""`--template` makes the same record of the same fields in every format."""

import datetime
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from tokenize_corpus import InputError, UsageError, encode, verify

ROWS = [
    {"medium": "NZZ", "year": 2020, "meta": {"head": "Zürich"}, "body": "100% {year} \\n %s"},
    {"medium": "", "year": -1, "meta": {"head": "a\nb"}, "body": "{{"},
]
TEMPLATE = r"<medium> {medium} {{{year}}}\t{meta.head}\n{body} 5% \d {year}"
RIGHT = [
    "<medium> NZZ {2020}\tZürich\n100% {year} \\n %s 5% \\d 2020",
    "<medium>  {-1}\ta\nb\n{{ 5% \\d -1",
]


def write_each_format(rows):
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pq.write_table(pa.Table.from_pylist(rows), "in.parquet")
    feather.write_feather(pa.Table.from_pylist(rows), "in.feather")
    return ["in.jsonl", "in.parquet", "in.feather"]


def test_fields_are_filled_in_and_never_expanded(work, records_in, tmp_path):
    names = write_each_format(ROWS)
    assert records_in(names, template=TEMPLATE, workers=1) == RIGHT * len(names)
    assert verify(tmp_path / "records.txt", deep=True, workers=1).records == 2 * len(names)


def test_the_columns_of_a_table(work, records_in):
    Path("in.csv").write_text("Year;Body;Head\n007;{head};\n")
    assert records_in("in.csv", template="{head}|{body}|{year}", workers=1) == ["|{head}|007"]
    with pytest.raises(InputError, match=r"no column 'title' \(found: Year, Body, Head\)"):
        records_in("in.csv", template="{body}{title}", workers=1)


def test_values_that_are_no_strings(work, records_in):
    names = write_each_format([{"a": 1.0, "b": True, "c": 2**60}])
    found = records_in(names, template="{a} {b} {c}", workers=1)
    assert found == [f"1.0 true {2**60}"] * len(names)
    pq.write_table(pa.table({"day": [datetime.date(2020, 1, 31)]}), "in.parquet")
    assert records_in("in.parquet", template="{day}", workers=1) == ["2020-01-31"]


def test_a_null_is_a_bad_record_and_a_wrong_name_lists_the_fields(work, records_in):
    for name in write_each_format([{"a": "x", "b": [1]}, {"a": None, "b": [2]}]):
        with pytest.raises(InputError, match=f"{name}, \\w+ 2: the field 'a' is null"):
            records_in(name, template="<{a}>", workers=1)
        assert records_in(name, template="<{a}>", on_error="replace", workers=1) == ["<x>", ""]
        for template, cause in {"{a}{c}": r"'c' \(found: a, b\)", "{b}": "array|list"}.items():
            with pytest.raises(InputError, match=f"({cause}).*--template"):
                records_in(name, template=template, workers=1)


def test_an_optional_field_may_be_null_or_absent(work, records_in):
    names = write_each_format([{"a": "x", "why?": "y"}, {"a": None, "why?": "z"}])
    Path("in.csv").write_text("a,why?\nx,y\n,z\n")
    found = records_in([*names, "in.csv"], template="{a?}|{b.c?}|{why?}", workers=1)
    assert found == ["x||y", "||z"] * 4


@pytest.mark.parametrize("template", ["", "plain", "{a", "a}", "{}{a}", "{a}\udcff"])
def test_a_malformed_template_is_refused(template, work, model):
    with pytest.raises(UsageError, match="--template"):
        encode(write_each_format(ROWS), "out.txt", model=model, template=template)


def test_it_needs_fields_and_replaces_the_text_field(corpus, model):
    with pytest.raises(UsageError, match=r"--template is for.*--input-format"):
        encode("in.txt", "out.txt", model=model, template="{a}")
    with pytest.raises(UsageError, match="Leave out --text-field"):
        encode("in.txt", "out.txt", model=model, template="{a}", text_field="a")
