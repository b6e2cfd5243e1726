"""The account of a run: its counts, its manifest and its result."""

from dataclasses import asdict
from pathlib import Path

from tokenize_corpus.commands.results import EncodeResult, Progress
from tokenize_corpus.core.tokens import Counts
from tokenize_corpus.encoders.loading import Encoder
from tokenize_corpus.encoders.options import TokenizerOptions
from tokenize_corpus.sinks.manifest import FileEntry, Manifest, file_names
from tokenize_corpus.sources.inputs import total_size
from tokenize_corpus.sources.readers import Input

_SYMBOLS_SHOWN = 6


class Tally:
    """Running counts, for each input and in all, and what there is to tell the user."""

    def __init__(self, inputs: list[Input], hints: tuple[str, ...]) -> None:
        self._counts = [Counts()] * len(inputs)
        self._sizes = [0] * len(inputs)
        self._total = Counts()
        self._bytes_done = 0
        self._bytes_in_all = total_size(inputs)
        self.hints = hints
        self.warnings: list[str] = []

    def add(self, input_index: int, input_bytes: int, counts: Counts) -> None:
        self._counts[input_index] += counts
        self._sizes[input_index] += input_bytes
        self._total += counts
        self._bytes_done += input_bytes

    def records_read(self, input_index: int) -> int:
        return self._counts[input_index].records_read

    def progress(self) -> Progress:
        return Progress(
            input_bytes=self._bytes_done,
            total_bytes=self._bytes_in_all,
            records=self._total.records,
            tokens=self._total.tokens,
            hints=self.hints,
        )

    def complete(self, job: Manifest, files: list[FileEntry]) -> Manifest:
        inputs = [
            entry | {"bytes": size} | asdict(counts)
            for entry, size, counts in zip(job["inputs"], self._sizes, self._counts, strict=True)
        ]
        return asdict(self._total) | job | {"inputs": inputs, "files": files}


def describe_job(
    inputs: list[Input],
    options: TokenizerOptions,
    encoder: Encoder,
    format_name: str,
    shard_size: int | None,
) -> Manifest:
    """The part of the manifest that is known before any work."""
    library, bos, eos = encoder.library, encoder.framing.bos, encoder.framing.eos
    added = [*options.special_tokens, *(token.piece for token in (bos, eos) if token)]
    return {
        "engine": encoder.engine.name,
        "engine_reason": encoder.engine_reason,
        "tokenizer": {
            "model": options.model,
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
            "format": format_name,
            "bos_token": bos.piece if bos else None,
            "eos_token": eos.piece if eos else None,
            "skip_empty": options.skip_empty,
            "shard_size": shard_size,
        },
        "inputs": [
            {
                "name": source.name,
                "path": str(source.path) if source.path else None,
                "bytes": source.size,
                "mtime_ns": source.mtime_ns,
            }
            for source in inputs
        ],
    }


def hints_for(encoder: Encoder) -> tuple[str, ...]:
    symbols = encoder.library.uncut_symbols
    if not symbols:
        return ()
    shown = " ".join(symbols[:_SYMBOLS_SHOWN]) + (" ..." if symbols[_SYMBOLS_SHOWN:] else "")
    example = symbols[0]
    return (
        f"the model defines {shown}; --special-token cuts the text at such a symbol, "
        f"giving '▁a {example} ▁b' in place of '▁a ▁ {example} ▁b'.",
    )


def result_of(
    manifest: Manifest,
    manifest_path: Path | None,
    *,
    seconds: float,
    up_to_date: bool,
    warnings: list[str],
    hints: tuple[str, ...],
) -> EncodeResult:
    if not manifest["records"]:
        cause = "every record was skipped" if manifest["skipped_records"] else "the input is empty"
        warnings = [f"{cause}, so the output holds no records.", *warnings]
    names = file_names(manifest)
    return EncodeResult(
        records=manifest["records"],
        tokens=manifest["tokens"],
        unknown_tokens=manifest["unknown_tokens"],
        skipped_records=manifest["skipped_records"],
        input_bytes=sum(entry["bytes"] for entry in manifest["inputs"]),
        seconds=seconds,
        backend=manifest["settings"]["backend"],
        engine=manifest["engine"],
        engine_reason=manifest["engine_reason"],
        id_layout=manifest["settings"]["id_layout"],
        added_tokens=manifest["tokenizer"]["added_tokens"],
        files=tuple(manifest_path.with_name(name) for name in names) if manifest_path else (),
        manifest=manifest_path,
        up_to_date=up_to_date,
        warnings=tuple(warnings),
        hints=hints,
    )
