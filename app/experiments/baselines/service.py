"""Writing and finding baselines."""

from collections.abc import Collection, Iterable

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, aliased

from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.base import now
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunKind
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import NotFound
from app.core.kit.lookup import find, project_of
from app.data.questions.service import chosen_question_set, recent_question_sets
from app.experiments.baselines.schemas import NewBaseline
from jevboard.errors import InputError, Problem
from jevboard.evals.baselines import Rules
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.fitting import BaselineFit, dead_rules
from jevboard.formats.spelling import Names

# When the runs before a run first had answers from its model, to its wording, on its dataset.
_EARLIER, _ITS_VERSION = aliased(Run), aliased(DatasetVersion)
FIRST_ANSWERED = KeyedQuery(
    select(func.min(_EARLIER.started_at))
    .select_from(Run)
    .join(Run.dataset_version)
    .join(_EARLIER, _EARLIER.project_id == Run.project_id)
    .join(_ITS_VERSION, _ITS_VERSION.id == _EARLIER.dataset_version_id)
    .where(_EARLIER.id < Run.id, _EARLIER.rows_done > 0, _ITS_VERSION.dataset_id == DatasetVersion.dataset_id)
    .where(_EARLIER.model == Run.model, _EARLIER.question_set_id.is_not_distinct_from(Run.question_set_id))
    .group_by(Run.id),
    Run.id,
)


def create_baseline(
    session: Session, actor: Actor, project: Project, new: NewBaseline, noticed: Iterable[str] = ()
) -> Baseline:
    """Check and store a baseline of rules. `noticed` are warnings from reading them."""
    warnings = list(noticed) + check_rules(new, questions_for(session, project, new))
    baseline = Baseline(project_id=project.id, name=new.name, rules=new.written(), warnings=warnings, author=actor.name)
    session.add(baseline)
    session.flush()
    log_activity(session, actor, "baseline.created", f"Baseline {baseline.id}, {baseline.name}", project)
    return baseline


def retire(session: Session, actor: Actor, baseline: Baseline, retired: bool) -> None:
    if retired != (baseline.retired_at is not None):
        baseline.retired_at = now() if retired else None
        action = "baseline.retired" if retired else "baseline.restored"
        log_activity(session, actor, action, f"Baseline {baseline.id}, {baseline.name}", project_of(session, baseline))


def just_saved(session: Session, project: Project, new: NewBaseline) -> Baseline | None:
    """Find the newest baseline, if saving this would only make it again, as after the browser's Back."""
    newest = session.scalar(listed_baselines(project.id).limit(1))
    same = newest and (newest.name, newest.rules, newest.retired_at) == (new.name, new.written(), None)
    return newest if same else None


def check_rules(new: NewBaseline, questions: Questions) -> list[str]:
    """Give warnings about the rules. Raise InputError where they do not fit a question set that they name."""
    if not questions:
        return dead_rules(new)
    fitting = BaselineFit.of_rules(new, questions)
    slips = fitting.stray_warnings() + dead_rules(new)
    if new.question_set_id is not None and (problems := slips + fitting.misfits()):
        raise InputError("The rules do not fit the questions.", [Problem(None, problem) for problem in problems])
    return slips + fitting.warnings(list(questions))


def questions_for(session: Session, project: Project, new: NewBaseline) -> Questions:
    """Find the questions that the rules name, or else those that they seem to be for."""
    named = chosen_question_set(session, project, new.question_set_id)
    return named.questions if named else likeliest_questions(session, project, new.questions)


def likeliest_questions(session: Session, project: Project, ids: Collection[str]) -> Questions:
    """Give the questions of the newest of the sets that have most of `ids`. They are empty if there is no set."""
    recent = (each.questions for each in recent_question_sets(session, project))
    return max(recent, key=lambda questions: shared_ids(ids, questions), default={})


def shared_ids(typed: Iterable[str], ids: Iterable[str]) -> int:
    names = Names(ids)
    return sum(names.find(qid) is not None for qid in typed)


def listed_baselines(project_id: int) -> Select[Baseline]:
    """Select the baselines that are stored whole, newest first."""
    return select(Baseline).where(Baseline.project_id == project_id, ~Baseline.storing).order_by(Baseline.id.desc())


def find_baseline(session: Session, baseline_id: int, within: Project | Actor | int) -> Baseline:
    return stored(find(session, Baseline, baseline_id, within))


def stored(baseline: Baseline) -> Baseline:
    if baseline.storing:
        raise NotFound(f"There is no baseline {baseline.id}.")
    return baseline


def rules_of(baseline: Baseline) -> Rules:
    return Rules.model_validate({"questions": baseline.rules})


def fitting_of(baseline: Baseline, questions: Questions) -> BaselineFit:
    if baseline.census is None:
        return BaselineFit.of_rules(rules_of(baseline), questions)
    return BaselineFit(Census.from_json(baseline.census), questions, baseline.first_level)


def written_after(session: Session, baseline: Baseline | None, run: Run) -> bool:
    """Tell whether its author could have seen the run's results, in this run or in one whose answers it has."""
    if baseline is None:
        return False
    taking_over = RunKind.RETRY, RunKind.SAMPLE
    while (earlier := run.origin_id or (run.source_id if run.kind in taking_over else None)) is not None:
        if (source := session.get(Run, earlier)) is None:
            break
        run = source
    seen = [run.started_at or run.finished_at]
    if run.dataset_version and not run.fresh:
        seen.append(FIRST_ANSWERED.first(session, run.id))
    return any(moment and moment < baseline.created_at for moment in seen)
