"""The fast engine runs the C++ kernel, and compares samples of its work with the library."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, cast

from tokenize_corpus.engine.library_engine import id_line, piece_line
from tokenize_corpus.engine.long_records import encode_text
from tokenize_corpus.engine.rules import Rules, UnsupportedError
from tokenize_corpus.engine.samples import probes_for, sample_of
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.rows import ID_BYTES, ID_WIDTHS, Counts, Rows
from tokenize_corpus.tokenizer.framing import Framing
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import DisagreementError, InvalidTextError, RecordError
from tokenize_corpus.util.records import END_OF_TEXT, Records

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.hf.library import HfLibrary
    from tokenize_corpus.tokenizer.spm.library import SpmLibrary
    from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary
# Each worker has a cache of this size, which holds about a million words.
CACHE_BYTES = 48 << 20
# This turns Python's strings into records, more quickly than Python does.
joined_texts = _kernel.joined_texts


class HeadStart:
    """The kernel reads a tokenizer.json in a thread of its own, while the library loads it too."""

    def __init__(self) -> None:
        self._tables: _kernel.Tables | None = None

    def begin(self, content: bytes) -> None:
        self._tables = _kernel.Tables.of_json(content)

    def tables(self) -> _kernel.Tables | None:
        """Return the file's pieces and merges, unless the kernel was not shown it or failed."""
        with suppress(_kernel.Unsupported):
            if self._tables:
                self._tables.wait()
            return self._tables
        return None


def kernel_rules(library: Library, head_start: HeadStart | None = None) -> Rules:
    """Return what the kernel needs to equal `library`, or raise UnsupportedError with a reason."""
    # Each module imports its backend's library, which takes time.
    if library.backend == "hf":
        from tokenize_corpus.engine.rules.hf import hf_rules

        return hf_rules(cast("HfLibrary", library), head_start.tables() if head_start else None)
    if library.backend == "spm":
        from tokenize_corpus.engine.rules.spm import spm_rules

        return spm_rules(cast("SpmLibrary", library))
    if library.backend == "tiktoken":
        from tokenize_corpus.engine.rules.tiktoken import tiktoken_rules

        return tiktoken_rules(cast("TiktokenLibrary", library))
    raise UnsupportedError(f"the kernel has no rules for the {library.backend} backend")


class FastTokens:
    def __init__(self, tokens: _kernel.Tokens, framing: _kernel.Framing) -> None:
        self._tokens = tokens
        self._framing = framing

    def counts(self) -> Counts:
        return Counts(*self._tokens.counts(self._framing))

    def piece_lines(self) -> bytes:
        return self._tokens.lines(True, self._framing)

    def id_lines(self) -> bytes:
        return self._tokens.lines(False, self._framing)

    def rows(self, dtype: str = "int32") -> Rows:
        return Rows.from_bytes(*self._tokens.arrays(self._framing, ID_WIDTHS[dtype]), dtype)

    def kept_records(self) -> list[int]:
        counts = self.counts()
        if not counts.skipped_records:
            return list(range(counts.records))
        _, lengths = self._tokens.arrays(_kernel.Framing(None, None, False), ID_BYTES)
        return [i for i, length in enumerate(memoryview(lengths).cast("i")) if length]


class FastEngine:
    """Any number of threads may call `encode` at once. They share the kernel's tables.

    The constructor raises UnsupportedError for a tokenizer that the kernel cannot equal.
    """

    name = "fast"

    def __init__(
        self,
        library: Library,
        framing: Framing,
        head_start: HeadStart | None = None,
        *,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        self._library = library
        bos, eos = (token.id if token else None for token in (framing.bos, framing.eos))
        self._framing = _kernel.Framing(bos, eos, framing.skip_empty)
        try:
            rules = kernel_rules(library, head_start)
            # It must not refer to the engine, since a cycle through the kernel is never collected.
            ask = partial(encode_text, library)
            tokenizer = _kernel.Tokenizer(rules.vocabulary, rules.steps, rules.model, ask)
            self._new_encoder = partial(_kernel.Encoder, tokenizer, cache_bytes)
            self._idle = [self._new_encoder()]
        except _kernel.Unsupported as reason:
            raise UnsupportedError(str(reason)) from None
        if not self._passes(self._idle[0], probes_for(rules)):
            raise UnsupportedError("the kernel failed its self-test against the installed library")

    def encode(self, records: Records) -> FastTokens:
        try:
            encoder = self._idle.pop()  # Popping and appending are atomic, so no lock is needed.
        except IndexError:
            encoder = self._new_encoder()
        try:
            tokens = encoder.encode(records.data, records.terminator[0])
            self._check_sample(encoder, records, tokens)
        except _kernel.InvalidUtf8:
            raise InvalidTextError from None
        finally:
            self._idle.append(encoder)
        return FastTokens(tokens, self._framing)

    def _check_sample(
        self, encoder: _kernel.Encoder, records: Records, tokens: _kernel.Tokens
    ) -> None:
        for start, text, whole in sample_of(records):
            index = tokens.record_at(start)
            agreed = self._agrees(tokens, index, text) if whole else self._passes(encoder, [text])
            if not agreed:
                raise RecordError(
                    DisagreementError,
                    index,
                    "the fast engine disagrees with the library on this record, so the run was "
                    "stopped. Pass --engine library, and please report the record and the model.",
                )

    def _passes(self, encoder: _kernel.Encoder, probes: list[str]) -> bool:
        data = b"".join(probe.encode() + END_OF_TEXT for probe in probes)
        try:
            tokens = encoder.encode(data, END_OF_TEXT[0])
            return all(self._agrees(tokens, index, probe) for index, probe in enumerate(probes))
        except RecordError:
            return False

    def _agrees(self, tokens: _kernel.Tokens, index: int, text: str) -> bool:
        ids, pieces = encode_text(self._library, index, text)
        found = tokens.line(False, index), tokens.line(True, index)
        return found == (id_line(ids), piece_line(pieces))
