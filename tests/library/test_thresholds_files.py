import json

import jev_eval
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jev_eval.thresholds import picker
from jev_eval.yes import yes_field

from jevboard.errors import InputError
from jevboard.evals import drift, readers
from jevboard.formats.thresholds import read_thresholds, served_bytes, thresholds_bytes
from tests.evals.runs import generated, outcomes_of, published

OUTCOMES = outcomes_of(generated(0, 100), ["jev-1.14.0"])
OURS = published(OUTCOMES, max_escalation=0.3, yes_precision=[0.8], resamples=20)


def changed(path, value):
    document = json.loads(json.dumps(OURS))
    inner = document
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return json.dumps(document).encode()


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


def test_our_file_reads_back_as_it_was_written_with_unknown_keys_kept():
    document = OURS | {"note": "é"}
    content = thresholds_bytes(document)
    assert (read_thresholds(content), served_bytes(content), content.isascii()) == (document, content, True)


@pytest.mark.parametrize("guard", ["bootstrap", "holdout", "none"])
def test_jev_evals_file_is_read_under_each_guard(guard):
    scoring, options = jev_eval.score_records(generated(0, 100)), jev_eval.GuardOptions(guard, 10, 0.3, 0)
    recommendations = jev_eval.recommend_all(scoring, picker(None, 0.3), options)
    cuts = yes_field(jev_eval.yes_cuts(scoring, [0.8], options))
    document = jev_eval.thresholds_document(recommendations, scoring, options, cuts)
    assert {"composite", "yesAt"} <= document.keys()
    assert read_thresholds(json.dumps(document).encode()) == document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_served_as_plain_utf_8(encoding):
    text = json.dumps(OURS | {"note": "é"}, ensure_ascii=False)
    assert served_bytes(text.encode(encoding)) == text.encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" ", "empty"),
        (b"[]", "not a thresholds file"),
        (b'{"version": 1, "version": 1}', "appears twice"),
        (b'{\n"version": 1,\n}', "line "),
        (b'{"version": 1, "method": "isotonic"}', "calibration file"),
        (b'{"version": 1, "questions": {}}', '"model" is missing'),
        (changed(["version"], True), "must be the number 1"),
        (changed(["composite"], None), "null"),
        (changed(["composite", "questions"], ["team", "team"]), "twice"),
        (changed(["questions", "team", "threshold"], 82), "questions.team.threshold"),
        (changed(["questions", "team", "threshold"], "0.8"), "questions.team.threshold"),
        (changed(["questions", "team", "threshold"], float("nan")), "NaN"),
        (changed(["questions", "team", "n"], 412.0), "questions.team.n"),
        (changed(["yesAt", "urgent"], OURS["yesAt"]["urgent"] * 2), "appears twice"),
        (changed(["definitions", "team"], "text"), "definition"),
        (changed(["model"], "a\0"), "model's name"),
        (changed(["provenance", "gates", "team", "covered"], 10**6), "more rows covered"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_would_hurt_a_reader_is_refused_with_the_place(content, message):
    with pytest.raises(InputError, match=message):
        read_thresholds(content)


@given(
    st.sampled_from(list(places(OURS))), st.sampled_from([None, True, -1, 0, 1, 0.5, 10**30, "", "x", [], {}, ["x"]])
)
def test_any_changed_file_is_refused_or_can_be_checked_and_compared(path, value):
    try:
        document = read_thresholds(changed(path, value))
    except InputError as error:
        assert error.detail  # noqa: PT017
        return
    assert drift.check(document, OUTCOMES).status in ("ok", "failed", "inconclusive")
    assert readers.reader_verdicts(document)
    assert readers.diff(OURS, document).gates
