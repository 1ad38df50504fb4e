"""Planning a file of projects, and applying it in one transaction."""

from dataclasses import replace
from itertools import groupby

from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor, digest, log_activity
from app.core.kit.errors import Conflict, Forbidden
from app.core.kit.lookup import visible_projects
from app.core.kit.races import lock_what_was_looked_up, rely_on
from app.housekeeping.config.project_steps import plan_project
from app.housekeeping.config.reading import Source, read_source
from app.housekeeping.config.schemas import ConfigNote, ConfigPlan, ConfigToApply, ConfigToPlan
from app.housekeeping.config.steps import Plan, Step
from app.housekeeping.config.webhook_steps import plan_webhooks
from jevboard.errors import InputError, Problem
from jevboard.formats.problems import quoted

_UNCHANGED = "Nothing was changed."


def plan(session: Session, actor: Actor, given: ConfigToPlan) -> ConfigPlan:
    """Say what applying a file would change. It writes nothing."""
    made = _planned(session, actor, read_source(given.file), given)
    changes = [step.change.model_copy(update={"removes": step.removes and step.removes()}) for step in made.steps]
    return ConfigPlan(changes=changes, notes=made.notes, fingerprint=_fingerprint(made, given))


def apply(session: Session, actor: Actor, given: ConfigToApply) -> ConfigPlan:
    """Make the server match a file, wholly or not at all."""
    source = read_source(given.file)
    # The first plan does what is slow, such as looking up addresses. The second is made under the projects' locks.
    made = _planned(session, actor, source, given)
    if made.steps:
        _require_roles(made)
        for slug, project in _projects(session, actor).items():
            if slug in source.content.projects or source.content.webhooks:
                rely_on(session, project)
        lock_what_was_looked_up(session)
        session.expire_all()
        made = _planned(session, actor, source, given)
        _require_roles(made)
    fingerprint = _fingerprint(made, given)
    if made.steps and given.fingerprint not in (None, fingerprint):
        raise Conflict(f"{_UNCHANGED} The server or the file has changed since that plan was made. Plan again.")
    if given.fingerprint is None and any(step.removes for step in made.steps):
        raise Conflict(f"{_UNCHANGED} A shorter retention deletes data. Read the plan, and send its fingerprint.")
    for step in made.steps:
        _take(step)
    projects = _projects(session, actor)
    for slug_or_all, steps in groupby(made.steps, lambda step: step.change.project):
        done = ". ".join(step.change.summary for step in steps)
        log_activity(session, actor, "config.applied", done, projects[slug_or_all] if slug_or_all else None)
    return ConfigPlan(changes=[step.change for step in made.steps], notes=made.notes, fingerprint=fingerprint)


def _projects(session: Session, actor: Actor) -> dict[str, Project]:
    return {project.slug: project for project in session.scalars(visible_projects(actor))}


def _planned(session: Session, actor: Actor, source: Source, given: ConfigToPlan) -> Plan:
    projects, content = _projects(session, actor), source.content
    if actor.limited:
        _require_reach(actor, source, projects)
    made = Plan(session, actor, source, given.variables)
    made.notes += [ConfigNote(project=None, line=None, message=warning) for warning in source.findings.warnings]
    if "webhooks" in content.model_fields_set:
        plan_webhooks(made, content.webhooks)
    for slug, entry in content.projects.items():
        plan_project(replace(made, slug=slug, project=projects.get(slug)), entry)  # it shares the steps and notes
    source.findings.raise_problems("The file")
    return made


def _require_reach(actor: Actor, source: Source, projects: dict[str, Project]) -> None:
    """Refuse a file that goes beyond the caller's projects, in the same words whether or not the others exist."""
    beyond = [
        Problem(source.line_of(("projects", slug)), f"The project {quoted(slug)} is not among them.")
        for slug in source.content.projects
        if slug not in projects
    ]
    if "webhooks" in source.content.model_fields_set:
        beyond.append(Problem(source.line_of(("webhooks",)), "These webhooks are for all projects."))
    if beyond:
        raise Forbidden(f"{actor.name} is limited to some projects. Give it a file of those alone.", beyond)


def _require_roles(made: Plan) -> None:
    changes = [step.change for step in made.steps if not step.change.allowed]
    if problems := [Problem(one.line, f"{one.summary}: this takes the {one.role} role.") for one in changes]:
        raise Forbidden(f"{_UNCHANGED} {made.actor.name} may not make all of these changes.", problems)


def _fingerprint(made: Plan, given: ConfigToPlan) -> str:
    """Name a plan by its file and its changes.

    What a retention removes is left out, since it moves with time. So is who may, since another may apply the plan.
    """
    return digest(repr([given.file, *(step.change.model_dump(exclude={"allowed"}) for step in made.steps)]))[:32]


def _take(step: Step) -> None:
    try:
        said = step.take()
    except InputError as error:
        raise Conflict(_UNCHANGED, [str(Problem(step.change.line, error.detail))]) from None
    if isinstance(said, str):
        step.change.details.append(said)
