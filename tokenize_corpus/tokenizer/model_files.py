"""Finds the files behind `--model`: a file, a folder, an encoding's name or a hub name."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenize_corpus.options.tokenizer import Backend
from tokenize_corpus.tokenizer.tiktoken.encodings import NamedEncoding, is_encoding_name
from tokenize_corpus.tokenizer.tiktoken.recognition import (
    RANKS_SUFFIX,
    is_tiktoken_file,
)
from tokenize_corpus.util.errors import TokenizerError

TOKENIZER_JSON = "tokenizer.json"
TRAINING_REPORT = "training.json"
SPM_SUFFIX = ".model"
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
CONFIGS = ("tokenizer_config.json", "config.json")
CHAT_TEMPLATES = ("chat_template.jinja", "chat_template.json")
RARELY_NEEDED = ("special_tokens_map.json", "added_tokens.json", *CHAT_TEMPLATES)
VOCABULARIES = ("vocab.json", "vocab.txt", "merges.txt")

_LFS_POINTER = b"version https://git-lfs"
# This is several times the largest published tokenizer, and keeps a corpus from being read as one.
_LARGEST_FILE = 256_000_000
_WHOLE_TOKENIZER = re.compile(rb'"model"\s*:\s*\{')
_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(.+))?", re.ASCII)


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

    def statuses(self) -> dict[str, os.stat_result]:
        paths = (self.tokenizer_json, self.sentencepiece, self.tiktoken)
        return {str(path): path.stat() for path in paths if path and path.exists()}

    def config(self, name: str) -> dict[str, Any]:
        if self.folder is None or not (self.folder / name).exists():
            return {}
        return parse_json(self.folder / name, read_model_file(self.folder / name))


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
    others = (
        [files.folder / name for name in (*CONFIGS, *RARELY_NEEDED, *VOCABULARIES, TRAINING_REPORT)]
        if files.folder
        else []
    )
    paths = [path for path in (*others, *main.values()) if path and path.is_file()]
    contents = {path.name: read_model_file(path) for path in paths}
    names = {role: path and path.name for role, path in main.items()}
    return PackedModel(contents, names, bool(files.folder), files.complete, files.encoding)


@contextmanager
def unpacked_model(packed: PackedModel) -> Iterator[ModelFiles]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in packed.contents.items():
            Path(scratch, name).write_bytes(content)
        main = {role: Path(scratch, name) if name else None for role, name in packed.names.items()}
        folder = Path(scratch) if packed.has_folder else None
        yield ModelFiles(**main, folder=folder, complete=packed.complete, encoding=packed.encoding)


def locate_model(model: str, backend: Backend | None) -> ModelFiles:
    """Find the files that `backend` would use, or with None, those of the model's default one."""
    path = Path(model)
    try:
        if path.is_dir():
            return files_in(path, backend)
        exists = path.exists()
    except OSError as error:
        raise _unreadable(path, error) from error
    if exists:
        return _one_file(path, backend)
    # Both tiktoken and the Hub have a gpt2.
    if (model != "gpt2" or backend == "tiktoken") and is_encoding_name(model):
        return ModelFiles(encoding=NamedEncoding(model))
    hub_name = _HUB_NAME.fullmatch(model)
    if not hub_name or path.suffix in (SPM_SUFFIX, RANKS_SUFFIX, ".json"):
        raise TokenizerError(f"the model {model} does not exist. Check the path given to --model.")
    from tokenize_corpus.tokenizer.hub import fetch_from_hub

    return fetch_from_hub(hub_name[1], hub_name[2], backend)


def _one_file(path: Path, backend: Backend | None) -> ModelFiles:
    if is_tiktoken_file(path, expected=backend == "tiktoken"):
        return ModelFiles(tiktoken=path)
    # A vocabulary is only a part of the tokenizer in its folder. A whole one may have its name.
    if path.name in VOCABULARIES and not _WHOLE_TOKENIZER.search(read_model_file(path)):
        return files_in(path.parent, backend)
    if path.suffix == SPM_SUFFIX or (backend == "spm" and path.suffix != ".json"):
        return ModelFiles(sentencepiece=path)
    return ModelFiles(path, folder=path.parent if path.name == TOKENIZER_JSON else None)


def files_in(folder: Path, backend: Backend | None) -> ModelFiles:
    if backend == "tiktoken":
        return ModelFiles(tiktoken=_tiktoken_file_in(folder, expected=True))
    tokenizer_json = folder / TOKENIZER_JSON
    has_json = tokenizer_json.exists()
    models = [path.name for path in folder.glob(f"[!.]*{SPM_SUFFIX}")]
    spm_name = choose_spm_name(models, str(folder)) if backend == "spm" or not has_json else None
    if spm_name and is_tiktoken_file(folder / spm_name):
        return ModelFiles(tiktoken=folder / spm_name)
    has_config = any((folder / name).exists() for name in CONFIGS)
    if spm_name and not (has_json or has_config) and (folder / TRAINING_REPORT).exists():
        # `train` writes no tokenizer.json for a model that only SentencePiece can run.
        return ModelFiles(sentencepiece=folder / spm_name)
    has_more = has_json or spm_name or has_config
    if not has_more and (path := _tiktoken_file_in(folder, expected=False)):
        return ModelFiles(tiktoken=path)
    return ModelFiles(
        tokenizer_json if has_json else None, folder / spm_name if spm_name else None, folder
    )


def _tiktoken_file_in(folder: Path, *, expected: bool) -> Path | None:
    patterns = ("tekken*.json", f"[!.]*{RANKS_SUFFIX}", f"[!.]*{SPM_SUFFIX}", META_RANKS)
    named = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    paths = [path for path in named if is_tiktoken_file(path, expected=expected)]
    if len(paths) > 1:
        raise _several_models(folder, (str(path.relative_to(folder)) for path in paths))
    return next(iter(paths), None)


def choose_spm_name(names: Iterable[str], place: str) -> str | None:
    models = sorted(name for name in names if name.endswith(SPM_SUFFIX))
    usual = [name for name in SPM_NAMES if name in models]
    if not usual and len(models) > 1:
        raise _several_models(place, models)
    return next(iter(usual or models), None)


def read_model_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise TokenizerError(
                f"{path} is over {_LARGEST_FILE // 10**6} MB, too large for a tokenizer. "
                "Check the path given to --model."
            )
        content = path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from error
    if content.startswith(_LFS_POINTER):
        raise TokenizerError(
            f"{path} is a Git LFS pointer, not the file itself. Fetch it with: git lfs pull"
        )
    return content


def parse_json(
    path: Path, content: bytes, number: Callable[[str], object] = float
) -> dict[str, Any]:
    try:
        parsed = json.loads(content, parse_float=number)
    except (ValueError, RecursionError) as error:
        raise unloadable(path, "JSON file", error) from error
    if not isinstance(parsed, dict):
        raise unloadable(path, "JSON file", "it holds no object")
    return parsed


def unloadable(path: Path, kind: str, reason: object) -> TokenizerError:
    first_line = str(reason).strip().partition("\n")[0].rstrip(". ")
    return TokenizerError(
        f"cannot load {path} as a {kind}: {first_line}. Check that it is the right file, and whole."
    )


def _several_models(place: object, names: Iterable[str]) -> TokenizerError:
    return TokenizerError(
        f"{place} holds several models ({', '.join(names)}). Give one file to --model."
    )


def _unreadable(path: Path, error: OSError) -> TokenizerError:
    return TokenizerError(f"cannot read {path}: {error.strerror}. Check its path and permissions.")
