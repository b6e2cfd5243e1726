"""The fast engine runs the C++ kernel, and compares samples of its work with the library."""

from functools import partial

from tokenize_corpus.core.errors import DisagreementError, InvalidTextError, RecordError
from tokenize_corpus.core.records import END_OF_TEXT, Records
from tokenize_corpus.core.tokens import Counts, IdArrays
from tokenize_corpus.engines.kernel import _kernel
from tokenize_corpus.engines.library_engine import id_line, piece_line
from tokenize_corpus.engines.long_records import encode_text, encode_texts
from tokenize_corpus.engines.missing_words import encode_words
from tokenize_corpus.engines.rules.choice import kernel_rules
from tokenize_corpus.engines.rules.unigram import UnigramRules, UnsupportedError
from tokenize_corpus.engines.rules.words import WordRules
from tokenize_corpus.engines.samples import probes_for, sample_of
from tokenize_corpus.tokenizer.framing import Framing
from tokenize_corpus.tokenizer.library import Library

# Each worker has a cache of this size, which holds about two million words.
CACHE_BYTES = 96 << 20
# The full cache is started only after this many bytes, since clearing it takes time.
_WORTH_THE_CACHE = 1 << 16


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
    """The constructor raises UnsupportedError for a tokenizer that the kernel cannot equal."""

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
        rules = kernel_rules(library)
        try:
            self._encoder = _kernel_encoder(library, rules, portable)
        except _kernel.Unsupported as reason:
            raise UnsupportedError(str(reason)) from None
        if not self._passes(probes_for(rules)):
            raise UnsupportedError("the kernel failed its self-test against the installed library")
        self._cache_bytes, self._bytes_seen = cache_bytes, 0
        self._encoder.start_cache(min(cache_bytes, 4 * _WORTH_THE_CACHE))

    def encode(self, records: Records) -> FastTokens:
        if self._bytes_seen < _WORTH_THE_CACHE <= self._bytes_seen + len(records.data):
            self._encoder.start_cache(self._cache_bytes)
        self._bytes_seen += len(records.data)
        try:
            tokens = self._encoder.encode(records.data, records.terminator[0])
        except _kernel.InvalidUtf8:
            raise InvalidTextError from None
        except RecordError:  # The error may be about one word, so find the record that holds it.
            encode_texts(self._library, records.texts())
            raise
        for start, text, whole in sample_of(records):
            index = tokens.record_at(start)
            agreed = self._agrees(tokens, index, text) if whole else self._passes([text])
            if not agreed:
                raise RecordError(
                    DisagreementError,
                    index,
                    "the fast engine disagrees with the library on this record, so the run was "
                    "stopped. Pass --engine library, and please report the record and the model.",
                )
        return FastTokens(tokens, self._framing)

    def _passes(self, probes: list[str]) -> bool:
        data = b"".join(probe.encode() + END_OF_TEXT for probe in probes)
        try:
            tokens = self._encoder.encode(data, END_OF_TEXT[0])
            return all(self._agrees(tokens, index, probe) for index, probe in enumerate(probes))
        except RecordError:
            return False

    def _agrees(self, tokens: _kernel.Tokens, index: int, text: str) -> bool:
        ids, pieces = encode_text(self._library, index, text)
        found = tokens.line(False, index), tokens.line(True, index)
        return found == (id_line(ids), piece_line(pieces))


def _kernel_encoder(
    library: Library, rules: UnigramRules | WordRules, portable: bool
) -> _kernel.Encoder | _kernel.CachingEncoder:
    """Build an encoder that does not refer to the engine, as such a cycle is never collected."""
    if isinstance(rules, UnigramRules):
        ask = partial(encode_text, library)
        return _kernel.Encoder(_kernel.Model(rules), rules.normalize, ask, portable)
    _kernel.check_character_map(rules.character_map)
    ask_words = partial(encode_words, library, rules.spelled_ids)
    return _kernel.CachingEncoder(rules, ask_words, portable)
