"""What a user can ask of an output's files."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from tokenize_corpus.options.base import Flag, Option, Options, Plain, derived, option
from tokenize_corpus.options.checks import OneOf, size, switch, texts, whole_number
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
    format: Option[str | None, str] = option(
        None,
        "F",
        "The format of the output. By default OUTPUT's suffix decides; otherwise encode writes "
        "pieces, and mix the format of its first source.",
        default="",
        recorded=True,
    )
    compression: Plain[str | None] = derived(default=None, recorded=True)
    dtype: Plain[str | None] = option(
        OneOf(IdType),
        help="The integer type of a binary file's ids. By default the narrowest that fits.",
        default=None,
        recorded=True,
    )
    pack: Option[int | str | None, int | None] = option(
        whole_number(1, LONGEST_ROW),
        "N",
        "Join the records into rows of N tokens.",
        default=None,
        recorded=True,
    )
    # Once the command has chosen, this is None only if no row can be short.
    pack_tail: Plain[PackTail | None] = option(
        OneOf(PackTail),
        help="What becomes of each shard's short last row. By default it is kept.",
        default=None,
        recorded=True,
    )
    pad_token: Plain[str | None] = derived(default=None, recorded=True)
    # Whether the files say which tokens are trained, as they do for conversations.
    has_mask: Flag = derived(default=False, recorded=True)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.pack_tail not in (None, "keep") and not self.pack:
            raise UsageError("--pack-tail is for packed rows. Pass --pack N, or leave it out.")


class OutputOptions(FormatOptions):
    per_file: Flag = option(
        switch,
        help="Write one result for each input into the folder OUTPUT.",
        default=False,
        recorded=True,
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
    provenance: Flag = option(
        switch,
        help="Add the Parquet columns source_file and source_line.",
        default=False,
        recorded=True,
    )
    # This becomes None unless the output is a folder of shards.
    shard_size: Option[int | str, int | None] = option(
        size, "SIZE", "How much input goes into one shard.", default="1GB", recorded=True
    )
    dictionary_name: Plain[str] = option(
        _dictionary_name,
        "NAME",
        "The name of fairseq's dictionary, as in dict.de.txt.",
        default=DICTIONARY_NAME,
        recorded=True,
    )
