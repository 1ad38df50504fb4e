"""How many wordings and models have been tried on the same rows. The best of many looks better there than it is."""

import hashlib
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from app.core.db.tables.runs import UNFINISHED, Run, RunKind, RunPurpose
from app.core.db.tables.wordings import Try
from app.core.kit.wording import count
from app.runs.asking.columns import evidence_of
from app.runs.asking.models import is_demo
from app.runs.asking.positions import as_array
from jevboard.evals.candidates import shares_of_risk
from jevboard.evals.questions import Questions
from jevboard.formats.hashes import to_json

Wording = tuple[str, str]  # the digest of the questions, and the model with its connection


@dataclass(frozen=True)
class Tries:
    """The `count` of wordings tried on a run's rows, its own included.

    On sealed rows, the seal was `opened` for some of them, and `unsealed` of them were asked outside an opening.
    `chosen_here` says that the run's wording could have been picked over another for how it did on these rows.
    A `candidate` counts only what came before it.
    """

    count: int
    chosen_here: bool
    sealed: bool = False
    opened: int = 0
    unsealed: int = 0
    candidate: bool = False

    @property
    def shares(self) -> int:
        """The number by which the chance of a wrong certificate is divided for this run."""
        return shares_of_risk(self.count) if self.candidate else self.count if self.chosen_here else 1

    @property
    def why_stricter(self) -> str:
        if self.candidate:
            return (
                f"The confidence is raised because this is attempt {self.count:,} on these rows, and others may follow."
            )
        return f"The confidence is raised because {self.count:,} wordings or models were tried on these rows."

    @property
    def sentence(self) -> str:
        stricter = (
            "The best of several looks better on the rows that chose it than it is, so a gate must pass a stricter "
            "test to keep its promise. No test allows for a wording that was written from these rows' mistakes."
        )
        if self.candidate:
            return f"This candidate is attempt {self.count:,} on these rows." + f" {stricter}" * self.chosen_here
        if not self.sealed:
            if not self.chosen_here:
                return "This is the only wording and model that has been tried on these rows."
            return f"{self.count:,} wordings or models have been tried on these rows. {stricter}"
        opened = f"These are sealed rows, opened for {count(self.opened, 'wording')}."
        if self.unsealed:
            opened += f" Outside the seal, {count(self.unsealed, 'wording')} had been scored on them."
        if self.chosen_here:
            return f"{opened} {stricter}"
        return opened + " The promise holds unless you reworded from mistakes on these rows." * bool(self.unsealed)


def wording_of(questions: Questions, model: str) -> Wording:
    return hashlib.sha256(to_json(questions).encode()).hexdigest(), model


def note_try(session: Session, run: Run, questions: Questions) -> None:
    digest, model = wording_of(questions, run.model + run.via)
    same = {name: getattr(run, name) for name in ("project_id", "dataset_id", "seal_id", "name", "author")}
    opening, picked = run.purpose == RunPurpose.SEALED, run.selection if run.purpose == RunPurpose.TRIAL else None
    session.add(Try(run_id=run.id, wording=digest, model=model, opening=opening, picked=picked, **same))


def listed_tries(dataset_id: int | None, *conditions: ColumnElement[bool]) -> Select[Try]:
    """Select a dataset's tries, newest first, leaving out any whose run stopped before its first answer."""
    blind = (Run.id == Try.run_id) & (Run.rows_done == Run.rows_rejected) & Run.status.not_in(UNFINISHED)
    seen = ~select(Run.id).where(blind).exists()
    return select(Try).where(Try.dataset_id == dataset_id, seen, *conditions).order_by(Try.id.desc())


def tried_on(session: Session, dataset_id: int | None, seal_id: int | None) -> set[Wording]:
    """Find the wordings that were tried on the rows that this seal leaves open."""
    tries = session.execute(
        listed_tries(dataset_id).with_only_columns(Try.wording, Try.model, Try.opening, Try.seal_id)
    )
    return {(one.wording, one.model) for one in tries if not (one.opening and one.seal_id == seal_id)}


def tried_on_sealed(session: Session, dataset_id: int | None, seal_id: int | None) -> tuple[set[Wording], set[Wording]]:
    """Find the wordings that the seal was opened for, and the wordings that were asked while it was not in force."""
    tries = session.scalars(listed_tries(dataset_id)).all()
    opened = {(one.wording, one.model) for one in tries if one.seal_id == seal_id and one.opening}
    return opened, {(one.wording, one.model) for one in tries if one.seal_id != seal_id}


def tries_of(session: Session, run: Run) -> Tries:
    """Count the wordings tried on a run's rows. The demo model is no rival to Jev, so the two are counted apart."""

    def rivals(wordings: set[Wording]) -> set[Wording]:
        return {wording for wording in wordings if is_demo(wording[1]) == is_demo(run.model)}

    if run.candidate_number:
        return Tries(run.candidate_number, run.candidate_number > 1, candidate=True)
    own = {wording_of(run.questions, run.model + run.via)}
    if run.purpose == RunPurpose.SEALED:
        opened, unsealed = map(rivals, tried_on_sealed(session, run.dataset_id, run.seal_id))
        opened |= own
        return Tries(len(opened | unsealed), len(opened) > 1 or own < unsealed, True, len(opened), len(unsealed))
    others = tried_on(session, run.dataset_id, run.seal_id) if run.dataset_id else _imported_alike(session, run)
    tried = len(rivals(others) | own)
    return Tries(tried, tried > 1)


def tuned_on_its_rows(session: Session, run: Run) -> bool:
    """Say whether the workbench tried this run's wording on some of the run's own rows, picked for their mistakes."""
    same = Try.dataset_id == run.dataset_id, Try.wording == wording_of(run.questions, run.model)[0]
    trials = session.scalars(select(Try.picked).where(*same))
    return any(np.isin(picked.positions, as_array(run)).any() for picked in trials if picked)


def _imported_alike(session: Session, run: Run) -> set[Wording]:
    """Find the rivals of an imported run, which has no dataset: the project's other imports of the same states."""
    alike = Run.project_id == run.project_id, Run.kind == RunKind.IMPORT, Run.rows == run.rows, Run.id != run.id
    others = session.scalars(select(Run).where(*alike, ~Run.hidden)).all()
    states = evidence_of(session, run).fingerprint if others else None
    return {wording_of(one.questions, one.model) for one in others if evidence_of(session, one).fingerprint == states}
