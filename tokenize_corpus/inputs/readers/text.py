"""Plain text, in which a record is a line, a paragraph or the whole file; and Python's strings."""

import re
from collections.abc import Iterator

from tokenize_corpus.inputs.batches import (
    Batch,
    BatchBuilder,
)
from tokenize_corpus.inputs.blocks import read_blocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, InputFormat, Segment
from tokenize_corpus.inputs.readers.syntax import Syntax, Values, blocks_of_strings
from tokenize_corpus.options.inputs import DEFAULT_TEXT_FIELD, UTF8
from tokenize_corpus.util.records import LINE_FEED

_BEFORE_BLANK_LINE = re.compile(rb"\n(?=[ \t\r]{0,100}\n)")
_BLANK_LINES = re.compile(rb"(\n(?:[ \t\r]*\n)+)")


class TextInput(InputFormat):
    name = "text"
    suffixes: tuple[str, ...] = (".txt",)
    record_noun = "line"
    is_text = True

    def syntax(self, options: ReadOptions) -> Syntax:
        kinds: dict[str, type[Syntax]] = {"line": Lines, "paragraph": Paragraphs, "file": WholeFile}
        return kinds[options.record](options)

    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        file = source.file
        content = file if file and self.has_ranges(source, options) else read_blocks(source)
        packed, end = bool(file and source.compression), file.size if file else 0
        yield Segment(index, 0, self.syntax(options), content, packed, stored_end=end)

    def is_divisible(self, source: Input, options: ReadOptions) -> bool:
        return self.has_ranges(source, options) and self.syntax(options).has_cuts

    def has_ranges(self, source: Input, options: ReadOptions) -> bool:
        """Say whether workers can read byte ranges of the file themselves."""
        return not source.compression and options.encoding == UTF8


class _Text(Syntax):
    def check_start(self, data: bytes, head: bytes) -> str | None:
        super().check_start(data, head)
        first_line = head.partition(LINE_FEED)[0]
        if first_line.startswith(b'{"') and f'"{self.options.text_field}":'.encode() in first_line:
            return "it looks like JSON Lines, but was read as text. See --input-format."
        is_chosen = self.options.input_format or self.options.were_accepted
        if not is_chosen and self.options.record == "line" and _is_header(first_line):
            return "it looks like a table, but was read as text. See --input-format."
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


def _is_header(line: bytes) -> bool:
    """Tell whether the line lists names of columns, and `text` is one of them."""
    names = [name.strip(b'"').lower() for name in re.split(rb"[,;\t|]", line.rstrip(b"\r"))]
    is_plain = all(re.fullmatch(rb"[\w.-]*", name) for name in names)
    return is_plain and len(names) > 1 and DEFAULT_TEXT_FIELD.encode() in names


def with_line_feeds(data: bytes) -> bytes:
    """Return the data with every line, the last one too, ending in LF alone."""
    if b"\r" in data:  # Far quicker than a replace that finds nothing.
        data = data.replace(b"\r\n", LINE_FEED)
    return data + LINE_FEED if data and not data.endswith(LINE_FEED) else data


class StringsInput(InputFormat):
    name = "strings"
    record_noun = "item"

    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        yield Segment(index, 0, Values(options), blocks_of_strings(source.strings))
