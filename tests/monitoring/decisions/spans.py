"""Spans of calls to Jev, as OpenTelemetry exports them."""

import gzip
import json
import time

from tests.monitoring.production.traffic import WIRE, P

TRACES = f"/api/v1{P}/otlp/v1/traces"
REPLY = {"model": "jev-1.14.0", "answers": {"team": {"choice": "tech", "confidence": 0.9}}}


def span(id, questions=WIRE, kind="LLM", reply=REPLY, age=0, vendor="typesafe", limit=None, state="hello " * 50):
    call = {"state": state, "model": "jev-latest", "questions": questions}
    texts = {"openinference.span.kind": kind, "input.value": json.dumps(call), "output.value": json.dumps(reply)}
    texts["llm.system"] = vendor
    attributes = [{"key": key, "value": {"stringValue": text[:limit]}} for key, text in texts.items()]
    return {
        "traceId": "ab" * 16,
        "spanId": f"{id:016x}",
        "startTimeUnixNano": str(time.time_ns() - age),
        "attributes": attributes,
    }


def export(site, *spans, to=TRACES):
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}], "futureField": 1}).encode()
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    return site.http.post(to, content=gzip.compress(body), headers=headers)
