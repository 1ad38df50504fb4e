"""Decisions from OpenTelemetry spans, as openinference-instrumentation-typesafe writes them.

A call to Jev that cannot become a decision is counted as lost traffic, with its cause.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any, NamedTuple

from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.errors import Refusal
from app.monitoring.decisions import otlp
from app.monitoring.decisions.causes import WHY_LOST, SpanLoss
from app.monitoring.decisions.otlp import Oversized, Span
from app.monitoring.decisions.reading import Logged, Unsound, logged, moment_of
from app.monitoring.decisions.service import Lost, take
from app.monitoring.decisions.serving import Served
from jevboard.jev.client import name_in

_KINDS = "DECISION", "LLM"
_VENDOR, _VENDOR_ATTRIBUTES = "typesafe", ("decision.system", "decision.provider", "llm.system", "llm.provider")
_NAMED_META = "session.id", "user.id"
_HIDDEN = "__REDACTED__"
# In a span's trace state, `th` is the share of spans that a sampler rejects, as the hex digits of a fraction.
_THRESHOLD = re.compile(r"(?:^|,)\s*ot=(?:[^,]*;)?th:([0-9a-f]{1,14})\s*(?:[;,]|$)")
_MOST_SAMPLED_OUT = 10**6


class _Rejected(NamedTuple):
    loss: Lost
    why: str


class _Call(NamedTuple):
    """One call to Jev: its decision or why it gives none, and the calls that were sampled out in its favor."""

    made: Logged | _Rejected
    sampled_out: Lost | None = None
    size: int = 0


def take_export(
    session: Session, sender: Actor, project: Project, channel: str, body: IO[bytes], media_type: str, encoding: str
) -> ExportTraceServiceResponse:
    """Store the calls to Jev in an export. Each batch is committed by itself, and a retry adds only what is new."""
    try:
        with otlp.spans_in(body, media_type, encoding) as spans:
            return _take_spans(session, sender, project, channel, spans)
    except Refusal as error:
        if error.status in (400, 413, 415):
            take(session, project, [], [Lost(now(), channel, 1, SpanLoss.EXPORT_REFUSED)])
            session.commit()
        raise


def _take_spans(
    session: Session, sender: Actor, project: Project, channel: str, spans: Iterable[Span | Oversized]
) -> ExportTraceServiceResponse:
    served = Served(session, project)
    files = [served.rules(number).document for number in served.lately(channel, now())] if served.live(channel) else []
    defined = [file.get("definitions", {}) for file in files]
    questions = {qid for each in defined for qid in each} if all(defined[:1]) else set()
    response = ExportTraceServiceResponse()
    for batch in in_batches(_calls(spans, channel, questions), lambda call: call.size):
        rejected = [call.made for call in batch if isinstance(call.made, _Rejected)]
        decisions = [call.made for call in batch if isinstance(call.made, Logged)]
        losses = [each.loss for each in rejected] + [call.sampled_out for call in batch if call.sampled_out]
        taken = take(session, project, decisions, losses, sender)
        if refused := [Lost(decisions[each.index].at, channel, 1, SpanLoss.REFUSED) for each in taken.problems]:
            take(session, project, [], refused)
        session.commit()
        if reasons := [each.why for each in rejected] + [each.message for each in taken.problems]:
            response.partial_success.rejected_spans += len(reasons)
            response.partial_success.error_message = response.partial_success.error_message or reasons[0]
    return response


def _calls(spans: Iterable[Span | Oversized], channel: str, questions: set[str]) -> Iterator[_Call]:
    """Pass over the spans of anything else, and calls to Jev that are known to ask none of the channel's questions."""
    arrived = now()
    for span in spans:
        if isinstance(span, Oversized):
            if b'"questions"' in span.head or b'{"state"' in span.head:
                yield _Call(_Rejected(Lost(arrived, channel, 1, SpanLoss.REFUSED), "A span is too large."))
            continue
        kind = span.texts.get("openinference.span.kind")
        if kind not in _KINDS and (kind or not span.dropped_attributes):
            continue
        call, reply = _object(span.texts.get("input.value")), _object(span.texts.get("output.value"))
        named = next((each for each in (call.get("questions"), reply.get("answers")) if type(each) is dict), None)
        if named is None and not _is_of_jev(span, call):
            continue
        if named and questions and questions.isdisjoint(named):
            continue
        at = arrived
        with suppress(Unsound):
            at = moment_of(span.started, arrived)
        sampled_out = _sampled_out(span)
        yield _Call(
            _decision(span, call, reply, Lost(at, channel, 1), arrived),
            Lost(at, channel, sampled_out, SpanLoss.SAMPLED) if sampled_out else None,
            sum(map(len, span.texts.values())),
        )


def _is_of_jev(span: Span, call: dict[str, Any]) -> bool:
    """Tell a call to Jev whose input and output are both unreadable."""
    if vendors := {span.texts[name] for name in _VENDOR_ATTRIBUTES if name in span.texts}:
        return _VENDOR in vendors
    starts_alike = span.texts.get("input.value", "").startswith('{"state"')
    return not call and (starts_alike or span.texts.get("openinference.span.kind") == "DECISION")


def _decision(
    span: Span, call: dict[str, Any], reply: dict[str, Any], if_lost: Lost, arrived: datetime
) -> Logged | _Rejected:
    asked, answers, texts = call.get("questions"), reply.get("answers"), span.texts
    if type(asked) is not dict or (answers is None and not span.failed):
        unread = texts.get("output.value" if type(asked) is dict else "input.value")
        is_hidden = _HIDDEN in (unread or "")[:20] or not (unread or span.dropped_attributes)
        cause = SpanLoss.HIDDEN if is_hidden else SpanLoss.CUT
        return _Rejected(if_lost._replace(cause=cause), WHY_LOST[cause])
    meta = _object(texts.get("metadata")) | {name: texts[name] for name in _NAMED_META if texts.get(name)}
    sent = {"id": span.id, "answers": answers or {}, "model": reply.get("model"), "channel": if_lost.channel}
    sent |= {"at": span.started or None, "state": call.get("state"), "meta": meta}
    if isinstance(decision := logged(sent, arrived), str):
        return _Rejected(if_lost._replace(cause=SpanLoss.REFUSED), decision)
    return replace(decision, asked=asked, requested=name_in(call.get("model")))


def _sampled_out(span: Span) -> int:
    """Estimate how many calls a sampler left out for each one like this that it kept."""
    if not (found := _THRESHOLD.search(span.trace_state[:512])):
        return 0
    rejected, of = int(found[1], 16), 16 ** len(found[1])
    # The span's id decides which way a fraction is rounded, so that the total is right on average.
    return min(int(rejected / (of - rejected) + zlib.crc32(span.id.encode()) / 2**32), _MOST_SAMPLED_OUT)


def _object(text: str | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text or ""), dict):
            return value
    return {}
