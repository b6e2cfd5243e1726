"""A syntax says where the records in some bytes end, and how to get their texts out."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from dataclasses import dataclass

from tokenize_corpus.inputs.batches import Batch, BatchBuilder, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.signatures import why_not_text
from tokenize_corpus.options.inputs import LONGEST_SEPARATOR, UTF8
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import bad_input
from tokenize_corpus.util.records import LINE_FEED

# `cut_after` looks at no more than this many bytes from where a cut's line end is.
LOOKAHEAD = LONGEST_SEPARATOR + 28
# A record's size leaves out its line end and a byte order mark. This is ample room for them.
RECORD_SLACK = 1024


@dataclass(frozen=True)
class Syntax(ABC):
    options: ReadOptions

    terminator = LINE_FEED
    has_cuts = True
    # Whether a cut can be found from the middle of a file, so that workers can read byte ranges.
    has_ranges = True
    fix_for_size = "Split it, or raise --max-record-size if there is memory for it."

    def opened(self, name: str, blocks: ByteBlocks) -> tuple["Syntax", ByteBlocks]:
        """Begin to read the input `name`. Return the syntax of its records, and blocks to cut."""
        return self, blocks

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        """Return the first cut, which is the end of a record, after `start`, or else 0."""
        return data.find(self.terminator, start) + 1

    def next_cut(self, data: bytes, cut: int) -> int:
        """Do as `cut_after` does, for a place that is known to be a cut."""
        return self.cut_after(data, cut)

    @abstractmethod
    def parse(self, data: bytes, *, checked: bool) -> Batch:
        """Return the records between two cuts. Unless `checked`, they may hold invalid UTF-8."""

    def batch(self, data: bytes, head: bytes | None, *, cut_short: bool, checked: bool) -> Batch:
        """Check and parse a chunk. `head` is the first bytes of the input, if `data` opens it."""
        warning = None
        if head is not None:
            data = data.removeprefix(BOM_UTF8)
            warning = self.check_start(data, head.removeprefix(BOM_UTF8))
        self._check_sizes(data, cut_short=cut_short)
        batch = self.parse(data, checked=checked)
        batch.warning = warning
        return batch

    def check_signature(self, head: bytes) -> None:
        """Refuse an input whose first stored bytes show that it is no text."""
        if reason := why_not_text(head, self.options):
            raise bad_input(f"{'. '.join(reason)}.")

    def check_start(self, data: bytes, head: bytes) -> str | None:
        """Refuse an input that is evidently of another kind, or return a warning about it.

        `data` is its first records, and `head` its first bytes, however the chunks are cut.
        """
        if LINE_FEED not in data and b"\r" in data[:-1]:
            problem = "its lines end in CR alone, so all of it would be one line"
            raise bad_input(f"{problem}. Convert it with: tr '\\r' '\\n'")
        return None

    def _check_sizes(self, data: bytes, *, cut_short: bool) -> None:
        """Refuse a record that is too long. `cut_short` says that the last one is."""
        limit = self.options.max_record_size
        start = 0
        while cut_short or len(data) - start > limit:
            cut = self.next_cut(data, start)
            end = cut or len(data)
            if (cut_short and not cut) or (
                end - start > limit and len(data[start:end].strip(b"\r\n\xff")) > limit
            ):
                problem = f"the record is over {format_size(limit)}. {self.fix_for_size}"
                raise bad_input(problem, self._line_at(data, start))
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
        """Return the line of an invalid byte, the problem and the fix."""
        text, at = error.object, error.start
        line += text.count(LINE_FEED, 0, at)
        if self.options.encoding != UTF8:
            return line, f"invalid {self.options.encoding}", "Check --encoding"
        column = at - text.rfind(LINE_FEED, 0, at)
        fix = "If the file has another encoding, name it with --encoding. Else repair it"
        return line, f"invalid UTF-8 (0x{text[at]:02X} at byte {column})", fix

    def _one_by_one(self, data: bytes) -> Batch:
        builder = BatchBuilder(self.options.on_error)
        texts = data.split(self.terminator)[:-1]
        for line, text in enumerate(texts):
            self._add_checked(builder, line, text)
        return builder.finish(len(texts))
