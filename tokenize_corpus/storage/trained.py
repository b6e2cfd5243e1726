"""The folder of a trained tokenizer: what may be replaced there."""

import json
from pathlib import Path

from tokenize_corpus.options.output import DICTIONARY_NAME
from tokenize_corpus.storage.files import writing
from tokenize_corpus.storage.manifest import is_ours
from tokenize_corpus.storage.small_files import check_writable
from tokenize_corpus.tokenizer.model_files import TRAINING_REPORT
from tokenize_corpus.util.errors import UsageError

REPORT_NAME = TRAINING_REPORT
_NAMES = ("tokenizer.json", "tokenizer_config.json", "spm.model", "spm.vocab", DICTIONARY_NAME)


def trained_paths(folder: Path) -> list[Path]:
    return [folder / name for name in (*_NAMES, REPORT_NAME)]


def check_folder(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder that is taken or cannot be written, before hours go into training."""
    check_writable(folder)
    with writing(folder):
        for path in trained_paths(folder):
            if path.is_dir() or (path.exists() and not overwrite):
                fix = "Move it" if path.is_dir() else "Pass --overwrite"
                raise UsageError(f"{path} exists. {fix}, or choose another OUTDIR.")


def earlier_files(folder: Path) -> set[Path]:
    """Return the files that an earlier training wrote in `folder`."""
    try:
        report = json.loads((path := folder / REPORT_NAME).read_bytes())
        names = [*report["files"], REPORT_NAME] if is_ours(report, path) else []
    except (OSError, ValueError, LookupError, TypeError):
        return set()
    return {path for path in trained_paths(folder) if path.name in names}
