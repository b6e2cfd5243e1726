"""The `tiktoken` backend: `Encoding.encode_ordinary`, with records cut at special tokens."""

import unicodedata
from collections.abc import Callable
from functools import cache, cached_property

import tiktoken

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.byte_alphabet import bytes_of, spell
from tokenize_corpus.tokenizer.layouts import LayoutError
from tokenize_corpus.tokenizer.library import Boundary, CuttingLibrary, Encoded, encode_each
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.tiktoken.families import END_OF_TEXT
from tokenize_corpus.tokenizer.tiktoken.loading import load_definition
from tokenize_corpus.util.errors import UsageError


class TiktokenLibrary(CuttingLibrary):
    """A record's ids follow from `cuts`, `composes`, `pattern` and `ranks`, in that order.

    A long record is never cut, since a pattern may look any distance ahead.
    """

    backend = "tiktoken"
    id_layout = None
    unknown_id = None

    def __init__(self, files: ModelFiles, options: TokenizerOptions) -> None:
        if options.id_layout:
            fix = "Leave out --id-layout"
            raise LayoutError(options.model, options.id_layout, "it has ids of its own", fix)
        definition = load_definition(files, options)
        # The id of each ordinary token, which is also its rank. Every single byte has one.
        self.ranks = definition.ranks
        self.pattern = definition.pattern
        # Qwen's own tokenizer brings text into Unicode's form NFC first.
        self.composes = options.pattern == "qwen2" and not options.is_plain_library
        self.files, self.plain_ids = files, definition.plain_ids
        self._added_ids = {**definition.control_ids, **definition.plain_ids}
        self._boundary_tokens = definition.boundary_tokens
        self.sha256 = definition.sha256
        self.versions = {"tiktoken": tiktoken.__version__}
        self.model_size = max(max(self.ranks.values()), *self._added_ids.values(), 0) + 1

        # The piece of each id that is no ordinary token. Of two names, the first is the piece.
        added = reversed(self._added_ids.items())
        self.whole_tokens = {n: token for token, n in added if self.ranks.get(token.encode()) != n}
        self._id_count = self.model_size
        self.special_ids = {token: self._admit(token) for token in options.special_tokens}
        kept = {**self.plain_ids, **self.special_ids}
        self._set_cuts(kept, definition.control_ids, definition.flags, options)

    def _admit(self, token: str) -> int:
        """Return the id of one of the user's special tokens, which is new if the model lacks it."""
        if (number := self._added_ids.get(token, self.ranks.get(token.encode()))) is not None:
            return number
        if (spelled := bytes_of(token)) in self.ranks:
            raise UsageError(
                f"--special-token {token!r}: that is how the piece for {spelled!r} is spelled, so "
                "the two could not be told apart. Give the text itself, or another token."
            )
        self.whole_tokens[self._id_count] = token
        self._id_count += 1
        return self._id_count - 1

    @cached_property
    def encoding(self) -> tiktoken.Encoding:
        # Its special token is never allowed. With none at all, encode() would be much slower.
        unused = {END_OF_TEXT: self._id_count}
        return tiktoken.Encoding(
            "", pat_str=self.pattern, mergeable_ranks=self.ranks, special_tokens=unused
        )

    @cached_property
    def _piece_of_id(self) -> Callable[[int], str]:
        # Spelling all pieces at once would take a third of the time to load them.
        decode = self.encoding.decode_single_token_bytes
        return cache(lambda number: spell(decode(number)))

    def finish_loading(self) -> None:
        _ = self.encoding  # Forked workers then share it.

    def _encode_uncut(self, texts: list[str]) -> list[Encoded]:
        problem = "tiktoken rejects it: {}. Remove it, or cut it into shorter records."
        return encode_each(self._encode_text, texts, problem)

    def _encode_text(self, text: str) -> Encoded:
        # This equals encode_ordinary(), but raises an error where that one would crash.
        ids = self.encoding.encode(self.normalize(text), disallowed_special=())
        return Encoded(ids, list(map(self._piece_of_id, ids)))

    def token_id(self, token: str) -> int | None:
        for ids in (self.special_ids, self._added_ids):
            if token in ids:
                return ids[token]
        spelled = bytes_of(token)
        return None if spelled is None else self.ranks.get(spelled)

    def piece_of(self, token: str) -> str:
        number = self.special_ids.get(token, self._added_ids.get(token))
        return token if number is None else self.whole_tokens.get(number) or spell(token.encode())

    def vocabulary(self) -> dict[int, str]:
        ordinary = zip(self.ranks.values(), map(spell, self.ranks), strict=True)
        return dict(ordinary) | self.whole_tokens

    def id_count(self) -> int:
        return self._id_count

    def decode(self, pieces: list[str]) -> str:
        whole = self._whole_pieces
        parts = (piece.encode() if piece in whole else bytes_of(piece) or b"" for piece in pieces)
        return b"".join(parts).decode(errors="replace")

    @cached_property
    def _whole_pieces(self) -> set[str]:
        return set(self.whole_tokens.values())

    def special_kinds(self) -> dict[str, str]:
        ids = self._added_ids | self.special_ids
        by_id = sorted(ids, key=ids.__getitem__)
        kinds = dict.fromkeys(self.plain_ids, "added") | dict.fromkeys(self.special_ids, "cut at")
        return {token: kinds.get(token, "control") for token in by_id}

    def normalize(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self.composes else text

    def _own_token(self, boundary: Boundary) -> str | None:
        return self._boundary_tokens.get(boundary)
