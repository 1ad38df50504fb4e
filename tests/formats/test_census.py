import json

import pytest

from jevboard.formats.census import Census
from jevboard.formats.doubts import doubts
from jevboard.formats.draft import draft_questions
from jevboard.formats.labels import Fit
from jevboard.formats.repeats import LabelConflict, RepeatCounter
from jevboard.formats.rows import LabeledRow
from tests.formats.samples import ROWS, as_csv, check


def census_of(**columns):
    return Census.of(
        LabeledRow("a", dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    )


def test_a_census_tells_true_from_one_and_survives_json():
    stored = json.loads(json.dumps(census_of(q=[True, 1, "1", "true", True]).to_json()))
    assert repr(list(Census.from_json(stored).labels["q"].items())) == "[(True, 2), (1, 1), ('1', 1), ('true', 1)]"


def test_merging_gives_the_census_of_all_the_rows():
    merged = Census.of(ROWS[:1])
    merged.merge(Census.of(ROWS[1:]))
    assert merged.to_json() == Census.of(ROWS).to_json()
    assert merged.longest(10) == [(27, 1), (24, 2)]


def test_a_correction_moves_one_count():
    census = census_of(q=["a", "b"])
    census.relabel({"q": "b"}, {"q": "a"})
    assert census == census_of(q=["a", "a"])


def test_free_text_is_capped_but_counted():
    census = Census.of(LabeledRow("a", {"note": str(n)}, {"id": n}) for n in range(1_500))
    assert (len(census.labels["note"].counts), census.labels["note"].total) == (1_000, 1_500)
    assert (len(census.meta["id"].counts), census.meta["id"].other) == (100, 1_400)


def test_only_labels_that_differ_in_meaning_conflict():
    counter = RepeatCounter()
    for state, label in [("a", "Yes"), ("b", "x"), ("a", True), ("b", "y"), ({"b": 1}, "z"), ("b", "x")]:
        counter.extend([state], [json.dumps({"q": label})], json.loads)
    repeats = counter.result()
    assert (repeats.repeated_rows, repeats.conflicting_states) == (3, 1)
    assert repeats.conflicts == [LabelConflict("q", [2, 4, 6])]


def test_conflicting_rows_are_kept_with_a_warning():
    checked = check(b"text,team\nsame,tech\nsame,sales\n")
    assert checked.census.rows == 2
    assert any(warning.startswith("1 text has different labels") for warning in checked.warnings)


def test_a_spare_id_column_is_no_conflict():
    assert check(as_csv([["text", "id"], ["a", 1], ["a", 2], ["b", 3]]), None).repeats.conflicts == []


def test_drafts_follow_the_values_and_fit_them():
    census = census_of(
        spam=["Y", "no", "1"], stars=[10, "2", 2.0], mood=["Positive", "negative", "neutral"], team=["b", "A_a", "b "]
    )
    questions = draft_questions(census, scales=["stars"]).questions
    assert {qid: (question["type"], question.get("criteria")) for qid, question in questions.items()} == {
        "spam": ("noul", None),
        "stars": ("score", ["2", "10"]),
        "mood": ("score", ["negative", "neutral", "Positive"]),
        "team": ("choice", {"A_a": "A a", "b": "b"}),
    }
    assert not Fit(census, questions).needs_scan


def test_whole_numbers_are_not_drafted_as_a_score_unasked():
    draft = draft_questions(census_of(team=[10, 0, 2], share=[0, 0.5, 1]))
    assert [(one["type"], list(one["criteria"])) for one in draft.questions.values()] == [
        ("choice", ["0", "2", "10"]),
        ("score", ["0", "0.5", "1"]),
    ]
    assert '"team" are numbers' in draft.warnings[0]


def test_ids_and_constants_get_a_warning_in_place_of_a_draft():
    draft = draft_questions(census_of(id=range(30), site=["x"] * 30))
    assert (draft.questions, len(draft.warnings)) == ({}, 2)


@pytest.mark.parametrize(
    ("counts", "doubted"),
    [
        ({"billing": 2, "tech": 1, "biling": 1}, ["biling"]),
        ({"tech": 50, "teck": 9, "sales": 40}, ["teck"]),
        ({"tech support": 50, "tech_support": 45}, ["tech_support"]),
        ({"yes": 1, "no": 1, "maybe": 1}, ["maybe"]),
        ({"yes": 30, "no": 30, "maybe": 25}, []),
        ({"relevant": 90, "irrelevant": 10, "tier 1": 80, "tier 2": 9}, []),
        ({"a": 40, "b": 2, "c": 1, "d": 1, "e": 3}, []),
        ({"card_arrival": 40, "card_arrivals_fee": 40, "c++": 30, "c": 30}, []),
    ],
)
def test_slips_are_doubted_and_real_differences_are_not(counts, doubted):
    assert list(doubts(counts)) == doubted
