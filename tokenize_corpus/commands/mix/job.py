"""A mix: all that `mix` was asked to do, as one value."""

from msgspec import Struct

from tokenize_corpus.commands.mix.sources.boundaries import Frame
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
    # From --model: the tokenizer of foreign sources, or the new path of one that has moved.
    tokenizer: TokenizerOptions | None
    # From --bos-token and --eos-token.
    named_frame: Frame
    mixing: MixSettings
    writing: OutputOptions
    run: RunOptions
    is_dry_run: bool
