"""The folder of a trained tokenizer: what may be replaced there, and saving it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from tokenize_corpus.options.output import DICTIONARY_NAME
from tokenize_corpus.storage.files import refuse_to_destroy, writing
from tokenize_corpus.storage.manifest import is_ours
from tokenize_corpus.storage.unstaged import check_writable, write_small_files
from tokenize_corpus.tokenizer.model_files import (
    CHAT_TEMPLATE,
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    TRAINING_REPORT,
)
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import Statuses
from tokenize_corpus.util.signals import stop_signals_held

# Where a training writes none, another tokenizer's file would be loaded in place of spm.model.
_LOADED_FIRST = (TOKENIZER_JSON, TOKENIZER_CONFIG)
_NAMES = (*_LOADED_FIRST, "spm.model", "spm.vocab", DICTIONARY_NAME, CHAT_TEMPLATE, TRAINING_REPORT)


def check_folder(folder: Path, sources: Statuses, *, overwrite: bool) -> None:
    """Refuse a folder that is taken or cannot be written, before hours go into training."""
    check_writable(folder)
    paths = [folder / name for name in _NAMES]
    with writing(folder):
        for path in paths:
            if path.is_dir() or (path.exists() and not overwrite):
                fix = "Move it" if path.is_dir() else "Pass --overwrite"
                raise UsageError(f"{path} exists. {fix}, or choose another OUTDIR.")
    refuse_to_destroy(str(folder), paths, sources)


def save(
    folders: Sequence[Path], contents: Mapping[Path, bytes], sources: Statuses, *, overwrite: bool
) -> None:
    """Write all the files or none, and remove those of an earlier tokenizer."""
    earlier = {folder / name for folder in folders for name in _LOADED_FIRST}
    earlier = earlier.union(*map(earlier_files, folders))
    with stop_signals_held():
        write_small_files(contents, overwrite=overwrite, sources=sources)
        for path in earlier - contents.keys():
            with writing(path):
                path.unlink(missing_ok=True)


def earlier_files(folder: Path) -> set[Path]:
    """Return the files that an earlier training wrote in `folder`."""
    try:
        report = json.loads((path := folder / TRAINING_REPORT).read_bytes())
        names = [*report["files"], TRAINING_REPORT] if is_ours(report, path) else []
    except (OSError, ValueError, LookupError, TypeError):
        return set()
    return {folder / name for name in _NAMES if name in names}
