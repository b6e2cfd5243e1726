"""A tokenizer's files: which there are in a folder, what kind each is, and reading them."""

import json
import os
import re
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenize_corpus.options.tokenizer import Backend
from tokenize_corpus.tokenizer.tiktoken.families import NamedEncoding
from tokenize_corpus.util.errors import TokenizerError, unreadable

TOKENIZER_JSON = "tokenizer.json"
TEKKEN_JSON = "tekken.json"
TRAINING_REPORT = "training.json"
RANKS_SUFFIX = ".tiktoken"
# If a folder holds several .model files, the first of these names is taken.
SPM_NAMES = (
    "sentencepiece.bpe.model",
    "spiece.model",
    "tokenizer.model",
    "spm.model",
    "sentencepiece.model",
)
# Meta's repositories keep their ranks file here, beside a tokenizer.json made from it.
META_RANKS = "original/tokenizer.model"
TOKENIZER_CONFIG, MODEL_CONFIG = CONFIGS = ("tokenizer_config.json", "config.json")
CHAT_TEMPLATE = "chat_template.jinja"
# These two lists hold glob patterns.
CHAT_TEMPLATES = (CHAT_TEMPLATE, "chat_template.json", "additional_chat_templates/*.jinja")
SIDE_FILES = (*CONFIGS, "special_tokens_map.json", "added_tokens.json", *CHAT_TEMPLATES)
VOCABULARIES = ("vocab.json", "vocab.txt", "merges.txt")
# Whisper's ranks file has the empty token, written as "=".
RANKS_LINE = (
    rb"[ \t]*(?:(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/][A-Za-z0-9+/=]|==)|=)"
    rb"[ \t]+[0-9]{1,9}[ \t]*"
)

# Mistral adds a version, as in tokenizer.model.v3.
_MODEL_NAME = re.compile(r"[^./][^/]*\.model(\.v\d\w*)?")
# A SentencePiece model starts with the tag and the length of its first piece, and a tag again.
_SPM_START = re.compile(rb"\n[^{]\n")
_WHOLE_TOKENIZER = re.compile(rb'"model"\s*:\s*\{')
_LFS_POINTER = b"version https://git-lfs"
# This is several times the largest published tokenizer, and keeps a corpus from being read as one.
_LARGEST_FILE = 256_000_000
_HEAD_SIZE = 1 << 16
_LINES_SEEN = 100


@dataclass(frozen=True)
class ModelFiles:
    tokenizer_json: Path | None = None
    sentencepiece: Path | None = None
    # Config files, such as tokenizer_config.json, are looked for in this folder.
    folder: Path | None = None
    # This is False for a hub model that is only partly downloaded while the Hub is out of reach.
    complete: bool = True
    # A ranks file or a tekken.json.
    tiktoken: Path | None = None
    encoding: NamedEncoding | None = None

    @property
    def is_for_tiktoken(self) -> bool:
        return bool(self.tiktoken or self.encoding)

    @property
    def needs_pattern(self) -> bool:
        """Whether this is a ranks file, which is the only kind that takes --pattern."""
        return bool(self.tiktoken and not is_json(_head_of(self.tiktoken)))

    def statuses(self) -> dict[str, os.stat_result]:
        paths = (self.tokenizer_json, self.sentencepiece, self.tiktoken)
        return {str(path): path.stat() for path in paths if path and path.exists()}

    def config(self, name: str) -> dict[str, Any]:
        if self.folder is None or not (self.folder / name).exists():
            return {}
        return parse_json(self.folder / name, read_model_file(self.folder / name))

    def contents(self, *patterns: str) -> dict[str, bytes]:
        """Read the folder's files that match the glob patterns. The keys are relative paths."""
        if not (folder := self.folder):
            return {}
        paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
        return {str(p.relative_to(folder)): read_model_file(p) for p in paths if p.is_file()}


@dataclass(frozen=True)
class PackedModel:
    """Every file that loading a model may read, in a form that can go to another machine."""

    contents: dict[str, bytes]
    # This is the file name for each field of ModelFiles that holds a file.
    names: dict[str, str | None]
    has_folder: bool
    complete: bool
    encoding: NamedEncoding | None


def packed_model(files: ModelFiles) -> PackedModel:
    if files.encoding:
        files.encoding.fetch()
    main = {role: getattr(files, role) for role in ("tokenizer_json", "sentencepiece", "tiktoken")}
    contents = files.contents(*SIDE_FILES, *VOCABULARIES, TRAINING_REPORT)
    contents |= {
        path.name: read_model_file(path) for path in main.values() if path and path.is_file()
    }
    names = {role: path and path.name for role, path in main.items()}
    return PackedModel(contents, names, bool(files.folder), files.complete, files.encoding)


@contextmanager
def unpacked_model(packed: PackedModel) -> Iterator[ModelFiles]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in packed.contents.items():
            Path(scratch, name).parent.mkdir(exist_ok=True)
            Path(scratch, name).write_bytes(content)
        main = {role: Path(scratch, name) if name else None for role, name in packed.names.items()}
        folder = Path(scratch) if packed.has_folder else None
        yield ModelFiles(**main, folder=folder, complete=packed.complete, encoding=packed.encoding)


def files_at(path: Path, backend: Backend | None) -> ModelFiles | None:
    """Find the files that `backend` would use, or with None, those of the model's default one."""
    try:
        if path.is_dir():
            return files_in(path, backend)
        if not path.exists():
            return None
    except OSError as error:
        raise unreadable(path, error, TokenizerError) from error
    if _is_tiktoken_file(path, expected=backend == "tiktoken"):
        return ModelFiles(tiktoken=path)
    # A vocabulary is only a part of the tokenizer in its folder. A whole one may have its name.
    if path.name in VOCABULARIES and not _WHOLE_TOKENIZER.search(read_model_file(path)):
        return files_in(path.parent, backend)
    is_named_so = _MODEL_NAME.fullmatch(path.name) or (backend == "spm" and path.suffix != ".json")
    if is_named_so or _SPM_START.match(_head_of(path)):
        return ModelFiles(sentencepiece=path)
    return ModelFiles(path, folder=path.parent if path.name == TOKENIZER_JSON else None)


def files_in(folder: Path, backend: Backend | None) -> ModelFiles:
    present = {path.name for path in folder.glob("*")}
    tokenizer_json = folder / TOKENIZER_JSON if TOKENIZER_JSON in present else None
    if backend == "tiktoken":
        path = _tiktoken_file_in(folder, expected=True)
        return ModelFiles(tokenizer_json, folder=folder, tiktoken=path)
    if tokenizer_json and backend != "spm":
        return ModelFiles(tokenizer_json, folder=folder)
    has_config = not present.isdisjoint(CONFIGS)
    if name := choose_model_name(present, str(folder)):
        if _is_tiktoken_file(folder / name):
            return ModelFiles(folder=folder, tiktoken=folder / name)
        # `train` writes no tokenizer.json for a model that only SentencePiece can run.
        is_bare = TRAINING_REPORT in present and not (tokenizer_json or has_config)
        return ModelFiles(tokenizer_json, folder / name, None if is_bare else folder)
    # With a config, transformers can build a tokenizer from other files, tiktoken's among them.
    is_for_transformers = has_config and (backend == "hf" or not present.isdisjoint(VOCABULARIES))
    if tokenizer_json or is_for_transformers:
        return ModelFiles(tokenizer_json, folder=folder)
    return ModelFiles(folder=folder, tiktoken=_tiktoken_file_in(folder, expected=False))


def choose_model_name(names: Iterable[str], place: str) -> str | None:
    """Return the name of the .model file, if there is one."""
    models = sorted(filter(_MODEL_NAME.fullmatch, names))
    usual = [name for name in SPM_NAMES if name in models]
    if not usual and len(models) > 1:
        raise _several_models(place, models)
    return next(iter(usual or models), None)


def _tiktoken_file_in(folder: Path, *, expected: bool) -> Path | None:
    patterns = ("tekken*.json", f"[!.]*{RANKS_SUFFIX}", "[!.]*.model", META_RANKS)
    named = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    paths = [path for path in named if _is_tiktoken_file(path, expected=expected)]
    if len(paths) > 1:
        raise _several_models(folder, (str(path.relative_to(folder)) for path in paths))
    return next(iter(paths), None)


def _is_tiktoken_file(path: Path, *, expected: bool = False) -> bool:
    """Tell whether this is a ranks file or a tekken.json, even a damaged one.

    If the user `expected` one, it need only be no other tokenizer: loading then names the fault.
    """
    if path.suffix == RANKS_SUFFIX or path.name == TEKKEN_JSON:
        return True
    if is_json(head := _head_of(path)):
        return b'"default_num_special_tokens"' in head
    lines = list(filter(bytes.strip, head.splitlines()[:_LINES_SEEN]))
    ranks_lines = list(filter(re.compile(RANKS_LINE).fullmatch, lines))
    return 2 * len(ranks_lines) > len(lines) or (expected and not _SPM_START.match(head))


def _head_of(path: Path) -> bytes:
    # Loading the file will report an error. A pipe is left alone, since it can be read only once.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEAD_SIZE).removeprefix(BOM_UTF8)
    return b""


def is_json(content: bytes) -> bool:
    return content[:_HEAD_SIZE].lstrip().startswith(b"{")


def read_model_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise TokenizerError(
                f"{path} is over {_LARGEST_FILE // 10**6} MB, too large for a tokenizer. "
                "Check the path given to --model."
            )
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error, TokenizerError) from error
    if content.startswith(_LFS_POINTER):
        raise TokenizerError(
            f"{path} is a Git LFS pointer, not the file itself. Fetch it with: git lfs pull"
        )
    return content


def parse_json(path: Path, content: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise unloadable(path, "JSON file", error) from error
    if not isinstance(parsed, dict):
        raise unloadable(path, "JSON file", "it holds no object")
    return parsed


def unloadable(path: Path, kind: str, reason: object) -> TokenizerError:
    in_one_line = " ".join(str(reason).split()).rstrip(". ")
    return TokenizerError(
        f"cannot load {path} as a {kind}: {in_one_line}. "
        "Check that it is the right file, and whole."
    )


def _several_models(place: object, names: Iterable[str]) -> TokenizerError:
    return TokenizerError(
        f"{place} holds several models ({', '.join(names)}). Give one file to --model."
    )
