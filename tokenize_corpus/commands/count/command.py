"""The `count` command: its arguments, and its tokenizers."""

from collections.abc import Sequence
from functools import reduce

from tokenize_corpus.chat.layouts import conversation_fields
from tokenize_corpus.chat.loading import with_chat, with_templates
from tokenize_corpus.commands.count.results import CountResult
from tokenize_corpus.commands.count.run import run_count
from tokenize_corpus.commands.input_arguments import LabelledInputs, labelled_inputs, read_options
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.base import Option, Plain, option, takes
from tokenize_corpus.options.checks import path
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL, CorpusOptions, TokenizerOptions
from tokenize_corpus.run.control_tokens import refuse_meant_tokens, with_template_tokens
from tokenize_corpus.run.options import ChunkOptions
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath


def _models(flag: str, given: object) -> tuple[str, ...]:
    if not (names := given if isinstance(given, list | tuple) else [given]):
        raise UsageError("no model was given. Name at least one.")
    return tuple(path(flag, name) for name in names)


class CountOptions(CorpusOptions, InputOptions, ChunkOptions):
    inputs: Plain[LabelledInputs] = option(None, "INPUT", kw_only=False)
    models: Option[StrPath | Sequence[StrPath], tuple[str, ...]] = option(
        _models,
        "M",
        "A tokenizer to count with, named as for encode.",
        default=DEFAULT_MODEL,
        alias="model",
        repeatable=True,
        heading="Tokenizer",
    )


@takes(CountOptions)
def count(options: CountOptions) -> CountResult:
    """Count the tokens that `encode` would write for `inputs`, under one `model` or a list of them.

    The inputs are read once, and nothing is written. `inputs` may map labels to inputs, and those
    with one label are counted together. Keywords mean what the options do.
    """
    options = options.with_chat_reading()
    found, groups, given = labelled_inputs(options, options.inputs)
    labels = [group if group in given else None for group in groups]
    reading = read_options(options, found.inputs, (), conversation_fields(options))
    each = [TokenizerOptions.of(options, model=name, pattern=None) for name in options.models]
    if options.pattern is not None:
        each = _with_pattern(each, options.pattern)
    files = list(map(find_model, each))  # A wrong name is refused before any model is loaded.
    each = list(map(with_templates, each, files))
    tokenizers = [
        (o.model, with_chat(load_tokenizer(f, o), o)) for f, o in zip(files, each, strict=True)
    ]
    libraries = [loaded.library for _, loaded in tokenizers]
    plan = Plan(
        found.inputs,
        reduce(with_template_tokens, libraries, reading),
        options.chunk_size_for(found.inputs),
    )
    refuse_meant_tokens(plan, libraries, options)
    return run_count(tokenizers, plan, labels, options.workers, found.warnings, options.progress)


def _with_pattern(each: list[TokenizerOptions], pattern: str) -> list[TokenizerOptions]:
    """Give the pattern to the ranks files. If there is none, the first model refuses it."""
    are_ranks = [find_model(options).needs_pattern for options in each] if each[1:] else [True]
    return [
        options.replace(pattern=pattern) if is_ranks or not any(are_ranks) else options
        for options, is_ranks in zip(each, are_ranks, strict=True)
    ]
