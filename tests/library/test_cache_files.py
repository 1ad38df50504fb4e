import gzip
import io
import json
import math
import random

import jev_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevboard.errors import InputError
from jevboard.formats.cache import cache_line, cache_record, cache_rows, parse_line, survey_cache
from jevboard.formats.cache_outcomes import read_cache, score_cache
from tests.evals.runs import TEAM, URGENT, generated, record

RECORDS = generated(0, 30)
ANSWER = {"choice": "tech", "confidence": 0.9}
GOOD = record(0, "team", ANSWER, "tech")


def text_of(records):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in records)


def file_of(records):
    return io.BytesIO(text_of(records).encode())


def rows_in(file):
    return list(cache_rows(file, survey_cache(file)))


def made(**changes):
    fields = {"model": "m", "row": 0, "state_hash": "0" * 16, "qid": "team", "question": TEAM, "answer": ANSWER}
    fields |= {"gold": "tech", "meta": {}, "state_chars": 5, "call": "c", "input_tokens": 9}
    return cache_record(**fields | changes)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_cache_reads_the_same_however_it_was_saved(save):
    records = [line | {"meta": {"note": "é\u2028"}} for line in RECORDS]
    saved = save(text_of(records))
    assert rows_in(io.BytesIO(saved)) == rows_in(file_of(records))
    assert read_cache(io.BytesIO(saved)).outcomes.fingerprint == score_cache(records).outcomes.fingerprint


def test_row_numbers_that_became_floats_are_the_same_rows():
    assert rows_in(file_of([line | {"row": float(line["row"])} for line in RECORDS]))[7].cells.keys() == {
        line["id"] for line in RECORDS if line["row"] == 7
    }


def test_shuffled_lines_make_the_same_rows():
    shuffled = random.Random(0).sample(RECORDS, len(RECORDS))
    ordered, mixed = ({row.state_hash: row.cells for row in rows_in(file_of(own))} for own in (RECORDS, shuffled))
    assert (ordered, len(ordered)) == (mixed, 30)
    a, b = (score_cache(own).outcomes for own in (RECORDS, shuffled))
    assert np.array_equal(a.columns["team"].gold, b.columns["team"].gold[np.argsort(b.position)])


def test_caches_joined_end_to_end_keep_all_their_rows():
    assert survey_cache(file_of(RECORDS * 2)).rows == len(read_cache(file_of(RECORDS * 2)).outcomes) == 60


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(categories=["L", "Z", "Cc", "Cs"])).map(lambda text: json.loads(json.dumps(text))),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


@given(JSON)
def test_a_line_is_one_line_to_any_reader_and_reads_back_exactly(value):
    written = made(meta={"value": value})
    line = cache_line(written)
    assert len(line.splitlines()) == 1
    assert repr(parse_line(line)) == repr(json.loads(line)) == repr(written)


def test_a_nan_is_written_as_strict_json_and_never_scored():
    nan = made(answer={"choice": "tech", "confidence": math.nan})
    assert "NaN," not in cache_line(nan).replace("}", ",")
    for content in (cache_line(nan), json.dumps(nan)):
        assert read_cache(io.BytesIO(content.encode())).outcomes.columns["team"].unanswered.tolist() == [True]


def test_an_unusable_answer_is_kept_where_neither_tool_scores_it():
    line = made(answer={"choice": "legal", "confidence": 1}, unusable="not an option")
    assert jev_eval.score_records([line]).unanswered == {"team": 1}
    assert rows_in(file_of([line]))[0].cells["team"].answer["choice"] == "legal"


def test_the_source_has_the_answering_versions_and_knows_whose_lines_they_are():
    ours = [made(row=row, answered_by=version) for row, version in enumerate(["v2", "v1", "v2"])]
    source = survey_cache(file_of(ours)).source
    assert (source.model, source.versions, source.as_sent) == ("m", ["v2", "v1"], True)
    assert not survey_cache(file_of([*ours, made(row=3, as_sent=False)])).source.as_sent


def test_usage_counts_each_call_once_and_each_rejected_row_once():
    urgent = {"qid": "urgent", "question": URGENT, "gold": True}
    lines = [made(), made(answer={"noul": 1}, **urgent), made(row=1, call="d", input_tokens=None), made(row=2)]
    lines += [made(row=3, answer=None, error="HTTP 413", **more) for more in ({}, urgent)]
    usage = score_cache(lines).usage(price=1e6)
    assert (usage.calls, usage.input_tokens, usage.cost, usage.unmetered, usage.rejected) == (2, 9, 9, 1, 1)


@pytest.mark.parametrize("read", [read_cache, survey_cache])
@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"model": "jev-la', "cut off"),
        ("[]", "one JSON object"),
        ("[" * 100_000, "nested"),
        (json.dumps({"model": "jev-latest"}), 'no "row"'),
        (json.dumps(GOOD | {"model": "other"}), "its own cache"),
        (json.dumps(GOOD | {"question": TEAM | {"instructions": "Who?"}}), "worded differently"),
        (json.dumps(GOOD | {"row": "1"}), "whole number"),
        (json.dumps(GOOD | {"row": 1.5}), "whole number"),
        (json.dumps(GOOD | {"gold": "teck"}), "does not fit"),
        (json.dumps(GOOD | {"id": "_row"}), "row-level gate"),
        (json.dumps(GOOD | {"id": "a\0"}), "control characters"),
        (json.dumps(GOOD | {"id": "box", "question": {"type": "box"}}), "choice, score or noul"),
        (json.dumps(GOOD | {"id": "list", "question": {"type": ["choice"]}}), "choice, score or noul"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_line_is_named(read, second, message):
    with pytest.raises(InputError) as raised:
        read(io.BytesIO((text_of([GOOD]) + second).encode()))
    (problem,) = raised.value.problems
    assert problem.line == 2
    assert message in problem.message


@pytest.mark.parametrize("read", [read_cache, survey_cache])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "no answers"),
        (b'{"state": "x", "labels": {}}', "labeled data, not a cache"),
        (gzip.compress(text_of(RECORDS).encode())[:-20], "damaged or cut off"),
        (b"PK\x03\x04\x81\x8d\x8f\x90\x9d\xff", "not a cache"),
    ],
    ids=["empty", "labeled", "cut", "zip"],
)
def test_another_kind_of_file_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(io.BytesIO(content))


@given(st.sampled_from(sorted(made(answered_by="v", seconds=1, request_id="r", error="e"))), JSON)
def test_any_value_under_any_key_is_read_or_refused_by_both_readers_alike(key, value):
    content, counts = (json.dumps(made()) + "\n" + json.dumps(made(row=1) | {key: value})).encode(), []
    for count in (lambda file: len(rows_in(file)), lambda file: len(read_cache(file, "meta.x").outcomes)):
        try:
            counts.append(count(io.BytesIO(content)))
        except InputError:
            counts.append(None)
    assert counts in ([2, 2], [None, None])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"gold": "billing"},
        {"gold": "nobody"},
        {"model": "other"},
        {"question": TEAM | {"instructions": "Who?"}},
        {"answered_by": "jev-2"},
        {"as_sent": False},
        {"error": "refused"},
        {"call": ""},
        {"state_hash": "mine"},
        {"state_hash": "0" * 16 + "\n"},
        {"state_chars": -1, "input_tokens": 2.0, "seconds": 3},
        {"seconds": 0.25, "input_tokens": 7},
    ],
    ids=str,
)
def test_a_line_that_repeats_an_answer_is_read_as_if_it_were_the_first(change):
    records = [made(), made(row=1, call="d") | change, made(row=2, call="e")]

    def outcome(read, given):
        try:
            return repr(read(given))
        except InputError as error:
            return str(error)

    assert outcome(read_cache, file_of(records)) == outcome(score_cache, records)
