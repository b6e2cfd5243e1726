"""`Encoder`: the engine of `encode` as an object, which works in the calling process."""

import operator
import pickle
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import msgspec

from tokenize_corpus.chat.loading import with_chat, with_templates
from tokenize_corpus.engine.library_engine import Vocabulary
from tokenize_corpus.engine.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.formats.parquet import labels_of
from tokenize_corpus.options.base import Option, method_takes, option
from tokenize_corpus.options.chat import TemplateOptions
from tokenize_corpus.options.checks import OneOf, path
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL, TextOptions, TokenizerOptions
from tokenize_corpus.rows import Rows
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.tokenizer.model_files import ModelFiles, packed_model, unpacked_model
from tokenize_corpus.util.errors import InputError, RecordError, TokenizerError, UsageError
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.records import END_OF_TEXT, Records

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# A batch goes to the engine in chunks of about this many bytes, which bounds its working memory.
_CHUNK_SIZE = 1 << 20
_GROUP = 128  # The first chunk has this many texts.


class EncoderOptions(TextOptions, TemplateOptions):
    model: Option[StrPath, str] = option(path, default=DEFAULT_MODEL, kw_only=False)


class Encoder:
    """Turns texts into the ids that `encode` would write. Keywords mean what the options do.

    Threads may share an Encoder. A pickled one holds the tokenizer's files, so it works on a
    machine that lacks them.

        encoder = Encoder("cl100k_base", eos=True)
        encoder.encode("hello world")  # [15339, 1917, 100257]
    """

    @method_takes(EncoderOptions)
    def __init__(self, given: EncoderOptions) -> None:
        options = TokenizerOptions.of(given)
        files = find_model(options)
        # A model without a chat template is refused only by `encode_chat`.
        with nullcontext() if given.chat_template else suppress(TokenizerError):
            found = with_templates(options.replace(chat=True), files)
            options = found.replace(chat=False, chat_date=None)  # A pickle must not change daily.
        self._load(files, options)
        versions = self._loaded.library.versions
        portable = {name: value for name, value in options.values().items() if name != "hiding_key"}
        # The files are read now, since they may have changed or gone when a pickle is made.
        self._parcel = pickle.dumps((packed_model(files), portable, versions))

    def _load(self, files: ModelFiles, options: TokenizerOptions) -> None:
        self._loaded = load_tokenizer(files, options)
        self._options, self._chat_engines = options, dict[str, Any]()
        self._lock = threading.Lock()
        # The fast engine checks the records at fixed offsets, so all calls count as one input.
        self._offset = 0

    def __reduce__(self) -> tuple[Any, ...]:
        # The bytes do not change with use, so `datasets` finds its cached results again.
        return _unpickled, (self._parcel,)

    def encode(self, text: str) -> list[int]:
        """Return the ids of one text."""
        ids = self._encode_chunk(_utf8(text, 0) + END_OF_TEXT, 0).id_bytes()
        return memoryview(ids).cast("i").tolist()

    def encode_batch(self, texts: Iterable[str]) -> list["NDArray[np.int32]"]:
        """Return an int32 array of ids for each text. This is much faster than a loop."""
        if isinstance(texts, str | bytes):
            raise UsageError("encode_batch takes a list of texts. For one text, call encode.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise UsageError(
                "encode_batch takes a list of texts, and would tokenize the names of this table's "
                'columns. Pass one column, as in batch["text"].'
            )
        rows: list[NDArray[np.int32]] = []
        for chunk in _chunks(texts):
            batch = self._encode_chunk(chunk, len(rows))
            ids = batch.ids if batch.ids.flags.writeable else batch.ids.copy()  # For PyTorch.
            rows += [ids[start:end] for start, end in pairwise(batch.offsets.tolist())]
        return rows

    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        tools: Sequence[Mapping[str, Any]] | None = None,
        *,
        train_on: Literal["assistant", "last", "all"] = "assistant",
    ) -> tuple[list[int], list[int]]:
        """Return the ids and the labels of a conversation. A label is -100 if it has no loss."""
        if OneOf(["assistant", "last", "all"])("train_on", train_on) not in self._chat_engines:
            options = self._options.replace(chat=True, train_on=train_on)
            self._chat_engines[train_on] = with_chat(self._loaded_for_chat, options).engine
        try:
            record = msgspec.json.encode({"messages": messages, "tools": tools})
            tokens = self._chat_engines[train_on].encode(self._records(record + END_OF_TEXT))
        except (TypeError, UnicodeError) as error:
            raise InputError(f"the conversation cannot be written as JSON: {error}.") from error
        except RecordError as error:
            raise error.kind(f"the conversation: {error.problem}") from error
        for _, problem, fix in tokens.bad:
            raise InputError(f"the conversation: {problem}. {fix}.")
        rows = tokens.rows()
        return rows.ids.tolist(), labels_of(rows).tolist()

    @cached_property
    def _loaded_for_chat(self) -> LoadedTokenizer:
        """Conversations get no BOS or EOS, and some models tokenize them with other steps."""
        unframed = {"bos": False, "eos": False, "bos_token": None, "eos_token": None}
        with unpacked_model(pickle.loads(self._parcel)[0]) as files:
            return load_tokenizer(files, self._options.replace(chat=True, **unframed))

    def _records(self, data: bytes) -> Records:
        with self._lock:
            self._offset += len(data)
            return Records(data, END_OF_TEXT, self._offset - len(data))

    def _encode_chunk(self, data: bytes, first: int) -> Rows:
        try:
            return self._loaded.engine.encode(self._records(data)).rows()
        except RecordError as error:
            raise error.kind(f"text {first + error.index}: {error.problem}") from error

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """Return the text of `ids`, with special tokens spelled out, BOS and EOS among them."""
        try:
            pieces = self._vocabulary.pieces_of_ids(map(operator.index, ids))
        except KeyError as error:
            raise InputError(
                f"no token has the id {error}. Leave out padding, and ids of other tokenizers."
            ) from None
        return self._vocabulary.text_of(pieces)

    @cached_property
    def vocab_size(self) -> int:
        """One more than the largest id, added tokens included: the rows of an embedding."""
        return self._loaded.library.id_count()

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._loaded.library)


# Spark and Dask unpickle their arguments for every task. A second entry serves a pair of languages.
@lru_cache(maxsize=2)
def _unpickled(parcel: bytes) -> Encoder:
    packed, options, versions = pickle.loads(parcel)
    encoder = Encoder.__new__(Encoder)
    encoder._parcel = parcel
    with unpacked_model(packed) as files:
        encoder._load(files, TokenizerOptions.of(**options))
    for name, version in encoder._loaded.library.versions.items():
        if version != versions.get(name, version):
            raise TokenizerError(
                f"this Encoder was made with {name} {versions[name]}, and would now be run by "
                f"{version}, whose ids may differ. Install the same version on every machine."
            )
    return encoder


def _chunks(texts: Iterable[str]) -> Iterator[bytes]:
    """Each chunk's size says how many texts the next takes, which spares a loop over the texts."""
    rest, done, count = iter(texts), 0, _GROUP
    while group := tuple(islice(rest, count)):
        yield (chunk := _joined(group, done))
        done += len(group)
        count = min(4 * count, count * _CHUNK_SIZE // len(chunk) + 1)


def _joined(texts: tuple[str, ...], first: int) -> bytes:
    """The kernel does this quickly. Python does it if there is none, or a text is at fault."""
    with suppress(ImportError):
        from tokenize_corpus.engine.fast_engine import joined_texts

        if joined := joined_texts(texts):
            return joined
    return b"".join(_utf8(text, n) + END_OF_TEXT for n, text in enumerate(texts, first))


def _utf8(text: str, number: int) -> bytes:
    try:
        return str.encode(text)
    except TypeError:
        problem = f"it is of type {type(text).__name__}, not str. Convert it, or leave it out"
    except UnicodeEncodeError as error:
        problem = f"character {error.start} is a lone surrogate. Replace it, or leave the text out"
    raise InputError(f"text {number}: {problem}.")
