"""OTLP over HTTP: reading an export of traces one span at a time, and writing the answers.

A Collector's batch may unpack to a hundred megabytes, and a parsed span is many times the size of its bytes. So an
export is kept in a file, and never parsed whole.
"""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any, NamedTuple

from fastapi import Request, Response
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.trace.v1 import trace_pb2

from app.core.kit.errors import Refusal, refusal
from jevboard.formats.readers.json_records import Cursor

PATH = "/otlp/v1/traces"
PROTOBUF, JSON = "application/x-protobuf", "application/json"
# Each span repeats the whole wording, and a Collector sends 8,192 at once.
MAX_EXPORT_BYTES = 256 * 2**20
MOST_SPANS = 100_000
_MAX_SPAN_BYTES = 4 * 2**20
_MOST_ATTRIBUTES = 1000  # an SDK keeps 128 unless it is told otherwise
_MOST_JSON_BRACKETS = 50 * MOST_SPANS
_MOST_GZIP_MEMBERS = MOST_SPANS
_BLOCK = 2**16
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
# The way from a request to its spans, as protobuf numbers the fields and as JSON names them.
_FIELD_NUMBERS, _FIELD_NAMES = (1, 2, 2), ("resourcespans", "scopespans", "spans")
_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
# One parsed span can take 400 MB for a moment, so requests take turns.
_parsing = Lock()


class Span(NamedTuple):
    """The parts of a span that a decision needs. `texts` has its attributes that are text or whole numbers."""

    id: str
    started: int  # in Unix nanoseconds
    failed: bool
    trace_state: str
    dropped_attributes: int
    texts: dict[str, str]


class Oversized(NamedTuple):
    """A span that is too large to parse. `head` has its first bytes."""

    head: bytes


def media_type_of(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def answer(request: Request, message: Message, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Answer in JSON if the request was, and otherwise in protobuf."""
    if media_type_of(request) == JSON:
        return Response(json_format.MessageToJson(message), status, headers, JSON)
    return Response(message.SerializeToString(), status, headers, PROTOBUF)


def failure(request: Request, detail: str, status: int, headers: dict[str, str] | None) -> Response:
    """Answer with the Status message that OTLP asks of every 4xx and 5xx."""
    return answer(request, Status(message=detail), status, headers)


@contextmanager
def spans_in(body: IO[bytes], media_type: str, encoding: str) -> Iterator[Iterator[Span | Oversized]]:
    """Check the whole of an export, and then give those of its spans that have any of OpenInference's attributes."""
    if media_type not in (PROTOBUF, JSON) or encoding not in ("", "identity", *_WINDOW_BITS):
        raise refusal(415, f"Send OTLP as {PROTOBUF} or {JSON}: plain, or with gzip or deflate.")
    read = _protobuf_spans if media_type == PROTOBUF else _json_spans
    with TemporaryFile() as file:
        try:
            _copy(_unpacked(body, encoding), file, is_json=media_type == JSON)
            for _ in read(file):
                pass
        except Refusal:
            raise
        except (zlib.error, DecodeError, ValueError, TypeError, LookupError, AttributeError, OverflowError):
            raise refusal(400, "The body is no OTLP export of traces.") from None
        yield read(file)


def _too_large(what: str) -> Refusal:
    return refusal(413, f"The export has more than {what}. Send smaller batches.")


def _unpacked(body: IO[bytes], encoding: str) -> Iterator[bytes]:
    body.seek(0)
    if encoding not in _WINDOW_BITS:
        yield from iter(lambda: body.read(_BLOCK), b"")
        return
    rest = body.read(_BLOCK)
    for _ in range(_MOST_GZIP_MEMBERS):
        member = zlib.decompressobj(_WINDOW_BITS[encoding])
        while not member.eof:
            packed = rest or body.read(_BLOCK)
            block, rest = member.decompress(packed, _BLOCK), member.unconsumed_tail
            if not (packed or block or member.eof):
                raise ValueError("The body is cut off.")
            yield block
        if not (rest := member.unused_data or body.read(_BLOCK)):
            return
    raise _too_large(f"{_MOST_GZIP_MEMBERS:,} parts")


def _copy(blocks: Iterator[bytes], file: IO[bytes], *, is_json: bool) -> None:
    brackets = 0
    for block in blocks:
        brackets += is_json and block.count(b"{") + block.count(b"[")
        if file.tell() + len(block) > MAX_EXPORT_BYTES:
            raise _too_large(f"{MAX_EXPORT_BYTES // 2**20} MiB once unpacked")
        if brackets > _MOST_JSON_BRACKETS:
            raise _too_large(f"{_MOST_JSON_BRACKETS:,} objects and arrays")
        file.write(block)
    file.flush()


class _Budget:
    """Counts the parts of an export as they are read, since even empty ones take time."""

    def __init__(self) -> None:
        self._spans = self._others = 0

    def spend(self, *, on_span: bool) -> None:
        self._spans += on_span
        self._others += not on_span
        if self._spans > MOST_SPANS or self._others > 5 * MOST_SPANS:
            raise _too_large(f"{MOST_SPANS:,} spans")


def _protobuf_spans(file: IO[bytes]) -> Iterator[Span | Oversized]:
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    for size in _nested_messages(file, end, _FIELD_NUMBERS, _Budget()):
        encoded = file.read(min(size, _MAX_SPAN_BYTES))
        if size > _MAX_SPAN_BYTES:
            yield Oversized(encoded)
        elif b"openinference.span.kind" in encoded or b"output.value" in encoded:
            with _parsing:
                span = _protobuf_span(encoded)
            yield span


def _protobuf_span(encoded: bytes) -> Span:
    span = trace_pb2.Span.FromString(encoded)
    values = ((each.key, each.value) for each in span.attributes[:_MOST_ATTRIBUTES])
    texts = {key: str(value.int_value) if value.int_value else value.string_value for key, value in values}
    facts = span.start_time_unix_nano, span.status.code == trace_pb2.Status.STATUS_CODE_ERROR, span.trace_state
    return Span(span.span_id.hex(), *facts, span.dropped_attributes_count, texts)


def _nested_messages(file: IO[bytes], end: int, path: tuple[int, ...], budget: _Budget) -> Iterator[int]:
    """Stop before each message that these field numbers lead to, and give its size. Other fields are passed over."""
    while file.tell() < end:
        number, kind = divmod(_varint(file), 8)
        size = _FIXED_BYTES[kind] if kind not in (_VARINT, _DELIMITED) else _varint(file) * (kind == _DELIMITED)
        wanted, after = (number, kind) == (path[0], _DELIMITED), file.tell() + size
        if after > end or not number:
            raise DecodeError
        budget.spend(on_span=wanted and len(path) == 1)
        if wanted:
            yield from _nested_messages(file, after, path[1:], budget) if path[1:] else [size]
        file.seek(after)


def _varint(file: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        [byte] = file.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise DecodeError


def _json_spans(file: IO[bytes]) -> Iterator[Span]:
    with open(file.fileno(), encoding="utf-8-sig", closefd=False) as text:
        text.seek(0)
        cursor = Cursor(text)
        for _ in _nested_objects(cursor, _FIELD_NAMES, _Budget()):
            with _parsing:
                span = _json_span(cursor.value())
            if span.texts:
                yield span
        if cursor.peek():
            raise ValueError("Text follows the export.")


def _nested_objects(cursor: Cursor, path: tuple[str, ...], budget: _Budget) -> Iterator[None]:
    """Stop before each object that these names of arrays lead to. Other members are passed over."""
    if cursor.peek() != "{":
        raise ValueError("An object is expected.")
    for name in cursor.members():
        budget.spend(on_span=False)
        if _plain(name) == path[0] and cursor.peek() != "n":  # null stands for an empty array
            if cursor.peek() != "[":
                raise ValueError("An array is expected.")
            for _ in cursor.items():
                budget.spend(on_span=len(path) == 1)
                yield from _nested_objects(cursor, path[1:], budget) if path[1:] else [None]
        else:
            with _parsing:
                cursor.value()


def _json_span(written: dict[str, Any]) -> Span:
    span, texts = {_plain(name): value for name, value in written.items()}, {}
    for each in (span.get("attributes") or [])[:_MOST_ATTRIBUTES]:
        for kind, value in (each.get("value") or {}).items():
            if _plain(kind) in ("stringvalue", "intvalue"):
                texts[each["key"]] = str(value)
    failed = (span.get("status") or {}).get("code") in (trace_pb2.Status.STATUS_CODE_ERROR, "STATUS_CODE_ERROR")
    facts = int(span.get("starttimeunixnano") or 0), failed, str(span.get("tracestate") or "")
    return Span(
        bytes.fromhex(span.get("spanid") or "").hex(), *facts, int(span.get("droppedattributescount") or 0), texts
    )


def _plain(name: str) -> str:
    """Spell a field's name in one way. OTLP asks for resourceSpans, and protobuf's writers may give resource_spans."""
    return name.replace("_", "").lower()
