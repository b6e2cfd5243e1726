"""Reads a little from the starts of the inputs, so that a doubt can stop a job before any work."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input, RemoteFile, Stream
from tokenize_corpus.util.errors import InputError, RecordError
from tokenize_corpus.util.records import Records

_TEXT_BYTES = 1 << 20
# How many inputs are looked at. One that has to be unpacked or fetched costs more.
_PLAIN_FILES, _PACKED_FILES, _REMOTE_FILES = 64, 8, 2


class FirstRecords(NamedTuple):
    source: Input
    texts: list[str]
    # Whether it is plain text that is read by line or by paragraph.
    is_by_line: bool


def first_records(plan: Plan) -> Iterator[FirstRecords]:
    """Yield about a MB of records in all. A stream gives its records again when the job runs.

    Bad records are left out, and so is an input that cannot be read: the job reports both.
    """
    options, chosen = plan.options.replace(on_error="skip"), _spread(plan.inputs)
    left, is_waiting = _TEXT_BYTES, False
    for number, source in enumerate(chosen):
        streams = [s for s in (source.stream, source.strings) if isinstance(s, Stream)]
        # One program may write to several pipes in turn, so the next may not be open yet.
        if streams and is_waiting:
            continue
        peeked = [s.peek() if isinstance(s, Stream) else s for s in (source.stream, source.strings)]
        share = max(left // (len(chosen) - number), _TEXT_BYTES // len(chosen))
        start = Plan([replace(source, stream=peeked[0], strings=peeked[1])], options, share)
        texts = []
        with suppress(InputError, RecordError), closing(start.chunks(start.start, 1)) as chunks:
            batch = next(filter(None, chunks)).span.read(checked=True)
            texts = Records(batch.data, batch.terminator).texts()
            left -= len(batch.data)
        is_waiting = is_waiting or not all(stream.has_ended for stream in streams)
        is_text = source.format.name == "text" and options.record != "file"
        yield FirstRecords(source, texts, is_text)


def _spread(inputs: Sequence[Input]) -> Sequence[Input]:
    """Choose a few inputs at even distances, starting with the first."""
    most = _PLAIN_FILES
    if any(source.compression or not source.format.is_text for source in inputs):
        most = _PACKED_FILES
    if any(isinstance(source.file, RemoteFile) for source in inputs):
        most = _REMOTE_FILES
    # Streams are taken in their order, since a later one may wait for an earlier one.
    if len(inputs) <= most or not all(source.file for source in inputs):
        return inputs[:most]
    return [inputs[number * len(inputs) // most] for number in range(most)]
