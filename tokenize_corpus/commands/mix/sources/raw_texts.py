"""Describes the raw text behind a source, so that it is known again in another form."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec.structs import replace

from tokenize_corpus.chat.layouts import conversation_fields
from tokenize_corpus.commands.mix.sources.source import Source, reopen_source
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.run.orders import digest_of
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.mix_record import MixRecord, RawText
from tokenize_corpus.util.errors import TokenizeCorpusError

_DIGITS = 16
# These settings decide which documents a text gives, apart from their BOS and EOS.
_FORM = ("record", "separator", "template", "text_field", "encoding", "delimiter", "quoting")
_CHAT_FORM = ("chat_field", "chat_templates", "chat_vars", "chat_date")


def texts_of(source: Source, seen: Collection[str | None] = ()) -> list[RawText]:
    """`seen` has the places of the mixes that led here, since one may have taken its source's."""
    if not (manifest := source.manifest):
        return [_text_of_foreign_files(source)]
    if not manifest.mix:
        return [_text_of_output(manifest)]
    each = texts_behind(manifest, (*seen, source.entry.path))
    return [_as_mixed(text, manifest.mix) for texts in each for text in texts]


def texts_behind(manifest: Manifest, seen: Collection[str | None] = ()) -> Iterator[list[RawText]]:
    """Yield what each source of a mix was made from."""
    assert manifest.mix
    for entry, own in zip(manifest.inputs, manifest.mix.sources, strict=True):
        texts = own.made_from
        if not texts and entry.path not in seen:
            # Release 0.1.0 did not record it, but the source may still be there to ask.
            with suppress(TokenizeCorpusError):
                texts = texts_of(reopen_source(entry, ""), (*seen, entry.path))
        yield texts


def _text_of_output(manifest: Manifest) -> RawText:
    settings = manifest.settings
    reading = ReadOptions.of(settings, conversation_fields=conversation_fields(settings))
    form = [getattr(settings, name) for name in (*_FORM, *_CHAT_FORM)]
    has_source_files = any(entry.format == "source" for entry in manifest.inputs)
    inputs = (entry for entry in manifest.inputs if entry.fingerprint)
    return RawText(
        {_hashed(entry.fingerprint, entry.bytes): entry.bytes for entry in inputs},
        sorted({field.removesuffix("?") for field in reading.text_fields}),
        _hashed(form, has_source_files, settings.train_on == "each"),
        settings.train_on if settings.chat else None,
    )


def _text_of_foreign_files(source: Source) -> RawText:
    """The names are left out, since files get renamed."""
    data_files = ((size, ends) for name, size, ends in source.samples if name.endswith(".bin"))
    sizes = {_hashed(size, ends): size for size, ends in data_files}
    return RawText(sizes, ["ids"], "")


def _as_mixed(text: RawText, mix: MixRecord) -> RawText:
    """Describe a source's text as it is in this mix, whose length rules may have cut it."""
    settings = mix.settings
    if settings.overflow == "drop" or not any(source.long_records for source in mix.plan):
        return text
    return replace(text, form=_hashed(text.form, settings.max_length, settings.overflow))


def _hashed(*parts: object) -> str:
    return digest_of(parts)[:_DIGITS]
