"""A tokenizer as its own library runs it. Its result is the definition of what is right."""

import re
from abc import ABC, abstractmethod
from collections.abc import (
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    MutableSequence,
    Sequence,
)
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

from tokenize_corpus.options.tokenizer import Backend, IdLayout, TokenizerOptions
from tokenize_corpus.tokenizer.config_tokens import named_token
from tokenize_corpus.tokenizer.model_files import MODEL_CONFIG, ModelFiles
from tokenize_corpus.util.errors import InputError, RecordError, TokenizeCorpusError, UsageError

Boundary = Literal["bos", "eos", "pad"]
# A function that is shown the tokenizer.json which the library is about to load.
Preview = Callable[[bytes], None]

_CONVENTIONAL = {"bos": ["<s>"], "eos": ["</s>"], "pad": ["<pad>", "[PAD]"]}


class Token(NamedTuple):
    piece: str
    id: int


class Encoded(NamedTuple):
    ids: MutableSequence[int]
    pieces: list[str]


def hidden_names(
    controls: Iterable[str], backend: Backend, options: TokenizerOptions
) -> dict[str, str]:
    """Return a name that no text holds for each control token that is to be read as text.

    The token is then matched under that name alone, which only a template can put into a record.
    """
    by_default = backend == "hf" and options.is_plain_library and not options.literal_specials
    if options.match_specials or by_default:
        return {}
    hidden = (token for token in controls if token not in options.special_tokens)
    # A name ends in a bar, since normalising could join a ">" with a mark that follows it.
    return {token: f"<{options.hiding_key}{token.encode().hex()}|" for token in hidden}


def alternatives(tokens: Iterable[str]) -> str:
    """Return a pattern that matches the longest of the tokens."""
    ordered = sorted(tokens, key=lambda token: (-len(token), token))
    return "|".join(map(re.escape, ordered)) or "(?!)"


def occurring(tokens: Collection[str], text: str) -> list[str]:
    """Search first for how the tokens start: Llama 4's 2,048 would take 0.35 s for each MB."""
    starts = {start for start in {token[:2] for token in tokens} if start in text}
    return sorted(token for token in tokens if token[:2] in starts and token in text)


class Library(ABC):
    backend: Backend
    files: ModelFiles
    # There is no layout if the tokenizer's ids follow neither of the two.
    id_layout: IdLayout | None
    sha256: str
    versions: dict[str, str]
    unknown_id: int | None
    # How many ids belong to the model itself, and not to tokens that were added to it.
    model_size: int
    # User-defined symbols of a SentencePiece model at which records are not cut.
    uncut_symbols: Sequence[str] = ()
    # The tokens that the model marks as special, such as </s>.
    control_tokens: Collection[str]
    # The hidden name of each control token that is ordinary text where a record spells it.
    hidden_names: dict[str, str]

    def with_controls(self, text: str) -> str:
        """Respell the control tokens in a trusted text, such as a template, so that they match."""
        if present := occurring(self.control_tokens, text):
            self.refuse_overlaps()
        return re.sub(alternatives(present), lambda t: self.hidden_names.get(t[0], t[0]), text)

    def refuse_overlaps(self) -> None:
        """Refuse an added token that would take in the start of a hidden name, as `<<` can."""
        for control, name in islice(self.hidden_names.items(), 1):
            for token in self.special_kinds():
                before = token.rpartition("<")[0]
                last = self.encode([before + name])[0].pieces[-1] if before else None
                if last and last.strip() != self.piece_of(control).strip():
                    raise UsageError(
                        f"the token {token!r} would break up a template's control token that "
                        f"follows {before!r}. Pass --match-specials, or do not add that token."
                    )

    @property
    def unknown_token(self) -> str | None:
        """The control token for unknown text. Mistral's byte-level models have an unused one."""
        own = (t for t in self.control_tokens if self.token_id(t) == self.unknown_id)
        return next(own, "<unk>" if "<unk>" in self.control_tokens else None)

    def finish_loading(self) -> None:  # noqa: B027 (most libraries have nothing to wait for)
        """Wait for work in the background, which would not survive a fork."""

    @abstractmethod
    def encode(self, texts: list[str]) -> list[Encoded]:
        """Tokenize each text. Raise RecordError for one that the library rejects."""

    def encode_in_bulk(self, texts: list[str]) -> list[Encoded]:
        """Return what `encode` does, by the library's quickest call."""
        return self.encode(texts)

    def always_cuts(self, text: str, token: int) -> bool:
        """Tell whether it is sure that, in any context, the text can be cut before this token."""
        return False

    def _starts_a_word(self, pieces: list[str], token: int) -> bool:
        """Tell whether no piece of a BPE vocabulary could join this one to the one before."""
        return pieces[token].startswith("▁") and pieces[token - 1][-1:] not in self._before_spaces

    @cached_property
    def _before_spaces(self) -> set[str]:
        return set(re.findall("(.)(?=[▁ ])", "\n".join(self.vocabulary().values())))

    @abstractmethod
    def token_id(self, token: str) -> int | None: ...

    def piece_of(self, token: str) -> str:
        """Return how a token that the user named is spelled in an output of pieces."""
        return token

    @abstractmethod
    def vocabulary(self) -> dict[int, str]:
        """Return the piece of each id, added tokens included."""

    def id_count(self) -> int:
        """Return one more than the largest id."""
        return max(self.vocabulary()) + 1

    @abstractmethod
    def decode(self, pieces: list[str]) -> str:
        """Return the text of the pieces, with control and added tokens spelled out."""

    @abstractmethod
    def special_kinds(self) -> dict[str, str]:
        """Return the kind of each token that is no ordinary piece, in the order of their ids."""

    @abstractmethod
    def normalize(self, text: str) -> str: ...

    def scores(self) -> dict[str, float]:
        """Return the score of each piece of a Unigram model, and nothing for other models."""
        return {}

    def unknown_texts(self, text: str) -> list[str]:
        """Return the text that each unknown token of `text` stands for."""
        ids, pieces = self.encode([text])[0]
        return [p for number, p in zip(ids, pieces, strict=True) if number == self.unknown_id]

    def boundary_token(self, boundary: Boundary) -> str | None:
        """Return the token that the model uses as BOS, EOS or padding, if its files say which."""
        if stated := self._stated_token(boundary):
            return stated
        config = self.files.config(MODEL_CONFIG)
        number: Any = config.get(f"{boundary}_token_id")
        is_usable = isinstance(number, int) and not self._is_stale(config)
        # A config may keep its class's default id, which is an ordinary token of this vocabulary.
        if is_usable and (token := self._token_at(number)) in self.special_kinds():
            return token
        return next((t for t in _CONVENTIONAL[boundary] if self.token_id(t) is not None), None)

    def _stated_token(self, boundary: Boundary) -> str | None:
        return named_token(self.files, boundary) or self._own_token(boundary)

    def _is_stale(self, config: dict[str, Any]) -> bool:
        """Tell whether a config.json was written for another tokenizer, as Falcon-40B's was."""
        eos, listed = self._stated_token("eos"), config.get("eos_token_id")
        numbers = listed if isinstance(listed, list) else [listed]
        return eos is not None and listed is not None and self.token_id(eos) not in numbers

    def _token_at(self, number: int) -> str | None:
        return self.vocabulary().get(number)

    @abstractmethod
    def _own_token(self, boundary: Boundary) -> str | None:
        """Return the token that the model file itself has for this role."""


class CuttingLibrary(Library):
    """For libraries that do not cut a record at added tokens themselves.

    The leftmost token is taken, and of those the longest. Each stretch between is encoded alone.
    """

    # The token that each of these strings gives.
    cuts: dict[str, Token]
    # The flags of those that match only as a word, or take in the spaces beside them.
    cut_flags: dict[str, dict[str, bool]]

    def _set_cuts(
        self,
        kept: Mapping[str, int],
        controls: Mapping[str, int],
        flags: Mapping[str, dict[str, bool]],
        options: TokenizerOptions,
    ) -> None:
        """Cut at the `kept` tokens, and at the control tokens or at their hidden names."""
        self.control_tokens, self._hiding_key = list(controls), options.hiding_key
        self.hidden_names = hidden_names(controls, self.backend, options)
        self.cuts, self.cut_flags = {}, {}
        for token, number in {**controls, **kept}.items():
            name = self.hidden_names.get(token, token)
            self.cuts[name] = Token(self.piece_of(token), number)
            if token in flags and token not in options.special_tokens:
                # A hidden name has to match wherever a template puts it.
                self.cut_flags[name] = flags[token] | (
                    {"single_word": False} if name != token else {}
                )

    @cached_property
    def _cutter(self) -> re.Pattern[str]:
        visible = self.cuts.keys() - self.hidden_names.values()
        hidden = f"<{self._hiding_key}[0-9a-f]+[|]"
        return re.compile(f"({hidden}|{alternatives(visible)})" if visible else f"({hidden})")

    @cached_property
    def _flag_cutter(self) -> Any:
        """The flags are those of tokenizers, so it does the cutting. A stretch gets the id 0."""
        from tokenizers import AddedToken, Tokenizer, models

        cutter = Tokenizer(models.WordLevel({"": 0}, unk_token=""))
        flags = self.cut_flags
        cutter.add_tokens([AddedToken(t, normalized=False, **flags.get(t, {})) for t in self.cuts])
        return cutter

    def _cut(self, text: str) -> list[str]:
        """Return the text's parts: stretch, token, stretch, ..., stretch."""
        parts = self._cutter.split(text)
        if self.cut_flags.keys().isdisjoint(parts[1::2]):
            return parts
        parts, found = [""], self._flag_cutter.encode(text)
        for number, (start, end) in zip(found.ids, found.offsets, strict=True):
            if number:
                parts += [self._flag_cutter.id_to_token(number), ""]
            else:
                parts[-1] = text[start:end]
        return parts

    def encode(self, texts: list[str]) -> list[Encoded]:
        cut_texts = list(map(self._cut, texts))
        try:
            stretches = iter(self._encode_uncut([s for parts in cut_texts for s in parts[::2]]))
        except RecordError as error:
            records = [index for index, parts in enumerate(cut_texts) for _ in parts[::2]]
            raise RecordError(error.kind, records[error.index], error.problem) from error
        results = []
        for parts in cut_texts:
            ids, pieces = result = next(stretches)
            for token in map(self.cuts.__getitem__, parts[1::2]):
                stretch = next(stretches)
                ids += [token.id, *stretch.ids]
                pieces += [token.piece, *stretch.pieces]
            results.append(result)
        return results

    @abstractmethod
    def _encode_uncut(self, texts: list[str]) -> list[Encoded]: ...


def is_library_failure(error: BaseException) -> bool:
    """Recognise a Rust library's errors: plain Exceptions, and panics, whose class is private."""
    if isinstance(error, MemoryError):
        return False
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


@contextmanager
def on_library_failure(reworded: Callable[[BaseException], Exception]) -> Iterator[None]:
    """Raise one of our own errors in place of a library's."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, TokenizeCorpusError) or not is_library_failure(error):
            raise
        raise reworded(error) from error


def encode_each(encode: Callable[[str], Encoded], texts: list[str], problem: str) -> list[Encoded]:
    """Raise RecordError for a text that the library rejects. `problem` has {} for its reason."""
    results: list[Encoded] = []
    with on_library_failure(lambda e: RecordError(InputError, len(results), problem.format(e))):
        results += map(encode, texts)
    return results
