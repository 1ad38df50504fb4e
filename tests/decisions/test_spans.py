import gzip
import json
import time

import pytest
from google.rpc.status_pb2 import Status

from tests.databases import sqlite_only
from tests.production.traffic import WIRE, P
from tests.thresholds.files import file_of, import_file

TRACES = f"/api/v1{P}/otlp/v1/traces"
REPLY = {"model": "jev-1.14.0", "answers": {"team": {"choice": "tech", "confidence": 0.9}}}


def span(id, questions=WIRE, kind="LLM", reply=REPLY, age=0):
    call = {"state": "hello", "model": "jev-latest", "questions": questions}
    texts = {"openinference.span.kind": kind, "input.value": json.dumps(call), "output.value": json.dumps(reply)}
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]
    return {
        "traceId": "ab" * 16,
        "spanId": f"{id:016x}",
        "startTimeUnixNano": str(time.time_ns() - age),
        "attributes": attributes,
    }


def export(site, *spans):
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}], "futureField": 1}).encode()
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    return site.http.post(TRACES, content=gzip.compress(body), headers=headers)


@sqlite_only
def test_a_span_counts_under_the_revision_that_was_served_if_it_asked_its_wording(site):
    import_file(site, file_of("team", definitions=WIRE, provenance={"definitionsAsSent": True}))
    swapped = {"team": WIRE["team"] | {"criteria": {"tech": "faults", "billing": "money"}}}
    others = span(4, kind="CHAIN"), span(5, {"spam": {"type": "noul"}}), span(6, reply="__REDACTED__")

    for _ in range(2):
        answer = export(site, span(0xFA1), span(2, swapped), span(3, age=10**12), *others).json()

    assert answer["partialSuccess"] == {
        "rejectedSpans": "1",
        "errorMessage": "A span's output is hidden or cut short, so it has no answers.",
    }
    found = {one["id"]: (one["revision"], one["act"], one["reworded"]) for one in site.get(P + "/decisions")["items"]}
    assert found == {
        f"{0xFA1:016x}": (1, True, False),
        f"{2:016x}": (None, False, True),
        f"{3:016x}": (None, False, False),
    }


@sqlite_only
@pytest.mark.parametrize(
    ("body", "encoding", "status"),
    [
        (b"\xff\xff", "", 400),
        (b"no gzip", "gzip", 400),
        (gzip.compress(bytes(2**25 + 1), 1), "gzip", 413),
        (b"", "br", 415),
    ],
    ids=["garbled", "not gzip", "too large", "unknown"],
)
def test_a_refusal_is_a_status_as_otlp_specifies(site, body, encoding, status):
    site.project()
    response = site.http.post(
        TRACES, content=body, headers={"Content-Type": "application/x-protobuf", "Content-Encoding": encoding}
    )
    assert (response.status_code, bool(Status.FromString(response.content).message)) == (status, True)
