"""The line that opens a finished output in its trainer, ready to paste."""

import glob
import json
import os
import shlex
from pathlib import Path

from tokenize_corpus.options.mix import TRAIN
from tokenize_corpus.storage.manifest import Manifest

_MOST_LISTED = 8


def trainer_line(manifest: Manifest, folder: Path) -> str | None:
    settings = manifest.settings
    # No trainer opens a file that has no token.
    if not (paths := [folder / shard.name for shard in manifest.files if shard.tokens]):
        return None
    is_shards = manifest.is_sharded
    split = manifest.mix.split if manifest.mix else None
    match settings.format:
        case "megatron":
            return f"--{f'{_role(split)}-' if split else ''}data-path {_prefixes(paths, is_shards)}"
        case "fairseq":
            return _fairseq_command(paths[0], split)
        case "bin":
            return _memmap_call(manifest, paths, is_shards)
        case "llmc":
            return _llmc_option(paths, is_shards, "-i" if split in (None, TRAIN) else "-j")
        case "nanotron":
            return f"dataset_folder: {json.dumps(str(folder), ensure_ascii=False)}"
        case "parquet":
            place = f"data_dir={str(folder)!r}" if is_shards else f"data_files={_listed(paths)}"
            return f"datasets.load_dataset('parquet', {place})"
    return None


def _role(split: str) -> str:
    """Trainers know three splits. A mix's may have any names."""
    return split if split in (TRAIN, "test") else "valid"


def _prefixes(paths: list[Path], is_shards: bool) -> str:
    prefixes = [os.fspath(path.with_suffix("")) for path in paths]
    if not is_shards or len(paths) <= _MOST_LISTED:
        return shlex.join(prefixes)
    (stem, _, first), (*_, last) = prefixes[0].rpartition("-"), prefixes[-1].rpartition("-")
    return f"{shlex.quote(stem)}-{{{first}..{last}}}"


def _llmc_option(paths: list[Path], is_shards: bool, option: str) -> str | None:
    """llm.c takes one pattern, and expands it itself. None fits files in several folders."""
    folder, *others = {path.parent for path in paths}
    name = "part-*.bin" if is_shards else "*.bin" if paths[1:] else glob.escape(paths[0].name)
    return None if others else shlex.join([option, f"{glob.escape(str(folder))}/{name}"])


def _fairseq_command(path: Path, split: str | None) -> str:
    is_held_out = _role(split) != TRAIN if split else path.stem.startswith(("valid", "test"))
    option = "--valid-subset" if is_held_out else "--train-subset"
    return shlex.join(["fairseq-train", str(path.parent), option, path.stem])


def _memmap_call(manifest: Manifest, paths: list[Path], is_shards: bool) -> str:
    settings = manifest.settings
    call = f"dtype={settings.dtype!r}, mode='r')"
    if (size := settings.pack) and not any(shard.tokens % size for shard in manifest.files):
        call += f".reshape(-1, {size})"
    if len(paths) == 1:
        return f"numpy.memmap({str(paths[0])!r}, {call}"
    found = f"sorted(pathlib.Path({str(paths[0].parent)!r}).glob('part-*.bin'))"
    return f"[numpy.memmap(path, {call} for path in {found if is_shards else _listed(paths)}]"


def _listed(paths: list[Path]) -> str:
    return repr(list(map(str, paths)))
