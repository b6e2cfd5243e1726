"""What a user can say about how inputs are read."""

from dataclasses import dataclass
from typing import Literal

InputFormat = Literal["text", "jsonl", "parquet"]
RecordKind = Literal["line", "paragraph", "file"]
OnError = Literal["stop", "replace", "skip"]

UTF8 = "utf-8"
DEFAULT_TEXT_FIELD = "text"


@dataclass(frozen=True)
class ReadOptions:
    max_record_size: int
    text_field: str = DEFAULT_TEXT_FIELD
    record: RecordKind = "line"
    # The codec's canonical name.
    encoding: str = UTF8
    on_error: OnError = "stop"
    keep_fields: tuple[str, ...] = ()
