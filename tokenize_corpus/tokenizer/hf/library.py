"""The `hf` backend: the tokenizers library, with nothing cut, padded, added or random."""

import os
import re
from functools import cached_property
from typing import Any

import msgspec
import tokenizers
from tokenizers import models

from tokenize_corpus.options.tokenizer import IdLayout, TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.hf.loading import load_tokenizer
from tokenize_corpus.tokenizer.library import (
    Boundary,
    Encoded,
    Library,
    Preview,
    encode_each,
    is_library_failure,
)
from tokenize_corpus.tokenizer.model_files import ModelFiles

_PARALLELISM = "TOKENIZERS_PARALLELISM"


class _Entry(msgspec.Struct, array_like=True, gc=False):
    piece: str
    score: float


class UnigramModel(msgspec.Struct):
    vocab: list[_Entry]
    unk_id: int | None
    byte_fallback: bool


class _UnigramSpec(msgspec.Struct):
    model: UnigramModel


class HfLibrary(Library):
    backend = "hf"

    def __init__(
        self, files: ModelFiles, options: TokenizerOptions, preview: Preview | None = None
    ) -> None:
        self.files, self._process = files, os.getpid()
        self._loaded = loaded = load_tokenizer(files, options, preview)
        self.hidden_names, self._hiding_key = loaded.hidden_names, options.hiding_key
        self.real_names = {hidden: real for real, hidden in self.hidden_names.items()}
        self.tokenizer = tokenizer = loaded.tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        if isinstance(tokenizer.model, models.BPE):
            tokenizer.model.dropout = None
        tokenizer.add_special_tokens(list(options.special_tokens))

        self.sha256 = loaded.sha256
        self.versions = {"tokenizers": tokenizers.__version__, **loaded.versions}
        self.id_layout = options.id_layout or self._layout()
        added = [token for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
        self.control_tokens = [self._real(token.content) for token in added if token.special]
        cut_at = {self._real(token.content) for token in added}
        self.user_defined_symbols = loaded.user_defined_symbols
        self.uncut_symbols = [s for s in loaded.user_defined_symbols if s not in cut_at]
        self.model_size = tokenizer.get_vocab_size(with_added_tokens=False)
        self._unigram_json = None
        if isinstance(tokenizer.model, models.Unigram):
            # Only the JSON tells Unigram's unknown id. Parsed, it would take 70 MB for XLM-R.
            self._unigram_json = tokenizer.to_str().encode()
            unk_id = re.search(rb'[{,]"unk_id":(\d+)', self._unigram_json)
            self.unknown_id = int(unk_id[1]) if unk_id else None
        else:
            unknown = tokenizer.model.unk_token
            self.unknown_id = tokenizer.token_to_id(unknown) if unknown else None

    def encode(self, texts: list[str]) -> list[Encoded]:
        # Texts go one at a time, because encode_batch starts threads, which do not survive a fork.
        problem = "the tokenizer rejects it: {}. Remove it, or use another tokenizer."
        return encode_each(self._encode_text, texts, problem)

    def _encode_text(self, text: str) -> Encoded:
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        pieces = encoding.tokens
        has_hidden = self._hiding_key in "".join(pieces)
        return Encoded(encoding.ids, list(map(self._real, pieces)) if has_hidden else pieces)

    def _real(self, piece: str) -> str:
        """Put the real name in place of a hidden one, which may have taken in spaces."""
        name = piece.strip()
        return piece.replace(name, self.real_names[name]) if name in self.real_names else piece

    def encode_in_bulk(self, texts: list[str]) -> list[Encoded]:
        # The call for a batch finds no offsets, which saves a third of the time. It is used only
        # where its threads are off, and we turn them off only in a forked worker.
        if os.getpid() != self._process:
            os.environ[_PARALLELISM] = "false"
        if os.environ.get(_PARALLELISM) != "false":
            return self.encode(texts)
        try:
            encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        except BaseException as error:
            if not is_library_failure(error):
                raise
            return self.encode(texts)  # That way raises an error which names the record.
        results = []
        for text, encoding in zip(texts, encodings, strict=True):
            ids = encoding.ids
            try:
                results.append(Encoded(ids, list(map(self._fixed_pieces.__getitem__, ids))))
            except KeyError:
                results += self.encode([text])
        return results

    @cached_property
    def _fixed_pieces(self) -> dict[int, str]:
        """Return the piece of each id, except for ids whose piece depends on the text."""
        if self.has_shared_ids():
            return {}
        pieces = self.vocabulary()
        for number, token in self.tokenizer.get_added_tokens_decoder().items():
            is_changed = token.normalized and self.normalize(token.content) != token.content
            if is_changed or token.lstrip or token.rstrip:
                del pieces[number]
        if self._unigram_json and self.unknown_id is not None:
            pieces.pop(self.unknown_id, None)
        return pieces

    def has_shared_ids(self) -> bool:
        """Say whether two tokens have one id. The library then writes only one of them as JSON."""
        ids = self.tokenizer.get_vocab().values()
        return len(set(ids)) < len(ids)

    def always_cuts(self, text: str, token: int) -> bool:
        if "FixedLength" in repr(self.tokenizer.pre_tokenizer):  # Its cuts depend on the start.
            return False
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        if encoding.token_to_word(token - 1) != encoding.token_to_word(token):
            return True
        is_bpe = isinstance(self.tokenizer.model, models.BPE)
        return is_bpe and self._starts_a_word(encoding.tokens, token)

    def token_id(self, token: str) -> int | None:
        number: int | None = self.tokenizer.token_to_id(self.hidden_names.get(token, token))
        return number

    def vocabulary(self) -> dict[int, str]:
        pieces: dict[int, Any]
        if self._unigram_json:  # Unigram may list a piece twice, but its ids have no gaps.
            pieces = dict(enumerate(map(self.tokenizer.id_to_token, range(self.id_count()))))
        else:
            pieces = {number: piece for piece, number in self.tokenizer.get_vocab().items()}
        return {number: self.real_names.get(piece, piece) for number, piece in pieces.items()}

    def id_count(self) -> int:
        largest = self.model_size - 1 if self._unigram_json else self._loaded.largest_id
        if largest is None:
            return super().id_count()
        return max([largest, *self.tokenizer.get_added_tokens_decoder()]) + 1

    def decode(self, pieces: list[str]) -> str:
        decoder = self.tokenizer.decoder
        return str(decoder.decode(pieces)) if decoder and pieces else " ".join(pieces)

    def special_kinds(self) -> dict[str, str]:
        added = sorted(self.tokenizer.get_added_tokens_decoder().items())
        return {self._real(token.content): "added" for _, token in added}

    def normalize(self, text: str) -> str:
        normalizer = self.tokenizer.normalizer
        return str(normalizer.normalize_str(text)) if normalizer else text

    def scores(self) -> dict[str, float]:
        if not self._unigram_json:
            return {}
        return {entry.piece: entry.score for entry in self.unigram_model().vocab}

    def unigram_model(self) -> UnigramModel:
        assert self._unigram_json
        return msgspec.json.decode(self._unigram_json, type=_UnigramSpec).model

    def unknown_texts(self, text: str) -> list[str]:
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        places = zip(encoding.ids, encoding.offsets, strict=True)
        return [text[start:end] for number, (start, end) in places if number == self.unknown_id]

    def boundary_token(self, boundary: Boundary) -> str | None:
        stated = self._loaded.boundary_tokens.get(boundary)
        is_usable = stated and self.token_id(stated) is not None
        return stated if is_usable else super().boundary_token(boundary)

    def to_json(self) -> str:
        return self._unigram_json.decode() if self._unigram_json else str(self.tokenizer.to_str())

    def _token_at(self, number: int) -> str | None:
        token = self.tokenizer.id_to_token(number) if 0 <= number < 1 << 32 else None
        return self._real(token) if token else None

    def _layout(self) -> IdLayout | None:
        if self.token_id("▁") is None and not self._loaded.converted_from_spm:
            return None
        return layouts.layout_by_head([self._token_at(i) for i in range(len(layouts.XLMR_HEAD))])

    def _own_token(self, boundary: Boundary) -> str | None:
        """Return the one token that the post-processor would put before, or after, a text."""
        try:
            encoding = self.tokenizer.encode("a")
        except Exception:  # A model with no unknown token may reject any text.
            return None
        added = encoding.special_tokens_mask
        if boundary == "pad" or 0 not in added:
            return None
        inwards = 1 if boundary == "bos" else -1
        tokens = encoding.tokens[::inwards][: added[::inwards].index(0)]
        return self._real(tokens[0]) if len(tokens) == 1 else None
