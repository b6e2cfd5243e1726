"""A first look gives a bounded start of the inputs, and takes nothing away from a stream."""

import gzip

import pytest
from support import as_pipe, json_lines, prose, write_files

from tokenize_corpus.commands.input_arguments import inputs_named, read_options
from tokenize_corpus.inputs.first_look import first_records
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.records import Records

LINES = prose(1, 300) * 150


def plan_for(named, **keywords):
    options = InputOptions(**keywords)
    inputs = inputs_named(options, named).inputs
    return Plan(inputs, read_options(options, inputs), 1 << 20)


def all_texts(plan):
    batches = (chunk.span.read(checked=True) for chunk in plan.chunks(plan.start, 1) if chunk)
    return [text for batch in batches for text in Records(batch.data, batch.terminator).texts()]


def test_every_kind_of_input_gives_its_start_and_then_all(work):
    data = "\n".join(LINES).encode()
    write_files({"a.txt": data, "b.jsonl.gz": gzip.compress(json_lines(LINES), 1)})
    plan = plan_for(["a.txt", "b.jsonl.gz", as_pipe(data), iter(LINES)])
    for _ in range(2):
        starts = list(first_records(plan))
        assert [start.is_by_line for start in starts] == [True, False, True]
        assert all(start.texts == LINES[: len(start.texts)] for start in starts)
        assert 500_000 < sum(len(text) for start in starts for text in start.texts) < 1_100_000
    assert all_texts(plan) == LINES * 4


def test_a_failure_that_the_look_met_is_met_again():
    def texts():
        yield "a"
        raise OSError("gone")

    plan = plan_for(texts())
    for read in (first_records, all_texts):
        with pytest.raises(OSError, match="gone"):
            list(read(plan))
