"""Text whose lines are not its records is read whole, or refused with the ways on."""

import gzip
import os
import textwrap
from functools import partial
from pathlib import Path

import pytest
from support import ARTICLES, BOM, as_pipe, json_lines, prose, write_files

from tokenize_corpus import InputError, count, encode, train, verify

CODE = "def a():\r\n    return 1\r\n"
BOOK = "\r\n\r\n".join(
    "\r\n".join(textwrap.wrap(line, 72)) for line in [" ".join(prose(2, 90))] * 2
)


@pytest.fixture
def read(work, records_in):
    return partial(records_in, workers=1, overwrite=True)


def test_a_source_file_is_one_record(read, model, tmp_path):
    files = {"a.PY": CODE, "b.cs": "class B {\n}\n", "train.cs": "Ano.\nNe.\n"}
    write_files({name: text.encode() for name, text in files.items()})
    assert read([*files]) == [CODE, files["b.cs"], "Ano.", "Ne."]
    assert verify(tmp_path / "records.txt", deep=True, workers=1).records == 4
    assert read("a.PY", record="line") == CODE.splitlines()
    assert encode("a.PY", "pieces.txt", model=model, workers=1).records == 2


def test_a_source_tree_is_its_text_files_as_they_are(read, model):
    texts = {"d/README.md": "About\n", "d/dev/a.py": CODE, "d/package.json": '{\n"a": 1}\n'}
    write_files({name: BOM + text.encode() for name, text in texts.items()})
    write_files({"d/test/b.csv.gz": gzip.compress(b"text\nb"), "d/__pycache__/a.pyc": b"\xa7\0"})
    assert read("d", record="file") == [*texts.values(), "text\nb"]
    write_files({"d/x.txt": "ü".encode("latin-1"), "d/y.warc": b"WARC/1.0\nWARC-Type: a"})
    with pytest.raises(InputError, match=r"x\.txt, line 1: invalid UTF-8"):
        read("d", record="file")
    result = encode("d", "out.txt", model=model, record="file", on_error="skip", workers=1)
    assert (result.records, result.bad_records) == (4, 2)
    assert "left out 1 file as not text (__pycache__/a.pyc)" in result.warnings[0]


def test_broken_files_of_a_source_tree_can_be_skipped(read, tmp_path):
    whole = gzip.compress(BOOK.encode() * 500)
    write_files({"d/a.c": b"a", "d/z.c": b"z"})
    os.mkfifo("d/pipe")
    assert read("d", record="file") == ["a", "z"]
    write_files({"d/b.gz": whole[:-9], "d/c.gz": b"plain", "d/d.xz": b""})
    with pytest.raises(InputError, match=r"d/b\.gz.* damaged.*--on-error"):
        read("d", record="file")
    assert read("d", record="file", on_error="replace") == ["a", "", "", "", "z"]
    Path("d/dead").symlink_to("gone")
    Path("d/loop").symlink_to("loop")
    with pytest.raises(InputError, match=r"cannot read d/dead.*--on-error skip"):
        read("d", record="file")
    assert read("d", record="file", on_error="skip") == ["a", "z"]
    assert verify(tmp_path / "records.txt", deep=True, workers=1).records == 2
    with pytest.raises(InputError, match=r"b\.gz: the gzip data is truncated"):
        read("d/b.gz", record="line", on_error="skip")


def test_text_in_utf16_is_not_taken_for_binary(read):
    write_files({"d/a.txt": CODE.encode("utf-16")})
    assert read("d", record="file", encoding="utf-16") == [CODE]


@pytest.mark.parametrize(
    ("text", "cause", "way_on"),
    [
        (BOOK, "wrapped lines.*--record file.*--record line", {"record": "line"}),
        ("  CHAPTER I\n\n" * 365 + BOOK * 3, "wrapped lines", {"record": "line"}),
        (json_lines("abc").decode(), "--input-format jsonl.*text", {"input_format": "text"}),
        ('[\n {\n  "body": "a"\n }\n]', "--input-format json,", {"input_format": "text"}),
        ("id\ttext\n1\ta\n", "--input-format csv", {"input_format": "text"}),
    ],
    ids=["book", "long contents", "jsonl", "json", "table"],
)
def test_what_seems_to_be_something_else_is_refused(text, cause, way_on, read, model):
    data = BOM + text.encode()
    write_files({"fine.txt": b"Fine.", "part-00000": data, "part.gz": gzip.compress(data)})
    seen = []
    for name in ("part-00000", "part.gz"):
        for job in (
            partial(read, progress=seen.append),
            partial(count, model=model),
            partial(train, outdir="m", backend="hf", algorithm="bpe", vocab_size=300),
        ):
            with pytest.raises(InputError, match=f"{name}: .*{cause}"):
                job(["fine.txt", name])
    assert not seen
    with pytest.raises(InputError, match=cause):
        read(as_pipe(data))
    assert read("part-00000", **way_on) == text.splitlines()


def test_a_separator_that_never_occurs_is_refused(read):
    write_files({"a.txt": b"one\n", "b.txt.gz": gzip.compress(b"two\r\n%%\r\nthree\r\n")})
    write_files({"first.txt": BOM + b"%%\none", "last.txt": b"one\n%%", "empty.txt": b""})
    for named in (["a.txt", "b.txt.gz"], as_pipe(b"one\n%%\ntwo")):
        with pytest.raises(InputError, match=r"no line .* is just '%'.*--record file"):
            read(named, separator="%")
    assert read("empty.txt", separator="%%") == []
    assert read(["a.txt", "b.txt.gz"], separator="%%") == ["one", "two", "three"]
    assert read("first.txt", separator="%%") == read("last.txt", separator="%%") == ["one"]
    assert read([as_pipe(b"one", "p"), as_pipe(b"%%\ntwo", "q")], separator="%%") == ["one", "two"]


def test_ordinary_lines_and_raw_pieces_meet_no_refusal(read, model):
    alike = [f"this is line number {n} of a file whose lines are all alike" for n in range(50)]
    for lines in (alike, ARTICLES.read_text().splitlines(), ['{"a": 1} is JSON', "a,text b"]):
        Path("in.txt").write_text("\n".join([*lines, ""]))
        assert read("in.txt") == lines
    Path("in.txt").write_text(BOOK)
    assert encode("in.txt", "out.txt", model=model, workers=1).records == len(BOOK.splitlines())
