import pytest

from jevboard.errors import InputError
from jevboard.formats.census import Census
from jevboard.formats.labels import Fit
from jevboard.formats.rows import LabeledRow
from tests.formats.samples import QUESTIONS, as_jsonl, check, lines, load, refused

NOUL = {"type": "noul"}


def choice(*options):
    return {"type": "choice", "criteria": dict.fromkeys(options)}


def score(*levels):
    return {"type": "score", "criteria": list(levels)}


def fit_of(labels, questions):
    return Fit(Census.of(LabeledRow("a", row) for row in labels), questions)


def column(typed):
    return as_jsonl({"state": "a", "labels": {"q": value}} for value in typed)


@pytest.mark.parametrize(
    ("question", "typed", "gold"),
    [
        (NOUL, ["Yes", " y", "TRUE", 1, "1.0", True, "VRAI"], [True] * 7),
        (NOUL, ["no", "N", "False", 0, 0.0, "0"], [False] * 6),
        (choice("tech", "Café"), ["TECH\xa0", "cafe\u0301"], ["tech", "Café"]),
        (choice("IT", "it"), ["it", " IT "], ["it", "IT"]),
        (choice("yes", "no", "unclear"), [True, "FALSE"], ["yes", "no"]),
        (choice("007", "12"), [7, "12.0"], ["007", "12"]),
        (score("1", "2", "3", "4", "5"), [3, 3.0, "3.0", "3,0"], ["3"] * 4),
        (score("1 - poor", "2 - fair", "3 - good"), [2], ["2 - fair"]),
        (score("low", "mid", "high"), [0, "1", "High"], ["low", "mid", "high"]),
        (score("low", "mid", "high"), [1, 3], ["low", "high"]),
        (score({"a": 1, "b": 2}, "x"), [{"b": 2, "a": 1}, 0], [{"a": 1, "b": 2}] * 2),
    ],
)
def test_a_typed_label_becomes_the_questions_own(question, typed, gold):
    assert repr([row.labels["q"] for row in load(column(typed), {"q": question})]) == repr(gold)


@pytest.mark.parametrize(
    ("question", "typed", "says"),
    [
        (NOUL, [2], "yes or no"),
        (choice("IT", "it"), ["It"], "Type it exactly"),
        (choice("a", "b"), [0], "which takes"),
        (choice("a", "b"), [[["a"]]], "takes one"),
        (score("1", "2", "3"), [0], "which takes"),
        (score("1", "2", "3"), [True], "which takes"),
        (score("low", "mid", "high"), [1, 2], "from 0 or from 1"),
        (score("low", "mid", "high"), [0, 3], "from 0 or from 1"),
        (score("low", "mid", "high"), [0, 1.5], "which takes"),
    ],
)
def test_a_label_that_fits_nothing_or_several_is_refused(question, typed, says):
    assert says in str(refused(column(typed), {"q": question}))


@pytest.mark.parametrize(("first", "gold"), [(0, "mid"), (1, "low")])
def test_the_mapping_says_where_levels_count_from(first, gold):
    assert load(column([1]), {"q": score("low", "mid", "high")}, first_level=first)[0].labels == {"q": gold}


def test_bad_labels_are_all_reported_with_a_suggestion():
    error = refused(b"text,team,urgent\nx,biling,no\ny,sales,no\nz,sales,maybe\n")
    assert lines(error) == [2, 4]
    assert error.problems[0].message.endswith('Did you mean "billing"?')


def test_labels_that_fit_are_settled_without_the_rows():
    fit = fit_of([{"Team": "TECH", "urgent": "y"}, {"Team": "sales ", "other": 1}], QUESTIONS)
    fit.check(pytest.fail("scanned") for _ in [1])
    assert fit.counts == {"team": [1, 0, 1, 0], "urgent": [0, 1], "mood": [0, 0, 0]}
    assert fit.apply({"Team": "sales ", "other": 1}) == {"team": "sales"}
    assert fit.respell({"Team": "sales ", "other": 1}) == {"team": "sales", "other": 1}


def test_a_scan_lists_the_lines_of_misfits():
    labels = [{"team": "tech"}, {"team": "teck"}, {"team": "tech", "Team": "sales"}]
    with pytest.raises(InputError) as caught:
        fit_of(labels, QUESTIONS).check(enumerate(labels, 1))
    assert lines(caught.value) == [2, 3]


def test_values_that_the_census_could_not_hold_are_scanned():
    assert fit_of([{"team": "tech" + " " * n} for n in range(1_100)], QUESTIONS).needs_scan


def test_an_unknown_key_is_a_warning_unless_nothing_is_left_to_ask():
    hint = 'The label "tema" matches no question. Did you mean "team"?'
    assert hint in check(as_jsonl([{"state": "a", "labels": {"tema": "tech", "urgent": True}}])).warnings
    assert hint in refused(as_jsonl([{"state": "a", "labels": {"tema": "tech"}}])).detail


def test_a_checked_files_census_is_that_of_its_respelled_rows():
    checked = check(as_jsonl({"state": "a", "labels": {key: "Yes", "x": 1}} for key in ["urgent", "Urgent"]))
    assert checked.census.to_json() == Census.of(checked.rows()).to_json()
