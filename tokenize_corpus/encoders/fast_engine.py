"""The kernel, kept honest by the library."""

from tokenize_corpus.core.errors import DisagreementError, InvalidTextError, RecordError
from tokenize_corpus.core.records import END_OF_TEXT, Records
from tokenize_corpus.core.tokens import Counts, IdArrays
from tokenize_corpus.encoders.framing import Framing
from tokenize_corpus.encoders.library import Encoded, Library
from tokenize_corpus.encoders.library_engine import id_line, piece_line
from tokenize_corpus.encoders.long_records import encode_text
from tokenize_corpus.encoders.samples import probes_for, sample_of
from tokenize_corpus.encoders.unigram_rules import UnsupportedError
from tokenize_corpus.native import _kernel

# For each worker: two million words, and room for the longer ones.
CACHE_BYTES = 96 << 20
_SELF_TEST_CACHE_BYTES = 1 << 18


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

    def arrays(self) -> IdArrays:
        return IdArrays(*self._tokens.arrays(self._framing))

    def kept_records(self) -> list[int]:
        counts = self.counts()
        if not counts.skipped_records:
            return list(range(counts.records))
        _, lengths = self._tokens.arrays(_kernel.Framing(None, None, False))
        return [i for i, length in enumerate(memoryview(lengths).cast("i")) if length]


class FastEngine:
    """Raises UnsupportedError for a tokenizer that it cannot run exactly."""

    name = "fast"

    def __init__(
        self,
        library: Library,
        framing: Framing,
        *,
        cache_bytes: int = CACHE_BYTES,
        portable: bool = False,
    ) -> None:
        self._library = library
        bos, eos = (token.id if token else None for token in (framing.bos, framing.eos))
        self._framing = _kernel.Framing(bos, eos, framing.skip_empty)
        rules = library.unigram_rules()
        try:
            model = _kernel.Model(rules)
        except _kernel.Unsupported as reason:
            raise UnsupportedError(str(reason)) from None

        # Not a method: the garbage collector cannot see a cycle that runs through the kernel.
        def ask_library(index: int, text: str) -> Encoded:
            return encode_text(library, index, text)

        def new_encoder(size: int) -> _kernel.Encoder:
            return _kernel.Encoder(model, rules.normalize, ask_library, size, portable)

        if not self._passes(new_encoder(_SELF_TEST_CACHE_BYTES), probes_for(rules)):
            raise UnsupportedError("the kernel failed its self-test against the installed library")
        self._encoder = new_encoder(cache_bytes)

    def encode(self, records: Records) -> FastTokens:
        try:
            tokens = self._encoder.encode(records.data, records.terminator[0])
        except _kernel.InvalidUtf8:
            raise InvalidTextError from None
        for start, text, whole in sample_of(records):
            index = tokens.record_at(start)
            if whole:
                agreed = self._agrees(tokens, index, text)
            else:
                agreed = self._passes(self._encoder, [text])
            if not agreed:
                raise RecordError(
                    DisagreementError,
                    index,
                    "the fast engine disagrees with the library on this record, so the run was "
                    "stopped. Pass --engine library, and please report the record and the model.",
                )
        return FastTokens(tokens, self._framing)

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
