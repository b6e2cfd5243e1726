"""The options that shape an output's bytes, in three groups.

A field added here is recorded in the manifest, compared when a job resumes, sent to a cluster and
read back by `verify --deep`. Give it a default under which the tool behaves as it did without it.
"""

from typing import Literal, TypeVar

from msgspec import Struct

Backend = Literal["hf", "spm", "tiktoken"]
IdLayout = Literal["spm", "xlmr"]
RecordKind = Literal["line", "paragraph", "file"]
OnError = Literal["stop", "replace", "skip"]
Quoting = Literal["standard", "none"]
PackTail = Literal["keep", "pad", "drop"]

UTF8 = "utf-8"
DEFAULT_TEXT_FIELD = "text"

Target = TypeVar("Target", bound=Struct)


class TokenizerSettings(Struct, frozen=True, kw_only=True):
    backend: Backend | None = None
    # For a tiktoken ranks file: a model's name, or a regular expression.
    pattern: str | None = None
    special_tokens: tuple[str, ...] = ()
    id_layout: IdLayout | None = None
    literal_specials: bool = False
    bos_token: str | None = None
    eos_token: str | None = None
    skip_empty: bool = False


class ReadSettings(Struct, frozen=True, kw_only=True):
    text_field: str = DEFAULT_TEXT_FIELD
    record: RecordKind = "line"
    # The codec's canonical name.
    encoding: str = UTF8
    on_error: OnError = "stop"
    # If it is given, the record is this with its fields filled in, and `text_field` is unused.
    template: str | None = None
    # These three are for tables. The quoting is None where it is standard.
    delimiter: str | None = None
    quoting: Quoting | None = None
    columns: tuple[str, ...] = ()


class OutputSettings(Struct, frozen=True, kw_only=True):
    format: str
    compression: str | None = None
    dtype: str | None = None
    per_file: bool = False
    pack: int | None = None
    pack_tail: PackTail | None = None
    pad_token: str | None = None
    # Each is NAME or NAME:TYPE.
    keep_fields: tuple[str, ...] = ()
    provenance: bool = False
    # None unless the output is a folder of shards.
    shard_size: int | None = None
    # The name of fairseq's dictionary, or None for dict.txt.
    dictionary_name: str | None = None


class Settings(Struct, frozen=True):
    tokenizer: TokenizerSettings
    reading: ReadSettings
    output: OutputSettings


def recast(source: Struct, kind: type[Target], **changes: object) -> Target:
    """Build a `kind` from `changes` and from the fields that it shares with `source`."""
    shared = set(source.__struct_fields__) & set(kind.__struct_fields__)
    return kind(**{name: getattr(source, name) for name in shared} | changes)
