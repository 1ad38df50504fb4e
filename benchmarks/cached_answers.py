"""Fills the answer cache as a run would have, since asking a million rows over HTTP takes the best part of an hour."""

import json
import sys
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from app.core.db.engine import transaction
from app.core.db.tables.runs import Run
from app.core.settings import settings
from app.runs.asking import answers, models
from jevboard.formats.hashes import to_json
from tests.team import plausible

_AT_ONCE = 5000


def fill(run_id: int, tickets: Path) -> None:
    """Answers for a file of tickets, under the questions and the version of a finished run."""

    @cache
    def answered(number: int, gold: str) -> dict[str, Any]:
        return dict(plausible()(f"ticket {number} {gold}", run.questions)["answers"])

    def answer(state: str) -> dict[str, Any]:
        """Drawing each anew would take longer than all that is measured."""
        _, number, gold = state.split(" ", 2)
        return answered(int(number) % 1000, gold)

    with transaction() as session, tickets.open() as lines:
        run = session.get_one(Run, run_id)
        version = run.answered_by[0]
        keys = answers.Keys(settings().endpoint, run.questions)
        models.note_version(session, settings().endpoint, version, version)
        while states := [json.loads(line)["state"] for line in islice(lines, _AT_ONCE)]:
            calls = answers.save_calls(session, run_id, [answers.NewCall(version, 100, 0.2, None)] * len(states))
            answers.save_answers(
                session,
                [
                    (call, keys.of(version, to_json(state), qid), body)
                    for call, state in zip(calls, states, strict=True)
                    for qid, body in answer(state).items()
                ],
            )
            session.commit()


if __name__ == "__main__":
    fill(int(sys.argv[1]), Path(sys.argv[2]))
