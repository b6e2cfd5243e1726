"""Fits the values of input fields to Parquet columns, without changing any.

Values come as an Arrow array, or as a list from JSON.
"""

import base64
import json
from collections.abc import Sequence
from typing import Any

from tokenize_corpus.util.lazy import pa
from tokenize_corpus.util.records import MISSING

# The kinds of JSON value that each holds. A string column takes any other as JSON text.
COLUMN_TYPES: dict[str, set[type]] = {
    "bool": {bool},
    "int64": {int},
    "float64": {int, float},
    "string": {str},
}
_ABSENT = {type(None), type(MISSING)}


class MisfitError(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


def named_type(name: str) -> Any:
    return pa.type_for_alias(name)


def inferred_type(samples: Sequence[Any]) -> Any:
    """Return the first type that fits all the samples, or None if none of them has the field."""
    arrays = [sample for sample in samples if not isinstance(sample, list) and len(sample)]
    if kind := next((array.type for array in arrays if array.type != pa.null()), None):
        return kind.value_type if pa.types.is_dictionary(kind) else kind
    values = [value for sample in samples if isinstance(sample, list) for value in sample]
    if values and not arrays and all(value is MISSING for value in values):
        return None
    if set(map(type, values)) <= _ABSENT:
        return pa.string()
    kinds = map(named_type, COLUMN_TYPES)
    return next(kind for kind in kinds if _converted(values, kind) is not None)


def fitted(values: Any, kind: Any) -> Any:
    if (array := _converted(values, kind)) is not None:
        return array
    rows = range(len(values))
    raise MisfitError(next((i for i in rows if _converted(values[i : i + 1], kind) is None), 0))


def _converted(values: Any, kind: Any) -> Any:
    try:
        if isinstance(values, list):
            if (values := _from_json(values, kind)) is None:
                return None
        elif pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type == kind or values.null_count == len(values):
            return values if values.type == kind else pa.nulls(len(values), kind)
        cast = values.cast(kind)
        # Even a safe cast would make 7 of "007".
        return cast if kind == pa.string() or cast.cast(values.type).equals(values) else None
    except (pa.ArrowException, OverflowError):
        return None


def _from_json(values: list[Any], kind: Any) -> Any:
    found = set(map(type, values))
    if type(MISSING) in found:
        values = [None if value is MISSING else value for value in values]
    name = next((name for name in COLUMN_TYPES if named_type(name) == kind), None)
    if name is None:  # The type is that of a Parquet input.
        return pa.array(values)
    if found - _ABSENT <= COLUMN_TYPES[name]:
        return pa.array(values, kind)
    if name != "string":
        return None
    texts = [
        value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in values
    ]
    return pa.array(texts, kind)


def fields_to_text(fields: list[Any]) -> str:
    return base64.b64encode(pa.schema(fields).serialize()).decode()


def fields_from_text(text: str) -> list[Any]:
    return list(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text))))
