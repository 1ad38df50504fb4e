import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.db.tables.runs import Run
from app.data.questions.diffs import word_diff
from app.experiments.compare.differences import wording_diff

sentences = st.text("ab ,\n", max_size=30)


def spelled(pieces, without):
    return "".join(piece.text for piece in pieces if piece.kind != without)


def choice(as_sent=True, **criteria):
    return Run(as_sent=as_sent, questions={"q": {"type": "choice", "instructions": "Which?", "criteria": criteria}})


@given(sentences, sentences)
@pytest.mark.slow
def test_a_diff_spells_both_wordings(before, after):
    pieces = word_diff(before, after)
    assert (spelled(pieces, "added"), spelled(pieces, "removed")) == (before, after)


def test_a_change_too_long_to_match_is_one_replacement():
    pieces = word_diff("Start" + " a b" * 5000 + " c end", "Start" + " b a" * 5000 + " d end")
    assert [piece.kind for piece in pieces] == ["same", "removed", "added", "same"]


def test_only_the_options_that_changed_are_shown():
    parts = wording_diff(choice(a="money back", b="faults"), choice(a="money owed", b="faults", c=None), "q")
    assert [(part.part, spelled(part.pieces, "same")) for part in parts] == [
        ("option a", " back owed"),
        ("option c", "(no description)"),
    ]


def test_the_order_of_options_counts_unless_a_run_has_lost_it():
    assert [part.part for part in wording_diff(choice(a="", b=""), choice(b="", a=""), "q")] == ["order of options"]
    assert wording_diff(choice(a="", b=""), choice(False, b="", a=""), "q") == []
