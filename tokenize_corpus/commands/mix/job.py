"""A mix: all that `mix` was asked to do, as one value."""

from msgspec import Struct

from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.options.settings import OutputSettings
from tokenize_corpus.run.job import RunOptions
from tokenize_corpus.storage.mix_record import MixSettings
from tokenize_corpus.tokenizer.options import TokenizerOptions


class MixJob(Struct, frozen=True, kw_only=True):
    sources: list[Source]
    # One for each source.
    labels: list[str]
    output: str
    # That of the foreign sources, or the place that the others' has moved to.
    tokenizer: TokenizerOptions | None
    mixing: MixSettings
    writing: OutputSettings
    run: RunOptions
    is_dry_run: bool
