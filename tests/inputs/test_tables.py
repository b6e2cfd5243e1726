"""CSV and TSV, as spreadsheets and programs save them."""

import csv
import gzip
import io
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOM, as_pipe, prose, write_files

from tokenize_corpus import InputError, UsageError, encode
from tokenize_corpus.inputs.readers import csv_rows
from tokenize_corpus.inputs.readers.csv_header import Dialect, Header

TEXTS = ["a, b; c|d\te", "NA", "007", "", ' say "hi" ', "two\nlines\r\n\n", "😀\0", *prose(3, 9)]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def table(header=("id", "text"), above=(), **dialect):
    return saved([*above, header, *enumerate(TEXTS)], **dialect)


@pytest.fixture
def read(work, texts_in, monkeypatch):
    monkeypatch.setattr(csv_rows, "CHUNK_SIZES", range(1, 1 << 30))

    def read(data, name="in.csv", **options):
        Path(name).write_bytes(data)
        return texts_in(name, **options)

    return read


FORMS = {
    "lf": table(lineterminator="\n"),
    "excel": BOM + table(quoting=csv.QUOTE_ALL),
    "semicolon": table(delimiter=";"),
    "tab": table(delimiter="\t"),
    "bar": table(delimiter="|").rstrip(),
    "case": table(header=("ID", " Text")),
    "title": table(above=[["Export, final", ""], ["", ""], [], ["by: text"]], delimiter=";"),
    "wide title": b"Survey, March\n\n" + table(),
    "title that names the column": table(above=[["Text"]]),
    "padded title": table(above=[["text", ""], ["", ""]]),
    "joined": saved([("id", "text"), *enumerate(TEXTS[:2])])
    + BOM
    + saved([("id", "text"), *enumerate(TEXTS[2:])], quoting=csv.QUOTE_ALL),
    "sep": b"sep=;\r\n" + table(delimiter=";"),
    "empty rows": table(lineterminator="\r\r\n") + b',\n \n"",""\n\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(form, read):
    assert read(FORMS[form]) == read(gzip.compress(FORMS[form]), "a.TSV.gz", chunk_size=7) == TEXTS


def test_another_encoding_a_pipe_and_workers(read, records_in):
    assert read(table().decode().encode("utf-16"), encoding="utf-16") == TEXTS
    assert records_in(as_pipe(table()), input_format="csv", workers=2, chunk_size=40) == TEXTS


def test_a_single_column(read):
    data = b'A title, too\n\nText\na, b\n"c; d"\n\n""\n"e\nf"\ntext\n'
    assert read(data) == ["a, b", "c; d", "", "e\nf", "text"]


def test_a_single_column_whose_header_is_in_doubt(read):
    with pytest.raises(InputError, match=r"line 3: .*--columns text"):
        read(b"one\ntwo\ntext\nfour\n")
    assert read(b"one\ntwo\ntext\nfour\n", columns="text") == ["one", "two", "text", "four"]
    assert read(b"# Exported today\ntext\na\n") == ["a"]
    assert read(b"text\nsome,text\nmore\n") == ["some,text", "more"]


def test_quotes_as_spark_writes_them(read):
    rows = [rb'1,"a \"b\", c"', rb"2,C:\x\\y", rb'3,"d,\\"', b'4,"\\"\n5,e"', rb'6,""']
    data = b"\n".join([b"id,text", *rows])
    with pytest.raises(InputError, match=r"line 2: .*--quoting backslash"):
        read(data, on_error="skip")
    for options in ({}, {"chunk_size": 1}, {"template": "{text}"}):
        found = read(data, quoting="backslash", **options)
        assert found == ['a "b", c', r"C:\x\\y", "d,\\", '"\n5,e', ""]


def test_a_row_of_endless_cells_is_refused_before_its_end(read):
    data = b'id,text\n1,"%b"\n2' % (b"," * 1_100_000)
    with pytest.raises(InputError, match=r"line 3: the row has over 1,048,576 cells"):
        read(gzip.compress(data + b"," * 20_000_000, 1)[:-50], "in.csv.gz", on_error="skip")


def test_lines_that_end_in_cr(read):
    assert read(b'id,text\r1,"a\nb"\r2,c\r', chunk_size=3) == ["a\nb", "c"]


def test_no_rows(read):
    assert read(b"") == read(BOM + b"\r\n,,\n") == read(b"id,text") == []


def test_a_cell_of_many_megabytes(work, model):
    limit, cell = csv.field_size_limit(), 'die "Brücke",\n' * 200_000
    Path("in.csv").write_bytes(saved([["text", "id"], ["a", 1], [cell, 2], ["b", 3]]))
    job = partial(encode, model=model, format="bin", workers=1)
    job("in.csv", "a.bin"), job(iter(["a", cell, "b"]), "b.bin")
    assert Path("a.bin").read_bytes() == Path("b.bin").read_bytes()
    assert csv.field_size_limit() == limit
    with pytest.raises(InputError, match=r"line 3: the record is over 2\.0 MB.*--quoting none"):
        job("in.csv", "c.bin", max_record_size="2MB")


@settings(max_examples=40)
@given(
    st.lists(st.text(st.sampled_from('a,"\n§'), max_size=6), max_size=8),
    st.sampled_from(",§"),
    st.integers(1, 20),
)
def test_chunks_end_where_the_csv_module_ends_a_row(read, texts, delimiter, chunk_size):
    rows = saved([["text", "size"], *([text, "5INCH"] for text in texts)], delimiter=delimiter)
    data = rows.replace(b"INCH", b'"')  # A quote inside a cell that is not quoted is text.
    right = csv.DictReader(io.StringIO(data.decode(), newline=""), delimiter=delimiter)
    assert read(data, delimiter=delimiter, chunk_size=chunk_size) == [r["text"] for r in right]


CELLS = [
    "",
    "a",
    "NA",
    " ",
    '"a"',
    '""',
    '"a\nb"',
    '"\r\n,\t"',
    '"a""b"',
    'a"',
    "ü",
    '"a"b',
    '"',
    "\r",
]


@settings(max_examples=200)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.builds(Dialect, st.sampled_from(",\t"), st.sampled_from(["standard", "none"])),
    st.integers(1, 3),
)
def test_pyarrow_reads_as_the_csv_module_does_or_not_at_all(monkeypatch, rows, end, dialect, width):
    monkeypatch.setattr(csv_rows, "CHUNK_SIZES", range(1, 1000))
    text = end.join(dialect.delimiter.join(row[:width]) for row in rows)
    lines = io.StringIO(text, newline="\n").readlines()
    found = csv_rows.quick_batch(
        text.encode(), Header(dialect, ["h"] * width), width - 1, len(lines)
    )
    if found is None:
        assert any(map(text.__contains__, '"\r')) or not text
        return
    quoting = csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=dialect.delimiter, quoting=quoting, strict=True)
    read = [(row, reader.line_num - "".join(row).count("\n") - 1) for row in reader if any(row)]
    assert found.data == b"".join(row[width - 1].encode() + b"\xff" for row, _ in read)
    assert found.record_lines == [line for _, line in read]


@pytest.mark.parametrize("chunk_size", [1, "1MB"])
@pytest.mark.parametrize(
    ("row", "problem", "repaired"),
    [
        (b"2,a,b", "the row has 3 cells, not 2", ""),
        (b"2", "the row has 1 cell, not 2", ""),
        (b"2,Z\xfcrich", "invalid UTF-8.*--encoding", "Z\ufffdrich"),
    ],
)
def test_a_bad_row_has_its_line(row, problem, repaired, chunk_size, read):
    job = partial(read, b'\nid,text\n1,"a\nb"\n%b\n3,c\rd\n' % row, chunk_size=chunk_size)
    with pytest.raises(InputError, match=rf"in\.csv, line 5: {problem}.*--on-error"):
        job()
    assert job(on_error="replace") == ["a\nb", repaired, "c\rd"]
    assert job(on_error="skip") == ["a\nb", "c\rd"]


@pytest.mark.parametrize("texts", [['"Oh', "no"], ['"Oh" he said', "no"], ['"Oh', 'a "b" c']])
def test_a_stray_quote_never_merges_rows(texts, read):
    data = "".join(f"{n}\t{text}\r\n" for n, text in enumerate(["text", *texts])).encode()
    with pytest.raises(InputError, match=r"line 2: a quote .*--quoting none"):
        read(data, on_error="skip")
    assert read(data, quoting="none") == texts


def test_quotes_that_would_merge_rows_are_refused(read):
    data = b'id\ttext\n1\t"Oh\n2\twell\n3\tno"\n'
    with pytest.raises(InputError, match=r"line 2: .* 3 lines.*--quoting none.*--quoting standard"):
        read(data, on_error="skip")
    assert read(data, quoting="none") == ['"Oh', "well", 'no"']
    assert read(data, quoting="standard") == ["Oh\n2\twell\n3\tno"]
    assert read(b'id\ttext\n1\t"Oh\nno"\n2\t"a\n"\n') == ["Oh\nno", "a\n"]


def test_a_title_is_mentioned(work, model):
    Path("in.tsv").write_bytes(b"Title\n\nid,text\n1,a\n")
    assert "above the header on line 3" in encode("in.tsv", "out.txt", model=model).warnings[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Title;\nid;body\n1;a, b\n", r"line 2: .*\(found: id, body\).*--input-format text"),
        (b"id,kind,body\n1,image,\n2,text,a\n3,text,b\n", "found: id, kind, body"),
        (b'id,body\n1,"a\ntext\nb"\n', "found: id, body"),
        (b"text,id,text\na,1,b\n", "2 columns are named 'text'"),
        (b"text,id\ra,1\nb,2\r", "CR alone"),
    ],
)
def test_a_header_that_does_not_name_one_text_column(data, cause, read):
    with pytest.raises(InputError, match=cause):
        read(data, on_error="skip")


def test_a_table_with_no_header(read):
    for delimiter in ",;\t":
        assert read(BOM + saved(enumerate(TEXTS), delimiter=delimiter), columns="id,text") == TEXTS
    assert read(table(), columns="id,text") == TEXTS
    assert read(b"1\ta, b\n", columns=["id", "text"]) == ["a, b"]
    assert read(b"1;a, b\n", columns="id,text", delimiter=";") == ["a, b"]
    for columns, cause in {"id,text": "may be ',' or ';'", "a,b,text": "rows 3 cells"}.items():
        with pytest.raises(InputError, match=f"{cause}.*--delimiter"):
            read(b"1;a, b\n", columns=columns)


def test_it_can_still_be_read_as_plain_text(read):
    data = b'id,text\n1,"a, b"\n'
    assert read(data) == ["a, b"]
    assert read(data, input_format="text") == ["id,text", '1,"a, b"']
    assert read(data, record="file") == [data.decode()]
    assert read(data, record="paragraph") == [data.decode()[:-1]]


def test_kept_columns_and_provenance(work, model):
    write_files({"in.csv": b'ID,text,n,p\n007,"a\nb",1,1.50\n\nragged\n,c,,\n'})
    options = {"keep_field": ["id", "n:int64", "p:float64"], "provenance": True}
    encode("in.csv", "out.parquet", model=model, on_error="replace", chunk_size=1, **options)
    found = pq.read_table("out.parquet").select(["id", "n", "p", "source_line"]).to_pydict()
    assert [*found.values()] == [["007", None, ""], [1, None, None], [1.5, None, None], [2, 5, 6]]
    with pytest.raises(InputError, match="line 2: the field 'id' does not fit"):
        encode("in.csv", "b.parquet", model=model, on_error="skip", keep_field="id:int64")


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("in.txt", "delimiter", ";"),
        ("in.jsonl", "quoting", "none"),
        ("in.txt", "columns", "text"),
        ("in.csv", "delimiter", "::"),
        ("in.csv", "delimiter", '"'),
        ("in.csv", "quoting", "all"),
    ],
)
def test_bad_usage(name, option, value, read):
    with pytest.raises(UsageError, match=f"--{option}"):
        read(b"", name, **{option: value})
