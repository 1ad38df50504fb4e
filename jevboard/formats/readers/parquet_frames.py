"""A converter, run by `confined`, from the Parquet file on its standard input to rows.

The first frame describes the file, and each of the others is a list of rows. A frame that is text names a limit that
the file is over, and nothing after it is read.
"""

import datetime
import decimal
import json
import marshal
import sys
import traceback
from collections.abc import Iterator
from typing import Any

_FRAME_BYTES = 2**21
_BATCH_ROWS = 2_000


def frames(limits: dict[str, int]) -> Iterator[bytes]:
    sys.modules["numpy"] = None  # type: ignore[assignment]  # Arrow does without, and starts in half the time
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(sys.stdin.buffer, buffer_size=2**20, pre_buffer=False)
    schema, about = file.schema_arrow, file.metadata
    nested = any(pyarrow.types.is_nested(column.type) for column in schema)
    unpacked = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
    if unpacked > limits["unpacked"]:
        yield marshal.dumps("unpacked")
        return
    yield marshal.dumps((schema.names[: limits["columns"] + 1], about.num_rows, nested))
    features, room = _features(schema.metadata or {}), limits["unpacked"]
    size = max(1, min(_BATCH_ROWS, _FRAME_BYTES * about.num_rows // max(unpacked, 1)))
    for batch in file.iter_batches(size, use_threads=False):
        columns = [_named(_values(batch[name], name), features.get(name)) for name in schema.names]
        for frame in _in_small_frames(list(map(list, zip(*columns, strict=True)))):
            # What the file says of its size leaves out repeats, and need not be true.
            if (room := room - len(frame)) < 0 or len(frame) > limits["row"]:
                yield marshal.dumps("unpacked" if room < 0 else "row")
                return
            yield frame


def is_damage(error: Exception) -> bool:
    """Say whether Arrow found fault with the file's bytes.

    It raises the same errors for values that Python cannot hold.
    """
    converting = any(frame.f_code is _values.__code__ for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, UnicodeError) or (isinstance(error, OSError | ValueError) and not converting)


def _in_small_frames(rows: list[list[Any]]) -> Iterator[bytes]:
    frame = marshal.dumps(rows, 2)  # a version that writes a shared value out each time
    if len(frame) <= 2 * _FRAME_BYTES or len(rows) == 1:
        yield frame
    else:
        del frame
        yield from _in_small_frames(rows[: len(rows) // 2])
        yield from _in_small_frames(rows[len(rows) // 2 :])


def _values(column: Any, name: str) -> list[Any]:
    """Return the column as JSON would hold it."""
    import pyarrow

    types = pyarrow.types
    if types.is_dictionary(column.type):
        known = _values(column.dictionary, name)
        return [None if index is None else known[index] for index in column.indices.to_pylist()]
    kind = column.type
    if types.is_timestamp(kind):  # Python has no nanoseconds
        column = column.cast(pyarrow.timestamp("us", kind.tz), safe=False)
    simple = types.is_string, types.is_large_string, types.is_integer, types.is_boolean, types.is_float64
    if any(test(kind) for test in simple):
        values: list[Any] = column.to_pylist()
        return values
    values = list(map(_plain, column.to_pylist(maps_as_pydicts="lossy")))
    if name in ("labels", "meta") and types.is_struct(kind):  # a struct has every field that any row has
        return [{key: one for key, one in (value or {}).items() if one is not None} for value in values]
    return values


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        try:
            return value.decode()  # older writers do not mark text as such
        except UnicodeError:
            return None
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _features(metadata: dict[bytes, bytes]) -> dict[str, Any]:
    """Return what Hugging Face says of each column."""
    try:
        return dict(json.loads(metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}


def _named(values: list[Any], feature: Any) -> list[Any]:
    """Replace class numbers with their names, at any depth. Hugging Face writes -1 where there is no label."""
    if isinstance(feature, list) and feature:
        feature = {"feature": feature[0]}
    if not isinstance(feature, dict) or feature.get("_type") == "Value":
        return values
    if feature.get("_type") == "ClassLabel":
        names = {-1: None} | dict(enumerate(feature.get("names") or ()))
        return [names.get(value, value) if type(value) is int else value for value in values]
    return [_named_inside(value, feature) for value in values]


def _named_inside(value: Any, feature: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _named([item], feature.get(key))[0] for key, item in value.items()}
    return _named(value, feature.get("feature")) if isinstance(value, list) else value
