"""Decisions from OpenTelemetry spans, as openinference-instrumentation-typesafe writes them."""

import base64
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from sqlalchemy.orm import Session

from app.db.tables.base import now
from app.db.tables.projects import Project
from app.decisions.reading import Logged, Unsound, logged
from app.decisions.schemas import MOST_DECISIONS
from app.decisions.service import take
from app.kit.errors import refusal
from app.thresholds.channels import channel_named

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# Each span repeats the whole wording, and comes among the service's other spans.
MAX_TRACE_BYTES = 32 * 2**20
_KINDS = "DECISION", "LLM"
_NAMED_META = "session.id", "user.id"


def read_request(body: bytes, media_type: str, encoding: str) -> ExportTraceServiceRequest:
    if media_type not in (PROTOBUF, JSON) or encoding not in ("", "identity", "gzip"):
        raise refusal(415, f"Send OTLP as {PROTOBUF} or {JSON}, plain or with gzip.")
    try:
        body = zlib.decompressobj(wbits=31).decompress(body, MAX_TRACE_BYTES + 1) if encoding == "gzip" else body
        if len(body) <= MAX_TRACE_BYTES:
            return ExportTraceServiceRequest.FromString(body) if media_type == PROTOBUF else _from_json(body)
    except (zlib.error, DecodeError, json_format.ParseError, ValueError):
        raise refusal(400, "The body is no OTLP export of traces.") from None
    raise refusal(413, f"Unpacked, the request is over {MAX_TRACE_BYTES // 2**20} MiB. Export smaller batches.")


def _from_json(body: bytes) -> ExportTraceServiceRequest:
    request = json_format.Parse(body, ExportTraceServiceRequest(), ignore_unknown_fields=True)
    for span in _spans(request):
        # OTLP's JSON has ids in hex, where protobuf's parser has read base64.
        span.span_id = bytes.fromhex(base64.b64encode(span.span_id).decode())
    return request


def written(message: Message, media_type: str) -> bytes:
    return message.SerializeToString() if media_type == PROTOBUF else json_format.MessageToJson(message).encode()


def take_spans(
    session: Session, project: Project, channel: str, request: ExportTraceServiceRequest
) -> ExportTraceServiceResponse:
    """Spans of anything else, a call to Jev with none of the channel's questions among them, are passed over."""
    live = channel_named(session, project, channel)
    ours = set(live.revision.document.get("definitions", ())) if live else set()
    arrived, decisions, problems = now(), [], []
    for span in _spans(request):
        try:
            decision = _decision(span, channel, arrived)
        except Unsound as why:
            problems.append(str(why))
        else:
            if decision and (not ours or ours.intersection(decision.asked or ())):
                decisions.append(decision)
    numbered = enumerate(decisions)
    while batch := list(islice(numbered, MOST_DECISIONS)):
        problems += [problem.message for problem in take(session, project, batch).problems]
    response = ExportTraceServiceResponse()
    if problems:
        response.partial_success.rejected_spans, response.partial_success.error_message = len(problems), problems[0]
    return response


def _spans(request: ExportTraceServiceRequest) -> Iterator[Span]:
    return (span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans)


def _decision(span: Span, channel: str, arrived: datetime) -> Logged | None:
    texts = {attribute.key: attribute.value.string_value for attribute in span.attributes}
    if texts.get("openinference.span.kind") not in _KINDS:
        return None
    call, reply = _object(texts.get("input.value")), _object(texts.get("output.value"))
    asked, answers = call.get("questions"), reply.get("answers")
    if not isinstance(asked, dict):
        if isinstance(answers, dict):
            raise Unsound("A span's input is hidden or cut short, so its wording cannot be told.")
        return None
    if answers is None and span.status.code != span.status.STATUS_CODE_ERROR:
        raise Unsound("A span's output is hidden or cut short, so it has no answers.")
    meta = _object(texts.get("metadata")) | {name: texts[name] for name in _NAMED_META if texts.get(name)}
    sent = {"id": span.span_id.hex(), "answers": answers or {}, "model": reply.get("model"), "channel": channel}
    sent |= {"at": span.start_time_unix_nano / 1e9 or None, "state": call.get("state"), "meta": meta}
    return logged(sent, arrived)._replace(asked=asked)


def _object(text: str | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text or ""), dict):
            return value
    return {}
