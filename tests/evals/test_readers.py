import pytest

from jevboard.evals.readers import diff, hazards, reader_verdicts, weakenings
from tests.evals.runs import QUESTIONS, TEAM


def gate(threshold, **more):
    return {"threshold": threshold, "accuracy": 0.9, "coverage": 0.5, "n": 400, **more}


def cut(target, threshold):
    return {"target": target, "threshold": threshold, "precision": 0.9, "recall": 0.5, "flagged": 0.2, "n": 400}


def file(*without, **changes):
    document = {
        "version": 1,
        "model": "jev-latest",
        "questions": {"team": gate(0.8, type="choice"), "mood": gate(0.7, type="score")},
        "composite": gate(0.85, questions=["mood", "team"]),
        "yesAt": {"urgent": [cut(0.9, 0.8), cut(0.7, 0.6)]},
        "definitions": QUESTIONS,
        "provenance": {"answeredBy": ["jev-1", "jev-2"], "definitionsAsSent": True},
    }
    return {part: value for part, value in (document | changes).items() if part not in without}


ONLY_TEAM = {"team": gate(0.8, type="choice")}


@pytest.mark.parametrize(
    ("document", "status", "detail"),
    [
        (file(), "works", "whole row at 0.85"),
        (file(provenance={"topProbability": ["mood"]}), "fails", "mood is gated on the top probability"),
        (file("composite"), "fails", "which is missing"),
        (file(definitions=QUESTIONS | {"desk": TEAM}), "fails", "lists other questions"),
        (file("composite", questions=ONLY_TEAM, definitions={"team": TEAM}), "works", "Gates team at 0.8"),
        (file("composite", questions={}, definitions={"team": TEAM}), "fails", "Needs a gate for team"),
        (file("composite", "definitions", questions={}), "unused", "there are none"),
        (file("definitions", questions=ONLY_TEAM), "works", "whole row at 0.85"),
        (file("composite", definitions={"team": TEAM}), "fails", "which is missing"),
    ],
)
def test_row_readers_use_one_gate_or_only_the_composite(document, status, detail):
    verdicts = reader_verdicts(document)[:3]
    assert [verdict.reader for verdict in verdicts] == ["jev-sort", "jev-java", "jev-dotnet"]
    assert all(verdict.status == status and detail in verdict.detail for verdict in verdicts)


@pytest.mark.parametrize(
    ("document", "guard", "leash"),
    [
        (file(), "works", "works"),
        (file("yesAt"), "works", "fails"),
        (file("yesAt", "composite"), "fails", "fails"),
        (file("yesAt", "composite", "definitions", questions={}), "unused", "fails"),
        (file("composite"), "partly", "works"),
        (file(yesAt={"urgent": [cut(0.9, 0.8)]}), "partly", "works"),
        (file(yesAt={"urgent": [cut(0.9, 0.6), cut(0.7, 0.6)]}), "works", "works"),
        (file(yesAt={"urgent": [cut(0.9, 0.5), cut(0.7, 0.6)]}), "works", "partly"),
    ],
)
def test_jev_guard_reads_the_leading_gate_too_and_leash_needs_yes_cut_points_in_order(document, guard, leash):
    assert {v.reader: v.status for v in reader_verdicts(document)[3:]} == {"jev-guard": guard, "Leash": leash}


def test_a_diff_names_what_happens_to_each_gate():
    after = file(questions={"team": gate(0.9, type="choice")}, yesAt={"urgent": [cut(0.9, 0.8), cut(0.5, 0.4)]})
    assert {change.name: change.change for change in diff(file(), after).gates} == {
        "team": "changed",
        "mood": "dropped",
        "_row": "same",
        "urgent yes@0.9": "same",
        "urgent yes@0.7": "dropped",
        "urgent yes@0.5": "added",
    }


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"model": "jev-2"}, "model changes from jev-latest to jev-2"),
        ({"provenance": {"answeredBy": ["jev-3"]}}, "from jev-1, jev-2 to jev-3"),
        ({"tolerance": 1}, "from 0 to 1 levels"),
        ({"definitions": {"team": TEAM | {"instructions": "Who?"}}}, "team is worded differently"),
        ({"definitions": {"team": TEAM | {"criteria": dict(reversed(TEAM["criteria"].items()))}}}, "team is worded"),
    ],
)
def test_a_diff_notes_what_callers_must_know(changes, note):
    (only,) = diff(file(), file(**changes)).notes
    assert note in only


def test_the_order_of_answering_versions_is_no_change():
    assert diff(file(), file(provenance={"answeredBy": ["jev-2", "jev-1"]})).notes == []


def test_a_missing_composite_and_a_dropped_gate_are_hazards():
    assert hazards(None, file()) == hazards(file("yesAt"), file()) == []
    assert "no whole-row gate for mood, team" in hazards(None, file("composite"))[0]
    assert hazards(file(), file(yesAt={"urgent": [cut(0.9, 0.8)]})) == [
        "This drops the gate urgent yes@0.7, which the channel serves now."
    ]


@pytest.mark.parametrize(
    ("before", "after", "asks"),
    [(500, 60, True), (210, 199, True), (1000, 500, True), (1000, 501, False), (100, 90, False), (60, 500, False)],
)
@pytest.mark.parametrize("name", ["team", "other"])
def test_a_provisional_or_much_smaller_file_weakens_a_channel(before, after, asks, name):
    old, new = (
        file("composite", "yesAt", questions={qid: gate(0.8, type="choice", n=n)})
        for qid, n in (("team", before), (name, after))
    )

    assert bool(weakenings(old, new)) == asks
    assert weakenings(None, new) == []
