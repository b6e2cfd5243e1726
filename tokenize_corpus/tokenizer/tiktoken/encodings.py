"""The encodings that tiktoken knows by name, and downloads or finds in its cache."""

import hashlib
from importlib.util import find_spec

from tokenize_corpus.tokenizer.tiktoken.definition import Definition
from tokenize_corpus.tokenizer.tiktoken.families import ENCODINGS, END_OF_TEXT
from tokenize_corpus.util.errors import TokenizerError
from tokenize_corpus.util.extras import require_extra


def is_encoding_name(name: str) -> bool:
    """Tell whether `name` is one of OpenAI's encodings, or that of an installed plugin."""
    if name in ENCODINGS:
        return True
    if "/" in name or find_spec("tiktoken") is None:
        return False
    import tiktoken

    return name in tiktoken.list_encoding_names()


class NamedEncoding:
    """Keeps the definition once it is fetched, so that a pickled copy needs no network."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._definition: Definition | None = None

    def fetch(self) -> Definition:
        self._definition = self._definition or _fetch(self.name)
        return self._definition


def _fetch(name: str) -> Definition:
    require_extra("tiktoken", f"the encoding {name}")
    import msgspec
    from tiktoken import list_encoding_names, registry

    # get_encoding() would not show the ranks. Listing the names fills the registry.
    list_encoding_names()
    assert registry.ENCODING_CONSTRUCTORS
    try:
        given = registry.ENCODING_CONSTRUCTORS[name]()
    except (OSError, ValueError) as error:
        raise TokenizerError(
            f"tiktoken has no copy of {name} in its cache, and could not download and store one "
            f"({type(error).__name__}). Check the network and TIKTOKEN_CACHE_DIR, or give its "
            f"ranks file to --model, with --pattern {name}."
        ) from error
    parts = given["mergeable_ranks"], given["pat_str"], given["special_tokens"]
    return Definition(
        *parts,
        boundary_tokens={"eos": END_OF_TEXT} if END_OF_TEXT in given["special_tokens"] else {},
        sha256=hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest(),
    )
