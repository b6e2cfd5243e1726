"""What a record is, in text: a line, a paragraph, a file, or a value that was handed over."""

import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from dataclasses import dataclass

from tokenize_corpus.core.errors import InputError, RecordError
from tokenize_corpus.core.records import END_OF_TEXT, LINE_FEED
from tokenize_corpus.core.settings import UTF8
from tokenize_corpus.core.sizes import format_size
from tokenize_corpus.sources.batches import Batch, BatchBuilder
from tokenize_corpus.sources.options import ReadOptions

# `cut_after` looks at no more than this many bytes from where a cut's line end is.
LOOKAHEAD = 128
# A record's size leaves out its line end and a byte order mark. This is ample room for them.
RECORD_SLACK = 1024
# Among values, this opens one that is no text. What it is instead follows.
NOT_TEXT = b"\xfd"

_BEFORE_BLANK_LINE = re.compile(rb"\n(?=[ \t\r]{0,100}\n)")
_BLANK_LINES = re.compile(rb"(\n(?:[ \t\r]*\n)+)")


@dataclass(frozen=True)
class Syntax(ABC):
    options: ReadOptions

    terminator = LINE_FEED
    has_cuts = True

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        """The first place after `start` where one record is over, or 0 if there is none."""
        return data.find(self.terminator, start) + 1

    @abstractmethod
    def parse(self, data: bytes, *, checked: bool) -> Batch:
        """`data` runs from cut to cut. Unless `checked`, invalid UTF-8 may be left in."""

    def check_start(self, data: bytes, head: bytes) -> str | None:
        """Refuses, or warns of, an input that is evidently of another kind.

        `data` is its first records, and `head` its first bytes, however the chunks are cut.
        """
        if LINE_FEED not in data and b"\r" in data[:-1]:
            raise RecordError(
                InputError,
                0,
                "its lines end in CR alone, so all of it would be one line. "
                "Convert it with: tr '\\r' '\\n'",
            )
        return None

    def check_sizes(self, data: bytes, *, cut_short: bool) -> None:
        """`cut_short` says that the last record is too long, and was not read to its end."""
        limit = self.options.max_record_size
        start = 0
        while cut_short or len(data) - start > limit:
            cut = self.cut_after(data, start)
            end = cut or len(data)
            if (cut_short and not cut) or (
                end - start > limit and len(data[start:end].strip(b"\r\n\xff")) > limit
            ):
                raise RecordError(
                    InputError,
                    self._line_at(data, start),
                    f"the record is over {format_size(limit)}. "
                    "Split it, or raise --max-record-size if there is memory for it.",
                )
            start = end

    def _line_at(self, data: bytes, cut: int) -> int:
        return data.count(self.terminator, 0, cut)

    def _add_checked(self, builder: BatchBuilder, line: int, text: bytes) -> None:
        try:
            text.decode()
        except UnicodeDecodeError as error:
            repaired = text.decode(errors="replace").encode()
            builder.add_bad(*self._invalid(line, error), repaired)
        else:
            builder.add(line, text)

    def _invalid(self, line: int, error: UnicodeDecodeError) -> tuple[int, str, str]:
        """The line, the problem and the fix."""
        text, at = error.object, error.start
        line += text.count(LINE_FEED, 0, at)
        if self.options.encoding != UTF8:
            return line, f"invalid {self.options.encoding}", "Check --encoding"
        column = at - text.rfind(LINE_FEED, 0, at)
        problem = f"invalid UTF-8 (0x{text[at]:02X} at byte {column})"
        return (
            line,
            problem,
            "If the file has another encoding, name it with --encoding. Else repair it",
        )

    def _one_by_one(self, data: bytes) -> Batch:
        builder = BatchBuilder(self.options.on_error)
        texts = data.split(self.terminator)[:-1]
        for line, text in enumerate(texts):
            self._add_checked(builder, line, text)
        return builder.finish(len(texts))


class _Text(Syntax):
    def check_start(self, data: bytes, head: bytes) -> str | None:
        super().check_start(data, head)
        first_line = head.partition(LINE_FEED)[0]
        if first_line.startswith(b'{"') and f'"{self.options.text_field}":'.encode() in first_line:
            return "it looks like JSON Lines, but was read as text. See --input-format."
        return None


class Lines(_Text):
    def parse(self, data: bytes, *, checked: bool) -> Batch:
        lines = with_line_feeds(data)
        return self._one_by_one(lines) if checked else Batch(lines, LINE_FEED)


class Paragraphs(_Text):
    """Runs of lines that are not blank. Every blank line starts at a cut."""

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        found = _BEFORE_BLANK_LINE.search(data, start)
        return found.end() if found else 0

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        lines = with_line_feeds(data)
        builder = BatchBuilder(self.options.on_error)
        # A blank line is put at either end, so that each paragraph has a gap before and after it.
        parts = _BLANK_LINES.split(b"\n\n" + lines + b"\n")
        line = -2
        for gap, text in zip(parts[1:-2:2], parts[2:-1:2], strict=True):
            line += gap.count(LINE_FEED)
            self._add_checked(builder, line, text)
            line += text.count(LINE_FEED)
        return builder.finish(line + parts[-2].count(LINE_FEED) - 1)

    def _line_at(self, data: bytes, cut: int) -> int:
        return super()._line_at(data, cut) + bool(re.compile(rb"[ \t\r]*\n").match(data, cut))


class WholeFile(Syntax):
    has_cuts = False

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        return 0

    def check_start(self, data: bytes, head: bytes) -> None:
        return

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        lines = with_line_feeds(data)
        builder = BatchBuilder(self.options.on_error)
        self._add_checked(builder, 0, lines[:-1])
        return builder.finish(lines.count(LINE_FEED))


class Values(Syntax):
    """Strings from Parquet or Python. Each is one record, whatever it holds."""

    terminator = END_OF_TEXT

    def check_start(self, data: bytes, head: bytes) -> None:
        return

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        return self._one_by_one(data) if checked else Batch(data, END_OF_TEXT)

    def _add_checked(self, builder: BatchBuilder, line: int, text: bytes) -> None:
        if text.startswith(NOT_TEXT):
            builder.add_bad(line, text[1:].decode(), "Put a string there")
        else:
            super()._add_checked(builder, line, text)

    def _invalid(self, line: int, error: UnicodeDecodeError) -> tuple[int, str, str]:
        return line, "invalid UTF-8", "Repair it"


TEXT_SYNTAXES: dict[str, type[Syntax]] = {"line": Lines, "paragraph": Paragraphs, "file": WholeFile}


def with_line_feeds(data: bytes) -> bytes:
    """Every line ends in LF alone, the last one too."""
    if b"\r" in data:  # Far quicker than a replace that finds nothing.
        data = data.replace(b"\r\n", LINE_FEED)
    return data + LINE_FEED if data and not data.endswith(LINE_FEED) else data


def batch_of(
    syntax: Syntax, data: bytes, head: bytes | None, *, cut_short: bool, checked: bool
) -> Batch:
    """`head` is the first bytes of the input, if `data` opens it."""
    warning = None
    if head is not None:
        data = data.removeprefix(BOM_UTF8)
        warning = syntax.check_start(data, head.removeprefix(BOM_UTF8))
    syntax.check_sizes(data, cut_short=cut_short)
    batch = syntax.parse(data, checked=checked)
    batch.warning = warning
    return batch
