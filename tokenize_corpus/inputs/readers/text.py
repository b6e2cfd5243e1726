"""Plain text, in which a record is one line, several lines, or the whole file."""

import re
from functools import cache

from tokenize_corpus.inputs.batches import Batch, BatchBuilder
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.inputs.signatures import doubt_about_text, why_not_text
from tokenize_corpus.options.inputs import UTF8
from tokenize_corpus.util.errors import bad_input
from tokenize_corpus.util.records import LINE_FEED


def text_syntax(options: ReadOptions) -> Syntax:
    kinds: dict[str, type[Syntax]] = {"line": Lines, "paragraph": Passages, "file": WholeFile}
    return Passages(options) if options.separator else kinds[options.record](options)


class Lines(Syntax):
    def check_start(self, data: bytes, head: bytes) -> None:
        super().check_start(data, head)
        if doubt := doubt_about_text(head.decode(errors="replace"), self.options):
            raise bad_input(doubt)

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        lines = _with_line_feeds(data)
        return self._one_by_one(lines) if checked else Batch(lines, LINE_FEED)


class Passages(Lines):
    """Runs of lines between separators, which by default are the blank lines."""

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        found = _separator_patterns(self.options.separator)[0].search(data, start)
        return found.end() if found else 0

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        builder, separator = BatchBuilder(self.options.on_error), self.options.separator
        # A separator is put at either end, so that each passage has a gap before and after it.
        edge = (separator or "").encode() + LINE_FEED
        gaps = _separator_patterns(separator)[1]
        parts = gaps.split(LINE_FEED + edge + _with_line_feeds(data) + edge)
        line = -2
        for gap, text in zip(parts[1:-2:2], parts[2:-1:2], strict=True):
            line += gap.count(LINE_FEED)
            if not separator or text.strip():
                self._add_checked(builder, line, text)
            line += text.count(LINE_FEED)
        return builder.finish(line + parts[-2].count(LINE_FEED) - 1)

    def _line_at(self, data: bytes, cut: int) -> int:
        starts_with_gap = self.cut_after(LINE_FEED + data[cut:], 0) == 1
        return super()._line_at(data, cut) + starts_with_gap


class WholeFile(Syntax):
    """A file that is no text is one bad record here, so that a job can skip it."""

    has_cuts = False
    fix_for_size = f"To read it in parts, pass --record line or paragraph. {Syntax.fix_for_size}"

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        return 0

    def check_signature(self, head: bytes) -> None:
        if self.options.encoding != UTF8:
            super().check_signature(head)

    def check_start(self, data: bytes, head: bytes) -> None:
        return

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        builder, options = BatchBuilder(self.options.on_error), self.options
        if options.encoding == UTF8 and (reason := why_not_text(data, options)):
            builder.add_bad(0, *reason)
        else:
            text = _with_line_feeds(data)[:-1] if options.has_first_rules else data
            self._add_checked(builder, 0, text)
        return builder.finish(line_count(data))


@cache
def _separator_patterns(separator: str | None) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Return patterns for the line end before a separator, and for a gap between passages."""
    if not separator:
        return re.compile(rb"\n(?=[ \t\r]{0,100}\n)"), re.compile(rb"(\n(?:[ \t\r]*\n)+)")
    line = re.escape(separator.encode())
    return re.compile(rb"\n(?=%b\r?\n)" % line), re.compile(rb"(\n(?:%b\n)+)" % line)


def line_count(data: bytes) -> int:
    return data.count(LINE_FEED) + (data[-1:] not in LINE_FEED)


def _with_line_feeds(data: bytes) -> bytes:
    """Return the data with every line, the last one too, ending in LF alone."""
    if b"\r" in data:  # Far quicker than a replace that finds nothing.
        data = data.replace(b"\r\n", LINE_FEED)
    return data + LINE_FEED if data and not data.endswith(LINE_FEED) else data
