"""Finds again the tokenizer and the inputs that a manifest records."""

import os
import sys

from tokenize_corpus.chat.layouts import conversation_fields
from tokenize_corpus.engine.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.inputs.finding import input_at
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.pipeline.columns import kept_fields
from tokenize_corpus.storage.manifest import InputEntry, Manifest
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import InputError, TokenizerError, UsageError


def recorded_tokenizer(manifest: Manifest, model: str | None) -> LoadedTokenizer:
    """Load it on the library engine. `model` says where it is now, if it has moved."""
    recorded = manifest.tokenizer
    if model is None:
        places = filter(os.path.exists, [recorded.path or "", recorded.model])
        model = next(places, None) if recorded.path else recorded.model
    if model is None:
        raise TokenizerError(
            f"the tokenizer is no longer at {recorded.path}. Say where it is with --model."
        )
    options = TokenizerOptions.of(
        manifest.settings,
        model=model,
        engine="library",
        is_raw=FORMATS[manifest.settings.format].holds_pieces,
        recorded_sha256=recorded.sha256,
    )
    loaded = load_tokenizer(find_model(options), options)
    if loaded.library.sha256 != recorded.sha256:
        raise TokenizerError(
            f"{model} is not the tokenizer that made this output. Name that one with --model."
        )
    return loaded


def recorded_plan(manifest: Manifest, chunk_size: int) -> Plan:
    output = manifest.settings
    reading = ReadOptions.of(
        manifest.settings,
        max_record_size=sys.maxsize // 2,  # These records have been read before.
        were_accepted=True,
        conversation_fields=conversation_fields(output),
        is_raw=FORMATS[output.format].holds_pieces,
        # A fault in a kept field makes a bad record, as one in the text does.
        keep_fields=tuple(
            field.name for field in kept_fields(output.keep_fields, provenance=False)
        ),
    )
    inputs = list(map(_recorded_input, manifest.inputs))
    return Plan(inputs, reading, chunk_size, output.shard_size, output.per_file)


def _recorded_input(entry: InputEntry) -> Input:
    if entry.path is None:
        raise UsageError(
            f"--deep reads the inputs again, and {entry.name} was a stream. Leave it out."
        )
    # Moved along with the output, an input is still found under the name that it was given by.
    moved = not os.path.exists(entry.path) and os.path.exists(entry.name)  # noqa: PTH110
    source = input_at(entry.name, entry.format, stored_at=None if moved else entry.path)
    file = source.file
    # The time is not compared, since a copy changes it.
    if not file or not file.is_as_recorded(entry.bytes, entry.fingerprint):
        raise InputError(
            f"the input {source.name} has changed since the output was made. "
            "Restore it, or leave out --deep."
        )
    return source
