"""The command line of `train`, and what it prints."""

import os
from datetime import timedelta
from typing import Any

from tokenize_corpus.cli.flags import command, split_off_last
from tokenize_corpus.cli.progress import StatusDisplay, reading_status
from tokenize_corpus.cli.summary import show_warnings
from tokenize_corpus.cli.terminal import indented, say, table, warn
from tokenize_corpus.commands.train.command import TrainOptions, train
from tokenize_corpus.commands.train.results import Trained, TrainProgress
from tokenize_corpus.util.display import format_size

_EXAMPLES = """\
Examples:
  Byte-level BPE of Llama 3's kind, on the whole corpus:
    tokenize-corpus train --backend hf --algorithm bpe --vocab-size 32000 \\
        --pattern llama3 --max-bytes all --max-records all corpus/ out/
  SentencePiece Unigram, with the smaller language repeated:
    tokenize-corpus train --backend spm --algorithm unigram --vocab-size 32000 \\
        --alpha 0.3 de=de.txt rm=rm.txt out/
"""
_HEADINGS = [
    *("language", "found", "bytes", "share", "used", "bytes", "share"),
    *("tokens/word", "bytes/token", "unknown"),
]


@command(TrainOptions, "[LABEL=]INPUT... OUTDIR", "quiet", examples=_EXAMPLES)
def train_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Train a SentencePiece or Hugging Face tokenizer on your own text.

    An INPUT is as for encode. Each is a language, unless several share a LABEL.
    """
    (inputs, outdir), quiet = split_off_last(paths, "INPUT", "OUTDIR"), "quiet" in flags
    with TrainDisplay() as display:
        result = train(inputs, outdir, progress=None if quiet else display.show, **given)
    for trained in () if quiet else result.tokenizers:
        show_trained(trained)
    show_warnings(result, given)


class TrainDisplay(StatusDisplay):
    _stage: tuple[str, str | None] | None = None

    def show(self, progress: TrainProgress) -> None:
        if (stage := (progress.stage, progress.algorithm)) != self._stage:
            self._stage = stage
            self.restart()
            if progress.algorithm:
                _announce(progress)
        elif (seconds := self.seconds_if_due()) is not None:
            if progress.algorithm:
                parts = [f"training {progress.algorithm}", str(timedelta(seconds=round(seconds)))]
                self.draw(0, None, ", ".join(filter(None, [*parts, progress.status])))
            else:
                done, total = progress.input_bytes, progress.total_bytes
                self.draw(
                    done, total, f"{progress.stage}: {reading_status(done, total, 0, seconds)}"
                )


def _announce(progress: TrainProgress) -> None:
    say(
        f"training {progress.algorithm} on {progress.sample_records:,} records "
        f"({format_size(progress.sample_bytes)}), "
        f"which needs up to about {format_size(progress.memory_needed)} of memory"
    )
    if progress.memory_needed > (has := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        warn(f"this machine has {format_size(has)}. A lower --max-bytes needs less.")


def show_trained(trained: Trained) -> None:
    say(
        f"wrote {trained.folder}: {trained.algorithm} with {trained.vocab_size:,} entries, "
        f"trained in {trained.seconds:.1f} s and {format_size(trained.peak_memory)}"
    )
    reason = f" ({trained.engine_reason})" if trained.engine_reason else ""
    say(f"  engine: {trained.engine}{reason}")
    rows = [
        [
            language.label,
            *(f"{language.records_found:,}", format_size(language.bytes_found)),
            f"{language.share_before:.1%}",
            *(f"{language.records_used:,}", format_size(language.bytes_used)),
            f"{language.share_after:.1%}",
            *(f"{language.tokens_per_word:.2f}", f"{language.bytes_per_token:.2f}"),
            f"{language.unknown_rate:.3%}",
        ]
        for language in trained.languages
    ]
    say(*indented(table(_HEADINGS, rows)))
    if split := sum(language.records_split for language in trained.languages):
        say(f"  {split:,} long records reached the trainer in parts")
    if cut := sum(language.bytes_cut for language in trained.languages):
        say(f"  --truncate cut off {format_size(cut)} of what was found")
