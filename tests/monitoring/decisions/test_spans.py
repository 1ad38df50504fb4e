import gzip
import zlib

import pytest
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from app.monitoring.decisions import otlp
from tests.databases import one_database
from tests.monitoring.decisions.spans import REPLY, TRACES, export, span
from tests.monitoring.production.traffic import WIRE, P
from tests.publishing.revisions.files import file_of, import_file


def test_a_span_counts_under_the_revision_that_was_served_if_it_asked_its_wording(site):
    import_file(site, file_of("team", definitions=WIRE, provenance={"definitionsAsSent": True}))
    swapped = {"team": WIRE["team"] | {"criteria": {"tech": "faults", "billing": "money"}}}
    others = span(4, kind="CHAIN"), span(5, {"spam": {"type": "noul"}}), span(6, reply="__REDACTED__")

    for _ in range(2):
        answer = export(site, span(0xFA1), span(2, swapped), span(3, age=10**12), *others).json()

    assert answer["partialSuccess"]["rejectedSpans"] == "1"
    found = {one["id"]: (one["revision"], one["act"], one["reworded"]) for one in site.get(P + "/decisions")["items"]}
    assert found == {
        f"{0xFA1:016x}": (1, True, False),
        f"{2:016x}": (None, False, True),
        f"{3:016x}": (None, False, False),
    }


def test_calls_that_give_no_decision_are_counted_as_lost_and_raise_an_alert(site):
    import_file(site, file_of("team", definitions=WIRE))
    cut = [span(1, limit=200), span(2, limit=20)]
    not_ours = [span(3, vendor="openai", limit=20), span(4, limit=200, reply={"answers": {"spam": {"noul": 1}}})]
    refused = [span(5, reply=REPLY | {"model": 7}), span(6, age=-(10**15))]
    one_in_256 = span(7) | {"traceState": "vendor=1,ot=rv:0123456789abcd;th:ff"}
    spans = *cut, *not_ours, *refused, one_in_256, span(8, reply="__REDACTED__")

    answers = [export(site, *spans).json() for _ in range(2)]

    assert answers[0]["partialSuccess"]["rejectedSpans"] == "5"
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in answers[0]["partialSuccess"]["errorMessage"]
    losses = {each["name"]: each["decisions"] for each in site.get(P + "/production")["losses"]}
    assert losses == {"sampled": 255, "cut": 2, "refused": 2, "hidden": 1}
    export(site, one_in_256 | {"spanId": "99" * 8})
    assert site.get(P + "/alerts")["items"][0]["reasons"] == ["Of the last 517 decisions, 515 were lost on the way."]


def protobuf(*spans):
    return ParseDict({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}, ExportTraceServiceRequest())


def post(site, body, encoding="", path=TRACES, **headers):
    headers |= {"Content-Type": "application/x-protobuf", "Content-Encoding": encoding}
    return site.http.post(path, content=body, headers=headers)


@one_database
@pytest.mark.parametrize(
    ("encoding", "packed"),
    [("gzip", lambda a, b: gzip.compress(a) + gzip.compress(b)), ("deflate", lambda a, b: zlib.compress(a + b))],
)
def test_every_part_of_a_compressed_body_is_read(site, encoding, packed):
    site.project()
    halves = (protobuf(*map(span, ids)).SerializeToString() for ids in (range(1, 150), range(150, 301)))
    assert post(site, packed(*halves), encoding).status_code == 200
    assert site.get(P + "/production")["decisions"] == 300


@one_database
def test_every_refusal_is_a_status_and_a_refused_export_stores_nothing(site, monkeypatch):
    site.project()
    monkeypatch.setattr(otlp, "MAX_EXPORT_BYTES", 10_000)
    monkeypatch.setattr(otlp, "MOST_SPANS", 100)
    whole = protobuf(span(1)).SerializeToString()

    responses = [
        post(site, whole + b"\xff\xff"),
        post(site, b"no gzip", "gzip"),
        post(site, gzip.compress(whole)[:-9], "gzip"),
        post(site, gzip.compress(whole * 50), "gzip"),
        post(site, whole + protobuf(*[{}] * 100).SerializeToString()),
        post(site, b"", "br"),
        post(site, whole, Authorization="Bearer wrong"),
        post(site, whole, path=TRACES.replace("desk", "nowhere")),
        post(site, whole, path=TRACES + "?channel=Not One"),
    ]

    assert [each.status_code for each in responses] == [400, 400, 400, 413, 413, 415, 401, 404, 422]
    assert all(Status.FromString(each.content).message for each in responses)
    figures = site.get(P + "/production")
    assert (figures["decisions"], figures["dropped"]) == (0, 6)
    assert export(site, {"spanId": "no hex"}).json() == {"message": "The body is no OTLP export of traces."}
