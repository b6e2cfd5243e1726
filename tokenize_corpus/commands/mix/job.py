"""A mix: all that `mix` was asked to do, as one value."""

from msgspec import Struct

from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.options import RunOptions


class MixJob(Struct, frozen=True, kw_only=True):
    sources: list[Source]
    # One for each source.
    labels: list[str]
    output: str
    # That of the foreign sources, or the place that the others' has moved to.
    tokenizer: TokenizerOptions | None
    mixing: MixSettings
    writing: OutputOptions
    run: RunOptions
    is_dry_run: bool
