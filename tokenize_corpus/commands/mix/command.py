"""The `mix` command: its arguments."""

from collections.abc import Callable
from typing import Any

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.mix import arguments as mix_arguments
from tokenize_corpus.commands.mix.arguments import Pairs, Sources, checked_count
from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.commands.mix.results import MixResult
from tokenize_corpus.commands.mix.run import run_mix
from tokenize_corpus.commands.mix.sources.opening import open_source
from tokenize_corpus.commands.output_arguments import check_output_settings
from tokenize_corpus.formats.packing import LONGEST_ROW
from tokenize_corpus.options.settings import IdLayout, OutputSettings, PackTail
from tokenize_corpus.run.job import RunOptions
from tokenize_corpus.run.report import RunNotes
from tokenize_corpus.run.results import Progress
from tokenize_corpus.storage.mix_record import MixSettings, Overflow, PackMode
from tokenize_corpus.tokenizer.options import TokenizerOptions
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.extras import require_extra
from tokenize_corpus.util.paths import StrPath

DEFAULT_SHARD_TOKENS = "250M"

_LARGEST_ALPHA = 10


def mix(
    sources: Sources,
    output: StrPath,
    *,
    format: str | None = None,
    dtype: str | None = None,
    seed: int = 0,
    no_shuffle: bool = False,
    weight: Pairs = (),
    alpha: float | None = None,
    max_tokens: int | str | None = None,
    max_epochs: int = 1,
    split: Pairs = (),
    min_length: int | str | None = None,
    max_length: int | str | None = None,
    overflow: Overflow = "split",
    pack: int | str | None = None,
    pack_tail: PackTail = "keep",
    pack_mode: PackMode = "concat",
    shard_tokens: int | str = DEFAULT_SHARD_TOKENS,
    dry_run: bool = False,
    model: StrPath | None = None,
    pattern: str | None = None,
    id_layout: IdLayout | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    task: str | tuple[int, int] | None = None,
    overwrite: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> MixResult:
    """Shuffle, weight, split and pack tokenized `sources` into the training set `output`.

    Keywords mean what the options do. `sources` may map labels to sources, and `weight` and `split`
    may be mappings too. Raises a `TokenizeCorpusError` on failure.

        mix({"web": "tok/web", "code": "tok/code"}, "run1",
            weight={"web": 0.8, "code": 0.2}, max_tokens="10B", split={"valid": 0.001})
    """
    notes, number = RunNotes(), arguments.checked_number
    described = {
        "pattern": pattern,
        "id_layout": id_layout,
        "bos_token": bos_token,
        "eos_token": eos_token,
    }
    arguments.check_options(format=format, dtype=dtype, pack_tail=pack_tail, **described)
    output, named = arguments.checked_name("OUTPUT", output), mix_arguments.labelled(sources)
    row_length = number("--pack", checked_count("--pack", pack), 1, LONGEST_ROW)
    mixing = MixSettings(
        seed=int(number("--seed", seed, 0) or 0),
        shuffle=not no_shuffle,
        weights=mix_arguments.checked_weights(weight, named),
        alpha=number("--alpha", alpha, 0.0, _LARGEST_ALPHA),
        max_tokens=checked_count("--max-tokens", max_tokens),
        max_epochs=number("--max-epochs", max_epochs, 1) or 1,
        splits=mix_arguments.checked_splits(split),
        min_length=checked_count("--min-length", min_length, least=0),
        max_length=checked_count("--max-length", max_length),
        overflow=overflow if max_length is not None or overflow != "split" else None,
        pack_mode=pack_mode if pack is not None or pack_mode != "concat" else None,
        shard_tokens=checked_count(
            "--shard-tokens", DEFAULT_SHARD_TOKENS if shard_tokens is None else shard_tokens
        ),
    )
    mix_arguments.check_settings(mixing, row_length, pack_tail)
    if model is None and (given := next((name for name in described if described[name]), None)):
        raise UsageError(
            f"{arguments.option_of(given)} says what foreign files were made with. "
            "Pass --model too, or leave it out."
        )
    if scheduler is not None:
        require_extra("distributed", "--scheduler")
    run = RunOptions(
        workers=arguments.checked_workers(workers),
        overwrite=overwrite,
        scheduler=scheduler,
        task=arguments.checked_task(task, overwrite=overwrite),
    )
    opened = [open_source(source.name) for source in named]
    chosen = mix_arguments.chosen_format(format, output, opened[0].entry.format)
    has_tail = pack_tail != "keep" or mixing.pack_mode == "concat"
    writing = OutputSettings(
        format=chosen.name,
        compression=chosen.compression.name if chosen.compression else None,
        dtype=dtype,
        pack=row_length,
        pack_tail=pack_tail if has_tail else None,
    )
    check_output_settings(writing)
    tokenizer = None
    if model is not None:
        tokenizer = TokenizerOptions(
            model=arguments.checked_name("--model", model),
            pattern=pattern,
            id_layout=id_layout,
            bos_token=bos_token,
            eos_token=eos_token,
            engine="library",
        )
    job = MixJob(
        sources=opened,
        labels=[source.label for source in named],
        output=output,
        tokenizer=tokenizer,
        mixing=mixing,
        writing=writing,
        run=run,
        is_dry_run=dry_run,
    )
    return run_mix(job, notes, progress)
