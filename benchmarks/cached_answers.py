"""Fills the answer cache as a run would have, since asking a million rows over HTTP takes the best part of an hour."""

import sys

from app.db.engine import transaction
from app.db.tables.runs import Run
from app.runs import answers, models
from app.settings import settings
from jevboard.formats.hashes import to_json
from tests.team import plausible, tickets

_AT_ONCE = 5000


def fill(run_id: int, rows: int) -> None:
    """Answers for `tickets(rows)`, under the questions and the version of a finished run."""
    answer = plausible()
    with transaction() as session:
        run = session.get_one(Run, run_id)
        version = run.answered_by[0]
        keys = answers.Keys(settings().endpoint, run.questions)
        models.note_version(session, version, version)
        for start in range(0, rows, _AT_ONCE):
            states = [row["state"] for row in tickets(min(_AT_ONCE, rows - start), start)]
            calls = answers.save_calls(session, run_id, [answers.NewCall(version, 100, 0.2, None)] * len(states))
            answers.save_answers(
                session,
                [
                    (call, keys.of(version, to_json(state), qid), body)
                    for call, state in zip(calls, states, strict=True)
                    for qid, body in answer(state, run.questions)["answers"].items()
                ],
            )
            session.commit()


if __name__ == "__main__":
    fill(*map(int, sys.argv[1:]))
