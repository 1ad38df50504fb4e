"""Taking the hashes, lengths, token counts and cache keys of erased states out of runs. Their scores stay."""

import json
from collections.abc import Collection

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Answer, Call, ModelName, Run, RunArrays, RunRow
from app.core.jobs.batches import give_way
from app.core.jobs.turns import Work
from app.data.datasets.rows import StoredRow, in_pages
from app.housekeeping.erasure.stand_ins import StandIns, as_texts
from app.runs.asking.answers import Keys
from app.runs.asking.arrays import Arrays, as_json, from_json, kept, npz
from app.runs.asking.columns import all_outcomes_of
from app.runs.asking.scores import record_type
from jevboard.evals.outcomes import NONE
from jevboard.formats.hashes import to_json


class CacheFinder:
    """Finds a state's cached answers from its text, which also reaches those whose runs have been deleted."""

    def __init__(self, session: Session, project: Project) -> None:
        asked = [
            *session.scalars(select(QuestionSet.questions).where(QuestionSet.project_id == project.id)),
            *session.scalars(select(Run.questions).where(Run.project_id == project.id)),
        ]
        self._questions = {to_json(one): one for questions in asked for one in questions.values()}
        endpoints = session.scalars(select(ModelName.endpoint).union(select(Run.endpoint))).all()
        self._keys = [Keys(endpoint, self._questions) for endpoint in endpoints if endpoint]
        self._versions = [one for one in session.scalars(select(Call.version).distinct()) if one]

    def forget(self, session: Session, rows: list[StoredRow]) -> None:
        wanted = [
            keys.of(version, row.state_json, question)
            for keys in self._keys
            for version in self._versions
            for question in self._questions
            for row in rows
        ]
        for page in in_pages(wanted):
            _forget_answers(session, session.scalars(select(Answer.id).where(among(Answer.key.expression, page))).all())


def _forget_answers(session: Session, answer_ids: Collection[int]) -> None:
    """Take answers out of the cache, whose key is a hash of the state, and forget how large their calls were."""
    for ids in in_pages(sorted(answer_ids)):
        these = among(Answer.id.expression, ids)
        calls = update(Call).where(Call.id.in_(select(Answer.call_id).where(these)))
        session.connection().execute(calls.values(input_tokens=None, request_id=None))
        session.connection().execute(update(Answer).where(these, Answer.key.is_not(None)).values(key=None))


def replace_in_run(work: Work, run: Run, stand_ins: StandIns) -> None:
    """Give the stand-ins to a run that has rows of its own, and so to the rescored runs that share them."""
    session, outcomes = work.session, all_outcomes_of(work.session, run)
    positions = outcomes.position[stand_ins.concern(outcomes.state)].tolist()
    if not positions:
        return
    for page in in_pages(positions):
        with give_way():
            _replace_in_rows(session, run, page, stand_ins)
            work.save()
    if arrays := kept(session, run.id, "outcomes"):
        chars = np.where(stand_ins.concern(arrays["state"]), NONE, arrays["chars"]).astype(arrays["chars"].dtype)
        _keep_anew(session, run, "outcomes", arrays | {"state": stand_ins.replaced(arrays["state"]), "chars": chars})
    _renew_fingerprints(session, run)
    work.save()


def _replace_in_rows(session: Session, run: Run, positions: list[int], stand_ins: StandIns) -> None:
    query = select(RunRow.position, RunRow.scores, RunRow.answers, RunRow.imported)
    rows = session.execute(query.where(RunRow.run_id == run.id, among(RunRow.position.expression, positions))).all()
    records = np.frombuffer(b"".join(row.scores for row in rows), record_type(run.questions)).copy()
    records["state"], records["chars"], records["cells"]["tokens"] = stand_ins.replaced(records["state"]), NONE, NONE
    changes = [
        {
            "run_id": run.id,
            "position": row.position,
            "scores": record.tobytes(),
            "imported": row.imported and to_json(json.loads(row.imported) | {"state_hash": state, "chars": 0}),
        }
        for row, record, state in zip(rows, records, as_texts(records["state"]), strict=True)
    ]
    if changes:
        session.execute(update(RunRow), changes)
    _forget_answers(session, {answer_id for row in rows for answer_id in json.loads(row.answers).values()})


def _renew_fingerprints(session: Session, run: Run) -> None:
    """Work out a run's fingerprints again. Each is a hash of its rows' hashes, and so could confirm a guess."""
    outcomes = all_outcomes_of(session, run)
    sharing = select(Run.id).where((Run.id == run.id) | (Run.holder_id == run.id))
    dataset_id = session.scalar(select(DatasetVersion.dataset_id).join(Run).where(Run.id.in_(sharing)).limit(1))
    names = select(RunArrays.name).where(RunArrays.run_id == run.id, RunArrays.name.startswith("counts "))
    for name in session.scalars(names).all():
        arrays = kept(session, run.id, name)
        so_far = DatasetVersion.dataset_id == dataset_id, DatasetVersion.number <= int(name.removeprefix("counts "))
        removed = session.scalars(select(DatasetVersion.removed).where(*so_far, DatasetVersion.removed.is_not(None)))
        about = from_json(arrays["about"])
        about[1] = outcomes.take(~np.isin(outcomes.position, np.fromiter(removed, np.int64))).fingerprint
        _keep_anew(session, run, name, arrays | {"about": as_json(about)})


def _keep_anew(session: Session, run: Run, name: str, arrays: Arrays) -> None:
    session.execute(
        update(RunArrays).where(RunArrays.run_id == run.id, RunArrays.name == name).values(data=npz(arrays))
    )
