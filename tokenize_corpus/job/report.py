"""The account that `encode` gives of a run: its manifest, its progress and its result."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tokenize_corpus.engines.loading import LoadedTokenizer
from tokenize_corpus.job.output_options import OutputOptions
from tokenize_corpus.job.pipeline.bad_records import first_bad_records
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.job.results import EncodeResult, Progress
from tokenize_corpus.job.trainer_line import trainer_line
from tokenize_corpus.sources.plan import Plan
from tokenize_corpus.sources.readers.base import Input
from tokenize_corpus.sources.readers.table import INPUT_FORMATS
from tokenize_corpus.storage.manifest import MANIFEST_SUFFIX, FileEntry, Manifest, data_paths
from tokenize_corpus.tokenizer.options import TokenizerOptions

_SYMBOLS_SHOWN = 6


@dataclass
class RunNotes:
    """What is true of this run, and not of its output."""

    started: float
    warnings: list[str]
    hints: tuple[str, ...] = ()
    up_to_date: bool = False
    resumed_bytes: int = 0
    unpacked_bytes: int = 0
    # For one share of a job array.
    share_bytes: int | None = None
    missing_shards: int | None = None


def describe_job(
    plan: Plan, options: TokenizerOptions, loaded: LoadedTokenizer, output_settings: Manifest
) -> Manifest:
    """The part of the manifest that is known before any work."""
    library, bos, eos = loaded.library, loaded.framing.bos, loaded.framing.eos
    added = [*options.special_tokens, *(token.piece for token in (bos, eos) if token)]
    added += filter(None, [output_settings["pad_token"]])
    is_local = os.path.exists(options.model)  # noqa: PTH110 (it never raises)
    return {
        "engine": loaded.engine.name,
        "engine_reason": loaded.engine_reason,
        "tokenizer": {
            "model": options.model,
            "path": str(Path(options.model).absolute()) if is_local else None,
            "sha256": library.sha256,
            "unknown_id": library.unknown_id,
            "added_tokens": {token: library.token_id(token) for token in added},
        },
        "libraries": library.versions,
        "settings": {
            "backend": library.backend,
            "special_tokens": list(options.special_tokens),
            "id_layout": library.id_layout,
            "literal_specials": options.literal_specials,
            "bos_token": bos.piece if bos else None,
            "eos_token": eos.piece if eos else None,
            "skip_empty": options.skip_empty,
            "text_field": plan.options.text_field,
            "record": plan.options.record,
            "encoding": plan.options.encoding,
            "on_error": plan.options.on_error,
            **output_settings,
            "shard_size": plan.shard_size,
        },
        "inputs": [describe_input(source) for source in plan.inputs],
    }


def describe_input(source: Input) -> dict[str, object]:
    file = source.file
    return {
        "name": source.name,
        "path": file and file.path,
        "format": source.format.name,
        "bytes": file and file.size,
        "mtime_ns": file and file.mtime_ns,
        "fingerprint": file and file.fingerprint,
    }


def complete(
    job: Manifest,
    tally: Tally,
    resumed_bytes: int,
    packing: dict[str, int] | None,
    files: list[FileEntry],
) -> Manifest:
    inputs = [
        entry | {"bytes": own.stored} | asdict(own.counts) | {"bad_records": own.bad_records}
        for entry, own in zip(job["inputs"], tally.inputs, strict=True)
    ]
    return (
        asdict(tally.counts)
        | {"bad_records": tally.bad_records, "first_bad_records": first_bad_records(tally)}
        | {"packing": packing, "resumed_bytes": resumed_bytes}
        | job
        | {"inputs": inputs, "files": files}
    )


def hints_for(loaded: LoadedTokenizer, shape: OutputOptions) -> tuple[str, ...]:
    hints = []
    if symbols := loaded.library.uncut_symbols:
        shown = " ".join(symbols[:_SYMBOLS_SHOWN]) + (" ..." if symbols[_SYMBOLS_SHOWN:] else "")
        example = symbols[0]
        hints.append(
            f"the model defines {shown}; --special-token cuts the text at such a symbol, "
            f"giving '▁a {example} ▁b' in place of '▁a ▁ {example} ▁b'."
        )
    if (shape.pack or shape.format.index) and not (loaded.framing.bos or loaded.framing.eos):
        hints.append("no token tells the model where a record ends; --eos adds one.")
    return tuple(hints)


def progress_of(tally: Tally, total_bytes: int | None, notes: RunNotes) -> Progress:
    return Progress(
        input_bytes=tally.stored,
        total_bytes=total_bytes,
        resumed_bytes=notes.resumed_bytes,
        records=tally.counts.records,
        tokens=tally.counts.tokens,
        hints=notes.hints,
    )


def _emptiness(manifest: Manifest) -> str | None:
    if not manifest["records"]:
        skipped = manifest["skipped_records"] or manifest["bad_records"]
        cause = "every record was skipped" if skipped else "the input is empty"
        return f"{cause}, so the output holds no records."
    tokenless = [entry for entry in manifest["files"] if not entry["tokens"]]
    if manifest["packing"] and not manifest["packing"]["rows"]:
        return "no shard had the tokens for a whole row, so the output holds no rows."
    if tokenless and "index" in tokenless[0]:
        return f"{tokenless[0]['name']} holds no token, and trainers cannot open such a file."
    return None


def result_of(
    manifest: Manifest, manifest_path: Path | str | None, notes: RunNotes
) -> EncodeResult:
    is_share = notes.share_bytes is not None
    manifest_path = None if is_share else manifest_path
    files: Sequence[Path | str] = []
    if isinstance(manifest_path, Path):
        files = data_paths(manifest, manifest_path)
    elif manifest_path:
        files = [
            manifest_path.removesuffix(MANIFEST_SUFFIX) + own["name"] for own in manifest["files"]
        ]
    warnings = notes.warnings
    if not is_share and (emptiness := _emptiness(manifest)):
        warnings = [emptiness, *warnings]
    return EncodeResult(
        records=manifest["records"],
        tokens=manifest["tokens"],
        unknown_tokens=manifest["unknown_tokens"],
        skipped_records=manifest["skipped_records"],
        bad_records=manifest["bad_records"],
        first_bad_records=tuple(
            f"{bad['name']}, {INPUT_FORMATS[manifest['inputs'][bad['input']]['format']].record_noun} "
            f"{bad['line']}: {bad['problem']}"
            for bad in manifest["first_bad_records"]
        ),
        input_bytes=notes.share_bytes or sum(entry["bytes"] for entry in manifest["inputs"]),
        resumed_bytes=notes.resumed_bytes,
        unpacked_bytes=notes.unpacked_bytes,
        seconds=time.monotonic() - notes.started,
        backend=manifest["settings"]["backend"],
        engine=manifest["engine"],
        engine_reason=manifest["engine_reason"],
        id_layout=manifest["settings"]["id_layout"],
        added_tokens=manifest["tokenizer"]["added_tokens"],
        packing=manifest["packing"],
        trainer_line=trainer_line(manifest, manifest_path)
        if isinstance(manifest_path, Path)
        else None,
        files=tuple(files),
        missing_shards=notes.missing_shards,
        manifest=manifest_path,
        up_to_date=notes.up_to_date,
        warnings=tuple(warnings),
        hints=notes.hints,
    )
