import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevboard.evals.scoring import Scorer
from jevboard.jev.demo import DEMO_VERSIONS, DemoModel
from jevboard.jev.faults import RunFault

FIRST, SECOND = map(DemoModel, DEMO_VERSIONS)
DESK = {"type": "choice", "criteria": {"garden": "plants and soil", "kitchen": {"about": "pans"}, "shipping": None}}
URGENT = {"type": "noul", "instructions": "Is it urgent?"}
MOOD = {"type": "score", "criteria": ["Angry", {"level": "Calm"}, "Happy"]}
PRIORITY = {"type": "score", "instructions": "How urgent is it?", "criteria": ["Low", "Normal", "High"]}


def answer(state, question, model=FIRST):
    return model.ask(state, {"q": question}).answers["q"]


@pytest.mark.parametrize(
    ("state", "choice"),
    [("My plant has died", "garden"), ({"note": ["a dented pan"]}, "kitchen"), ("Where is my parcel?", "shipping")],
)
def test_a_choice_follows_descriptions_names_and_related_words(state, choice):
    assert answer(state, DESK)["choice"] == choice


def test_a_state_that_says_nothing_gets_no_confidence():
    assert answer("Good morning", DESK)["confidence"] == 0


def test_a_noul_understands_negation():
    assert answer("Do it immediately", URGENT)["noul"] > 0.7
    assert answer("This is not urgent", URGENT)["noul"] < 0.05


def test_a_noul_reads_both_of_its_criteria():
    question = {"type": "noul", "criteria": {"true": "cats, kittens", "false": "dogs"}}
    assert answer("cats and kittens", question)["noul"] > 0.5 > answer("cats, kittens and dogs", question)["noul"]


def test_a_score_follows_its_levels_or_else_its_instructions():
    assert [round(answer(text, MOOD)["score"]) for text in ("This is awful", "Please call", "I love it")] == [0, 1, 2]
    assert [round(answer(text, PRIORITY)["score"]) for text in ("No rush", "Hello", "Emergency")] == [0, 1, 2]


def test_confidence_follows_jevs_formulas():
    choice, score = answer("My plant has died", DESK), answer("Please call", MOOD)
    assert choice["confidence"] == pytest.approx((choice["probabilities"]["garden"] - 1 / 3) / (2 / 3), abs=0.015)
    ends = score["probabilities"]["0"] + score["probabilities"]["2"]
    assert score["confidence"] == pytest.approx(1 - ends / (2 / 3), abs=0.02)
    assert score["legend"] == {"0": "Angry", "1": {"level": "Calm"}, "2": "Happy"}


def test_the_second_version_confidently_misses_what_comes_late():
    state = "I am writing about the order that I placed at the start of last week. " * 4 + "It is urgent."
    assert answer(state, URGENT)["noul"] > 0.7
    assert answer(state, URGENT, SECOND)["noul"] < 0.2


def test_a_reply_names_its_version_and_meters_the_input():
    short, long = (FIRST.ask("word " * words, {"q": URGENT}) for words in (4, 404))
    assert (short.model, long.input_tokens - short.input_tokens) == ("demo-model-1.0", 500)


def test_an_unknown_version_is_refused():
    with pytest.raises(RunFault, match="no version 'jev-latest'"):
        DemoModel("jev-latest")


@given(st.text(), st.lists(st.text(min_size=1), min_size=1, max_size=6, unique=True), st.sampled_from([FIRST, SECOND]))
def test_any_question_gets_the_same_usable_answer_each_time(state, names, model):
    questions = {
        "choice": {"type": "choice", "criteria": dict.fromkeys(names)},
        "score": {"type": "score", "instructions": None, "criteria": names},
        "noul": {"type": "noul", "instructions": {"task": names}},
    }
    answers = model.ask(state, questions).answers
    assert answers == model.ask(state, questions).answers
    for qid, question in questions.items():
        value = Scorer(question).read(answers[qid]).value
        assert value == round(value, 2)
