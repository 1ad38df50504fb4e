"""Planning a project: its name, questions, goal, settings and audit plans, and then its monitors and webhooks."""

from functools import partial

from app.core.db.tables.accounts import Role
from app.core.db.tables.projects import QuestionSet
from app.core.kit.wording import count, gist
from app.data.questions.diffs import Edit, PartDiff, question_diff
from app.data.questions.service import create_question_set, listed_question_sets
from app.housekeeping.config.exporting import config_of, entry_of
from app.housekeeping.config.monitor_steps import plan_monitors
from app.housekeeping.config.schemas import GoalEntry, ProjectEntry
from app.housekeeping.config.steps import Plan, differences
from app.housekeeping.config.webhook_steps import plan_webhooks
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


def plan_project(plan: Plan, entry: ProjectEntry) -> None:
    """Plan each part of a project that the file gives."""
    config, given = plan.source.configs.get(plan.slug or ""), entry.model_fields_set
    _plan_name(plan, entry.name)
    if config:
        _plan_questions(plan, config)
    if "goal" in given:
        _plan_goal(plan, entry.goal, config)
    if entry.settings:
        _plan_settings(plan, entry.settings)
    if entry.text_retention:
        _plan_text_retention(plan, entry.text_retention)
    if "audit_plans" in given:
        _plan_audit_plans(plan, entry.audit_plans)
    if "monitors" in given:
        plan_monitors(plan, entry.monitors)
    if "webhooks" in given:
        plan_webhooks(plan, entry.webhooks)


def _plan_name(plan: Plan, name: str | None) -> None:
    def create() -> None:
        plan.project = create_project(plan.session, NewProject(slug=plan.slug, name=name))

    if plan.project is None:
        plan.add((), "Create the project", create, differences(None, {"name": name}))
    elif name and name != plan.project.name:
        take = partial(rename, plan.session, plan.actor, plan.project, Rename(name=name))
        plan.add(("name",), "Rename the project", take, differences({"name": plan.project.name}, {"name": name}))


def _plan_questions(plan: Plan, config: Config) -> None:
    newest = _newest_set(plan)
    before = config_of(newest) if newest else Config({})
    if to_json([before.model, before.questions]) == to_json([config.model, config.questions]):
        return

    def take() -> str:
        made = create_question_set(plan.session, plan.actor, plan.existing, config)
        return f"It is wording {made.id}." + " Try it as a candidate before you publish it." * bool(newest)

    details = differences({"model": before.model}, {"model": config.model})
    for qid in before.questions | config.questions:
        old, new = before.questions.get(qid), config.questions.get(qid)
        if old and new:
            details += [f"{qid}, {part.part}: {_marked(part)}" for part in question_diff(old, new)]
        else:
            details.append(f"{qid}: {'added' if new else 'removed'}")
    summary = f"Add a wording that changes wording {newest.id}" if newest else "Add the questions"
    plan.add(("questions",), summary, take, details or ["the order of the questions, or of their parts"])
    for warning in config.warnings:
        plan.note(("questions",), warning)


def _newest_set(plan: Plan) -> QuestionSet | None:
    return plan.session.scalar(listed_question_sets(plan.project).limit(1)) if plan.project else None


def _marked(part: PartDiff) -> str:
    """Write a change of words as `git diff --word-diff` does."""
    marks = {Edit.SAME: "{}", Edit.REMOVED: "[-{}-]", Edit.ADDED: "{{+{}+}}"}
    spaced = (" " * piece.text[:1].isspace() + marks[piece.kind].format(piece.text.lstrip()) for piece in part.pieces)
    return gist("".join(spaced), 2000)


def _plan_goal(plan: Plan, goal: GoalEntry | None, config: Config | None) -> None:
    def take() -> None:
        set_goal(plan.session, plan.actor, plan.existing, goal)

    if goal is None:
        if plan.project and plan.project.goal:
            plan.add(("goal",), "Follow the goal of the revision in production", take)
        return
    before, after = goal_of(plan.session, plan.project) if plan.project else None, lasting_part(goal)
    if after != before:
        plan.add(("goal",), "Set the goal", take, differences(before, after))
    # It is no error, since the live goal may be for an older wording, and an export must always apply.
    if wording := config or _newest_set(plan):
        for name in goal.questions_named:
            if name not in wording.questions:
                hint = suggestion(name, wording.questions)
                plan.note(("goal",), f"The goal names {quoted(name)}, which is not one of the questions.{hint}")


def _plan_settings(plan: Plan, wanted: SettingsChanges) -> None:
    project = plan.project
    before = entry_of(project or SettingsChanges(), SettingsChanges)
    after = before | wanted.model_dump(mode="json", include=wanted.model_fields_set)

    def take() -> None:
        change_settings(plan.session, plan.actor, plan.existing, wanted)

    def removes() -> str:
        going = retention.count_expired(plan.session, plan.existing, wanted.retention_days)
        age = count(wanted.retention_days, "day")
        return f"Decisions will be deleted after {age}, starting with {going:,} now. Their daily figures stay."

    if details := differences(before, after):
        if project and after["auto_pause"] and not before["auto_pause"]:
            details.append("A channel that is failing now pauses at once.")
        shorter = project and after["retention_days"] < before["retention_days"]
        plan.add(("settings",), "Change the settings", take, details, Role.ADMIN, removes if shorter else None)


def _plan_text_retention(plan: Plan, given: TextRetention) -> None:
    before = TextRetention.model_validate(plan.project) if plan.project else TextRetention(text_days=None)
    after = before.model_copy(update=given.model_dump(exclude_unset=True))

    def take() -> None:
        expiry.set_retention(plan.session, plan.actor, plan.existing, after)

    def removes() -> str:
        going = count(expiry.count_expired(plan.session, plan.existing, after), "decision")
        return f"{after.in_words()} That text will be erased from {going} now, and from the copies of them in audits."

    if details := differences(before.model_dump(), after.model_dump()):
        shorter = plan.project and after.keeps_less_than(before)
        summary = "Change the retention of text"
        plan.add(("text_retention",), summary, take, details, Role.ADMIN, removes if shorter else None)


def _plan_audit_plans(plan: Plan, wanted: list[NewPlan]) -> None:
    stored = plans.plans_of(plan.session, plan.project) if plan.project else []
    present = {one.channel: entry_of(one, NewPlan) for one in stored}

    def take(new: NewPlan) -> None:
        plans.set_plan(plan.session, plan.actor, plan.existing, new)

    for index, new in enumerate(wanted):
        with plan.checking("audit_plans", index):
            if any(earlier.channel == new.channel for earlier in wanted[:index]):
                raise InputError(f"This is a second audit plan for {new.channel}. A channel has one.")
        if details := differences(present.get(new.channel), entry_of(new, NewPlan)):
            summary = f"{'Change the' if new.channel in present else 'Add an'} audit plan for {new.channel}"
            plan.add(("audit_plans", index), summary, partial(take, new), details)
    for channel in sorted(present.keys() - {new.channel for new in wanted}):
        end = partial(plans.end_plan, plan.session, plan.actor, plan.existing, channel)
        plan.add(("audit_plans",), f"End the audit plan for {channel}, which the file does not list", end)
