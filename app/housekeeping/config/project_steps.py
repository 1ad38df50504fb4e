"""Planning a project's own parts: its name, questions, goal, settings and audit plans."""

from functools import partial

from app.core.db.tables.accounts import Role
from app.core.db.tables.projects import QuestionSet
from app.core.kit.wording import count, gist
from app.data.questions.diffs import Edit, PartDiff, question_diff
from app.data.questions.service import create_question_set, listed_question_sets
from app.housekeeping.config.entries import config_of, entry_of
from app.housekeeping.config.schemas import ProjectEntry
from app.housekeeping.config.steps import Scope, differences
from app.housekeeping.erasure import expiry
from app.housekeeping.erasure.expiry import TextRetention
from app.housekeeping.removal.service import Rename, rename
from app.monitoring.audits import plans
from app.monitoring.audits.schemas import NewPlan
from app.monitoring.decisions import retention
from app.monitoring.production.schemas import SettingsChanges
from app.monitoring.production.service import change_settings
from app.projects.service import NewProject, create_project
from app.publishing.revisions.project_goal import goal_of, lasting_part, set_goal
from jevboard.errors import InputError
from jevboard.formats.config import Config
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import quoted, suggestion

_KEPT_WITH_THE_DECISION = TextRetention(text_days=None)


def plan_name(scope: Scope, name: str | None) -> None:
    session, actor = scope.plan.session, scope.plan.actor

    def create() -> None:
        scope.project = create_project(session, NewProject(slug=scope.slug, name=name))

    if scope.project is None:
        scope.add((), "Create the project", create, differences(None, {"name": name}))
    elif name and name != scope.project.name:
        take = partial(rename, session, actor, scope.project, Rename(name=name))
        scope.add(("name",), "Rename the project", take, differences({"name": scope.project.name}, {"name": name}))


def plan_questions(scope: Scope, config: Config) -> None:
    session, actor = scope.plan.session, scope.plan.actor
    newest = _newest_set(scope)
    before = config_of(newest) if newest else Config({})
    if to_json([before.model, before.questions]) == to_json([config.model, config.questions]):
        return

    def take() -> str:
        made = create_question_set(session, actor, scope.existing, config)
        return f"It is question set {made.id}." + " Try it as a candidate before you publish it." * bool(newest)

    details = differences({"model": before.model}, {"model": config.model})
    for qid in before.questions | config.questions:
        old, new = before.questions.get(qid), config.questions.get(qid)
        if old and new:
            details += [f"{qid}, {part.part}: {_marked(part)}" for part in question_diff(old, new)]
        else:
            details.append(f"{qid}: {'added' if new else 'removed'}")
    summary = f"Add a question set that rewords set {newest.id}" if newest else "Add a question set"
    scope.add(("questions",), summary, take, details or ["the order of the questions, or of their parts"])
    for warning in config.warnings:
        scope.note(("questions",), warning)


def _newest_set(scope: Scope) -> QuestionSet | None:
    return scope.plan.session.scalar(listed_question_sets(scope.project).limit(1)) if scope.project else None


def _marked(part: PartDiff) -> str:
    """Write a change of words as `git diff --word-diff` does."""
    marks = {Edit.SAME: "{}", Edit.REMOVED: "[-{}-]", Edit.ADDED: "{{+{}+}}"}
    spaced = (" " * piece.text[:1].isspace() + marks[piece.kind].format(piece.text.lstrip()) for piece in part.pieces)
    return gist("".join(spaced), 2000)


def plan_goal(scope: Scope, entry: ProjectEntry, config: Config | None) -> None:
    session, actor, project = scope.plan.session, scope.plan.actor, scope.project
    before = goal_of(session, project) if project else None

    def take() -> None:
        set_goal(session, actor, scope.existing, entry.goal)

    if entry.goal is None:
        if project and project.goal:
            scope.add(("goal",), "Follow the goal of the revision in production", take)
        return
    after = lasting_part(entry.goal)
    if after != before:
        scope.add(("goal",), "Set the goal", take, differences(before, after))
    # It is no error, since the live goal may be for an older wording, and an export must always apply.
    if wording := config or _newest_set(scope):
        for name in entry.goal.questions_named:
            if name not in wording.questions:
                hint = suggestion(name, wording.questions)
                scope.note(("goal",), f"The goal names {quoted(name)}, which is not one of the questions.{hint}")


def plan_settings(scope: Scope, wanted: SettingsChanges) -> None:
    session, actor, project = scope.plan.session, scope.plan.actor, scope.project
    before = entry_of(project or SettingsChanges(), SettingsChanges)
    after = before | wanted.model_dump(mode="json", include=wanted.model_fields_set)

    def take() -> None:
        change_settings(session, actor, scope.existing, wanted)

    def removes() -> str:
        going = retention.count_expired(session, scope.existing, wanted.retention_days)
        age = count(wanted.retention_days, "day")
        return f"Decisions will be deleted after {age}, starting with {going:,} now. Their daily figures stay."

    if details := differences(before, after):
        if project and after["auto_pause"] and not before["auto_pause"]:
            details.append("A channel that is failing now pauses at once.")
        shorter = project and after["retention_days"] < before["retention_days"]
        scope.add(("settings",), "Change the settings", take, details, Role.ADMIN, removes if shorter else None)


def plan_text_retention(scope: Scope, given: TextRetention) -> None:
    session, actor, project = scope.plan.session, scope.plan.actor, scope.project
    before = TextRetention.model_validate(project) if project else _KEPT_WITH_THE_DECISION
    after = before.model_copy(update=given.model_dump(exclude_unset=True))

    def take() -> None:
        expiry.set_retention(session, actor, scope.existing, after)

    def removes() -> str:
        going = count(expiry.count_expired(session, scope.existing, after), "decision")
        return f"{after.in_words()} That text will be erased from {going} now, and from the copies of them in audits."

    if details := differences(before.model_dump(), after.model_dump()):
        shorter = project and after.keeps_less_than(before)
        summary = "Change the retention of text"
        scope.add(("text_retention",), summary, take, details, Role.ADMIN, removes if shorter else None)


def plan_audit_plans(scope: Scope, wanted: list[NewPlan]) -> None:
    session, actor, project = scope.plan.session, scope.plan.actor, scope.project
    present = {plan.channel: entry_of(plan, NewPlan) for plan in plans.plans_of(session, project)} if project else {}

    def take(new: NewPlan) -> None:
        plans.set_plan(session, actor, scope.existing, new)

    for index, new in enumerate(wanted):
        with scope.checking("audit_plans", index):
            if any(earlier.channel == new.channel for earlier in wanted[:index]):
                raise InputError(f"This is a second audit plan for {new.channel}. A channel has one.")
        if details := differences(present.get(new.channel), entry_of(new, NewPlan)):
            summary = f"{'Change the' if new.channel in present else 'Add an'} audit plan for {new.channel}"
            scope.add(("audit_plans", index), summary, partial(take, new), details)
    for channel in sorted(present.keys() - {new.channel for new in wanted}):
        end = partial(plans.end_plan, session, actor, scope.existing, channel)
        scope.add(("audit_plans",), f"End the audit plan for {channel}, which the file does not list", end)
