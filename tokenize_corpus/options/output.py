"""What a user can ask of an output's files."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from tokenize_corpus.options.base import (
    Option,
    Options,
    Plain,
    Switch,
    derived,
    option,
    setting,
    switch,
)
from tokenize_corpus.options.checks import OneOf, size, texts, whole_number
from tokenize_corpus.util.errors import UsageError

PackTail = Literal["keep", "pad", "drop"]
IdType = Literal["uint16", "int32", "uint32", "int64"]

DICTIONARY_NAME = "dict.txt"
# Alone, it is the name of a folder's manifest.
MANIFEST_SUFFIX = ".manifest.json"
LONGEST_ROW = 1 << 24


def _dictionary_name(flag: str, name: object) -> str:
    if not isinstance(name, str) or not name.isprintable() or name[:1] in "." or "/" in name:
        raise UsageError(
            f"{flag} {name!r}: it is written beside the data, as {DICTIONARY_NAME} is. "
            "Give a plain file name, such as dict.de.txt."
        )
    if name.lower().endswith((".bin", ".idx", MANIFEST_SUFFIX)):
        raise UsageError(f"{flag} {name}: the output's other files end that way. End it in .txt.")
    return name


class FormatOptions(Options):
    """The output options that `encode` and `mix` share."""

    heading: ClassVar[str] = "Output"

    # This is empty until the command has chosen. The table of formats checks the name.
    format: Option[str | None, str] = setting(
        None,
        "F",
        "The format of the output. By default OUTPUT's suffix decides; otherwise encode writes "
        "pieces, and mix the format of its first source.",
        default="",
    )
    compression: Plain[str | None] = derived(default=None, recorded=True)
    dtype: Plain[str | None] = setting(
        OneOf(IdType),
        help="The integer type of a binary file's ids. By default the narrowest that fits.",
    )
    pack: Option[int | str | None, int | None] = setting(
        whole_number(1, LONGEST_ROW), "N", "Join the records into rows of N tokens."
    )
    # Once the command has chosen, this is None only if no row can be short.
    pack_tail: Plain[PackTail | None] = setting(
        OneOf(PackTail), help="What becomes of each shard's short last row. By default it is kept."
    )
    pad_token: Plain[str | None] = derived(default=None, recorded=True)
    # Whether the files say which tokens are trained, as they do for conversations.
    has_mask: Switch = derived(default=False, recorded=True)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.pack_tail not in (None, "keep") and not self.pack:
            raise UsageError("--pack-tail is for packed rows. Pass --pack N, or leave it out.")


class OutputOptions(FormatOptions):
    per_file: Switch = switch(
        "Write one result for each input into the folder OUTPUT.", recorded=True
    )
    keep_fields: Option[str | Iterable[str], tuple[str, ...]] = option(
        texts,
        "F[:TYPE]",
        "Carry this input field into a Parquet column.",
        default=(),
        alias="keep_field",
        repeatable=True,
        recorded=True,
    )
    provenance: Switch = switch(
        "Add the Parquet columns source_file and source_line.", recorded=True
    )
    # This becomes None unless the output is a folder of shards.
    shard_size: Option[int | str, int | None] = setting(
        size, "SIZE", "How much input goes into one shard.", default="1GB"
    )
    dictionary_name: Plain[str] = setting(
        _dictionary_name,
        "NAME",
        "The name of fairseq's dictionary, as in dict.de.txt.",
        default=DICTIONARY_NAME,
    )
