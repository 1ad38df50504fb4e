"""Against a live Jev, or a gateway to it. It pays for four short calls."""

import os

import pytest

import jevboard
from jevboard import LabeledRow, RunFault, TypeSafeProvider
from jevboard.jev.faults import RequestFault, SettingFault

URL, KEY = os.environ.get("JEVBOARD_TEST_JEV_URL"), os.environ.get("JEVBOARD_TEST_JEV_KEY")
MODEL = os.environ.get("JEVBOARD_TEST_JEV_MODEL") or "jev-latest"
pytestmark = pytest.mark.skipif(not (URL and KEY), reason="JEVBOARD_TEST_JEV_URL and JEVBOARD_TEST_JEV_KEY are not set")

QUESTIONS = {
    "team": {"type": "choice", "instructions": "Which team?", "criteria": {"billing": "Money", "tech": "Faults"}},
    "urgent": {"type": "noul", "instructions": "Is it urgent?"},
    "mood": {"type": "score", "instructions": "How does the writer feel?", "criteria": ["calm", "annoyed", "furious"]},
}
ROWS = [
    LabeledRow("Could you send last month's invoice? No rush.", {"team": "billing", "urgent": False, "mood": "calm"}),
    LabeledRow("The site is DOWN again. Fix it NOW!", {"team": "tech", "urgent": True, "mood": "furious"}),
    LabeledRow({"subject": "Café charged twice", "body": "Not again…"}, {"team": "billing", "mood": "annoyed"}),
]


def test_every_kind_of_question_is_answered_metered_and_then_reused(tmp_path):
    provider, cache = TypeSafeProvider(KEY, MODEL, URL), tmp_path / "run.jsonl"
    records = jevboard.run(ROWS, QUESTIONS, provider, cache_path=cache)
    assert [(record.get("error"), record.get("unusable")) for record in records] == [(None, None)] * 8
    used = jevboard.usage(records)
    assert (used.calls, used.unmetered) == (3, 0)
    assert len({record["answered_by"] for record in records}) == 1
    assert jevboard.run(ROWS, QUESTIONS, provider, cache_path=cache) == records


@pytest.mark.parametrize(
    ("key", "model", "fault"),
    [("not-a-real-key", MODEL, SettingFault), (KEY, "jev-no-such-model", RequestFault)],
    ids=["key", "model"],
)
def test_a_wrong_key_or_model_is_told_from_one_rows_fault(key, model, fault):
    with pytest.raises(RunFault) as refused:
        jevboard.run(ROWS[:1], QUESTIONS, TypeSafeProvider(key, model, URL))
    assert type(refused.value) is fault
