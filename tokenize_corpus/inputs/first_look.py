"""Reads a little from the starts of the inputs, so that a doubt can stop a job before any work."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tokenize_corpus.inputs.blocks import as_utf8, first_text, read_blocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input, Stream
from tokenize_corpus.inputs.readers.syntax import LOOKAHEAD
from tokenize_corpus.inputs.readers.text import Passages
from tokenize_corpus.inputs.signatures import HEAD_SIZE, doubt_about_text
from tokenize_corpus.util.errors import InputError, RecordError
from tokenize_corpus.util.records import LINE_FEED, Records
from tokenize_corpus.util.stored_files import RemoteFile

_TEXT_BYTES = 1 << 20
# How many inputs are looked at. One that has to be unpacked or fetched costs more.
_PLAIN_FILES, _PACKED_FILES, _REMOTE_FILES = 64, 8, 2
# A packed file of at most this size costs no more than a plain one.
_SMALL_FILE = 1 << 16
_MOST_CHUNKS, _ENOUGH_RECORDS = 32, 200


class FirstRecords(NamedTuple):
    source: Input
    texts: list[str]
    # Whether it is plain text that is read by line or by paragraph.
    is_by_line: bool


def refuse_doubtful_text(inputs: Sequence[Input], options: ReadOptions) -> None:
    """Judge a few files now. The others, and the streams, are judged when the job reaches them."""
    texts = [source for source in inputs if source.format.name == "text"]
    for source in _spread([source for source in texts if source.file]):
        if doubt := doubt_about_text(first_text(source, options.encoding, HEAD_SIZE), options):
            raise InputError(f"{source.name}: {doubt}")
    if options.separator and _lack_separator(texts, Passages(options)):
        raise InputError(
            f"no line of {texts[0].name}{' or the other inputs' * bool(texts[1:])} is just "
            f"{options.separator!r}, so each file would be one record. Check --separator, or if "
            "that is meant, pass --record file in its place."
        )


def _lack_separator(texts: Sequence[Input], syntax: Passages) -> bool:
    """Read up to the first separator, but no further than one record may reach."""
    searched = 0
    with suppress(InputError, RecordError):  # The job reports these.
        for source in texts:
            end = LINE_FEED
            for data, _ in as_utf8(read_blocks(_peeking(source)), source, syntax):
                end = end[-LOOKAHEAD:] + data.removeprefix(BOM_UTF8)
                if syntax.cut_after(end, 0):
                    return False
                if (searched := searched + len(data)) > syntax.options.max_record_size:
                    return True
            if syntax.cut_after(end + LINE_FEED, 0):
                return False
        return searched > 0
    return False


def _peeking(source: Input) -> Input:
    """Return the input, changed so that reading it takes nothing from its stream."""
    stream = source.stream
    return replace(source, stream=stream.peek()) if isinstance(stream, Stream) else source


def first_records(plan: Plan) -> Iterator[FirstRecords]:
    """Yield about a MB of records in all. A stream gives its records again when the job runs.

    Bad records are left out, and so is an input that cannot be read: the job reports both.
    """
    options, chosen = plan.options.replace(on_error="skip"), _spread(plan.inputs)
    if options.template:  # Its own text is not the user's data.
        fields = (f"{{{field}}}" for field in options.text_fields)
        options = options.replace(template="\n".join(fields))
    left, is_waiting = _TEXT_BYTES, False
    for number, source in enumerate(chosen):
        stream = source.stream if isinstance(source.stream, Stream) else None
        # One program may write to several pipes in turn, so the next may not be open yet.
        if stream and is_waiting:
            continue
        share = max(left // (len(chosen) - number), _TEXT_BYTES // len(chosen))
        start = Plan([_peeking(source)], options, share)
        texts = []
        with suppress(InputError, RecordError), closing(start.chunks(start.start, 0)) as chunks:
            # A chunk falls short of its size at the end of a row group.
            for chunk in islice(filter(None, chunks), _MOST_CHUNKS):
                batch = chunk.span.read(checked=True)
                texts += Records(batch.data, batch.terminator).texts()
                left -= len(batch.data)
                if stream or chunk.end.offset >= share or len(texts) >= _ENOUGH_RECORDS:
                    break
        is_waiting = is_waiting or bool(stream and not stream.has_ended)
        is_text = source.format.name == "text" and options.record != "file"
        yield FirstRecords(source, texts, is_text)


def _spread(inputs: Sequence[Input]) -> Sequence[Input]:
    """Choose a few inputs at even distances, starting with the first."""
    most = _PLAIN_FILES
    if any(s.size > _SMALL_FILE and (s.compression or not s.format.is_text) for s in inputs):
        most = _PACKED_FILES
    if any(isinstance(source.file, RemoteFile) for source in inputs):
        most = _REMOTE_FILES
    # Streams are taken in their order, since a later one may wait for an earlier one.
    if len(inputs) <= most or not all(source.file for source in inputs):
        return inputs[:most]
    return [inputs[number * len(inputs) // most] for number in range(most)]
