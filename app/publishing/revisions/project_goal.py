"""A project's goal: the one that was set for it, or else that of the revision in production."""

from typing import Any

from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Revision
from app.core.kit.actors import Actor, log_activity
from app.publishing.revisions.channels import live_revision
from jevboard.evals.goals import Goal
from jevboard.formats.hashes import to_json

_OF_ONE_RUN = ("thresholds", "min_thresholds", "listed_from")


def goal_in_force(session: Session, project: Project) -> tuple[Goal | None, Revision | None]:
    """Return the project's goal, and the revision in production if the goal is that revision's."""
    revision = live_revision(session, project)
    live = Goal.model_validate(revision.goal) if revision and revision.goal else None
    if live and project.goal in (None, lasting_part(live)):
        return live, revision
    if project.goal is None:
        return None, None
    # Rows from which the live list of `escalate` was made cannot certify a list that was copied from it either.
    return Goal.model_validate(project.goal | {"listed_from": live.listed_from if live else []}), None


def goal_of(session: Session, project: Project) -> dict[str, Any] | None:
    goal = goal_in_force(session, project)[0]
    return lasting_part(goal) if goal else None


def lasting_part(goal: Goal) -> dict[str, Any]:
    """Return the fields that were chosen, without those that belong to the answers of one run."""
    stated = {name: value for name, value in goal.stated().items() if name not in _OF_ONE_RUN}
    return {name: value for name, value in stated.items() if value != Goal.model_fields[name].default}


def set_goal(session: Session, actor: Actor, project: Project, goal: Goal | None) -> None:
    lock(session, project)
    project.goal = lasting_part(goal) if goal else None
    log_activity(
        session, actor, "project.goal_set", to_json(project.goal) if goal else "That of the live revision", project
    )
