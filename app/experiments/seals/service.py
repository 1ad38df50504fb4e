"""Sealing a share of a dataset, opening it, and lifting the seal."""

import secrets

from sqlalchemy import Select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.runs import Run, RunPurpose, RunStatus
from app.core.db.tables.wordings import Seal, Try
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict, NotFound
from app.core.kit.lookup import find
from app.core.kit.wording import count, target
from app.data.datasets.rows import find_version
from app.data.datasets.sealed import seal_of, sealed_positions, unopened_seal_of
from app.data.datasets.service import lock_dataset, log_change
from app.experiments.seals.schemas import NewOpening, SealOut
from app.runs.asking.models import is_demo
from app.runs.asking.service import create_run, require_done
from app.runs.asking.tries import listed_tries, tried_on_sealed, wording_of
from jevboard.errors import InputError
from jevboard.evals.recommend import MIN_ROWS


def seal(session: Session, actor: Actor, dataset: Dataset, share: float) -> Seal:
    """Seal a random share. Nobody chooses the salt, or they could draw again until the sealed rows suit them."""
    lock_dataset(session, dataset)
    if seal_of(session, dataset.id):
        raise Conflict("The dataset has a sealed share already.")
    version = find_version(session, dataset)
    labeled = version.rows - version.census["unlabeled"]
    if labeled * min(share, 1 - share) < MIN_ROWS:
        raise InputError(
            f"A gate takes {MIN_ROWS} labeled rows, on either side of the seal. Sealing {target(share)} of "
            f"{count(labeled, 'labeled row')} leaves too few: label more, or seal nearer to half."
        )
    made = Seal(
        project_id=dataset.project_id, dataset_id=dataset.id, share=share, salt=secrets.randbits(63), author=actor.name
    )
    session.add(made)
    session.flush()
    log_change(session, actor, dataset, "dataset.sealed", target(share))
    return made


def find_seal(session: Session, dataset: Dataset) -> Seal:
    if (found := seal_of(session, dataset.id)) is None:
        raise NotFound("The dataset has no sealed share.")
    return found


def describe(session: Session, dataset: Dataset, found: Seal) -> SealOut:
    version = find_version(session, dataset)
    rows = len(sealed_positions(session, version, found))
    return SealOut(
        **{name: getattr(found, name) for name in ("dataset_id", "share", "author", "created_at")},
        rows=rows,
        hidden=unopened_seal_of(session, dataset.id) is not None,
        open_rows=version.rows - rows,
        openings=len(session.scalars(listed_openings(dataset).where(Try.seal_id == found.id)).all()),
        scored_before=len(tried_on_sealed(session, dataset.id, found.id)[1]),
    )


def lift(session: Session, actor: Actor, dataset: Dataset) -> None:
    """Lift a dataset's seal, so that later runs ask every row again. The openings stay on record."""
    lock_dataset(session, dataset)
    found = find_seal(session, dataset)
    found.lifted_at = now()
    log_change(session, actor, dataset, "dataset.unsealed", target(found.share))


def listed_openings(dataset: Dataset) -> Select[Try]:
    return listed_tries(dataset.id, Try.opening.expression)


def open_seal(session: Session, actor: Actor, dataset: Dataset, new: NewOpening) -> tuple[Try, bool]:
    """Ask the winner's wording of the sealed rows. Return the opening, and whether it is a new one."""
    winner = find(session, Run, new.run_id, dataset.project_id)
    if winner.dataset_id != dataset.id or winner.purpose == RunPurpose.TRIAL:
        raise InputError(f"Run {winner.id} is not on this dataset's leaderboard. Name a run that is.")
    require_done(winner)
    lock_dataset(session, dataset)
    found, version = find_seal(session, dataset), find_version(session, dataset)
    own = wording_of(winner.questions, winner.model + winner.via)
    earlier = session.scalars(listed_openings(dataset).where(Try.seal_id == found.id)).all()
    for one in earlier:
        run = session.get(Run, one.run_id) if (one.wording, one.model) == own and one.run_id else None
        if run and run.dataset_version is version and run.status != RunStatus.CANCELLED and len(run.answered_by) < 2:
            return one, False
    rivals = [one for one in earlier if (one.wording, one.model) != own and is_demo(one.model) == is_demo(winner.model)]
    if rivals and not new.force:
        raise Conflict(
            "The seal has been opened for another wording. Opening it again makes these rows part of the choice, so "
            "a gate must pass a stricter test, and the wording must owe nothing to their mistakes. Confirm to go on.",
            [f"{one.author} opened it for {one.name} on {one.created_at:%Y-%m-%d}." for one in rivals],
            forceable=True,
        )
    run = create_run(
        session,
        actor.name,
        version,
        winner.questions,
        winner.model,
        connection=winner.connection,
        name=f"{winner.name[:180]} · sealed",
        question_set_id=winner.question_set_id,
        max_cost=new.max_cost,
        positions=sealed_positions(session, version, found),
        purpose=RunPurpose.SEALED,
    )
    log_change(session, actor, dataset, "dataset.seal_opened", f"run {run.id}, for the wording of run {winner.id}")
    return session.scalars(listed_openings(dataset).where(Try.run_id == run.id)).one(), True
