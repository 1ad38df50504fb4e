"""Renaming a Choice's options, which makes a new question set and a dataset version whose labels fit it."""

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import QuestionSet
from app.core.jobs import service as jobs
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find, project_of
from app.core.kit.wording import gist
from app.data.datasets.admission import monitored_revisions
from app.data.datasets.corrections import LabelChanges, NewLabel
from app.data.datasets.meaning import questions_after
from app.data.datasets.renamed_options import renamed
from app.data.datasets.rows import Progress, find_version, label_fit, no_progress, read_all
from app.data.datasets.service import give_questions, lock_dataset
from app.data.imports.schemas import Renamed, Renaming
from app.data.questions.service import create_question_set
from jevboard.errors import InputError
from jevboard.evals.questions import NONE_OF_THESE, is_none_of_these
from jevboard.formats.census import Census
from jevboard.formats.config import Config, parse_config
from jevboard.formats.problems import in_the_api, listed, quoted, suggestion
from jevboard.formats.spelling import Names, text_of


def start_renaming(session: Session, actor: Actor, dataset: Dataset, order: Renaming) -> Job:
    _plan(session, dataset, order)
    title, params = f"Renaming options in {dataset.name}", {"dataset_id": dataset.id, "order": order.model_dump()}
    return jobs.start(session, JobKind.OPTION_RENAME, actor, dataset.project_id, title, params)


def rename_options(session: Session, actor: Actor, dataset: Dataset, order: Renaming, save: Progress) -> Renamed:
    """Rename the options. `save` reports progress and may commit; the new version comes after, uncommitted."""
    source, names, config = _plan(session, dataset, order)
    qid, said = order.question, ", ".join(f"{old} → {new}" for old, new in names.items())

    def follow(save: Progress) -> tuple[LabelChanges, int]:
        latest = find_version(session, dataset)
        fit, changes = label_fit(latest, {qid: source.questions[qid]}), LabelChanges(latest, source.questions)
        changed = 0
        for row in read_all(session, latest, save, "relabeling"):
            labels = row.labels
            if (old := fit.apply(labels).get(qid)) in names:
                reason = f"Option {old} became {names[old]}"
                new = NewLabel(row.position, qid, names[old], actor.name, reason, source=None)
                changed += changes.set(labels, new) is not labels
        return changes, changed

    changes, changed = follow(save)
    lock_dataset(session, dataset)
    if dataset.version != changes.latest.number:
        _plan(session, dataset, order)
        changes, changed = follow(no_progress)
    name = order.name or gist(f"{source.name} · {said}", 200)
    note = gist(f"From wording {source.id}, in {qid}: {said}", 2000)
    made = create_question_set(session, actor, project_of(session, dataset), config, name, note)
    # The dataset may have labels for questions or options that the source set lacks.
    covering = questions_after(changes.latest, source.questions, Census(), preferred=True)
    give_questions(session, actor, dataset, covering | {qid: renamed(covering[qid], names)}, made)
    _rename_what_is_remembered(dataset, qid, names)
    version = changes.store(session, actor, gist(f"Renamed options of {qid}: {said}", 300))
    version.renamed = {qid: names}
    return Renamed(question_set_id=made.id, version=version.number, changed=changed)


def _rename_what_is_remembered(dataset: Dataset, qid: str, names: dict[str, str]) -> None:
    """Rename the options that were added for the dataset's rows, and those that its files' class numbers stand for."""
    if added := dataset.added_options.get(qid):
        dataset.added_options = dataset.added_options | {qid: [*added, *(names[old] for old in added if old in names)]}
    values = (dataset.earlier_mapping or {}).get("values", {})
    if dataset.earlier_mapping and (key := Names(values).find(qid)):
        olds = Names(names)
        table = {cell: names.get(olds.find(text_of(label)) or "", label) for cell, label in values[key].items()}
        dataset.earlier_mapping = dataset.earlier_mapping | {"values": values | {key: table}}


def _plan(session: Session, dataset: Dataset, order: Renaming) -> tuple[QuestionSet, dict[str, str], Config]:
    """Check the order, and give the set to start from, the names that change, and the new questions."""
    source, qid = find(session, QuestionSet, order.question_set_id, dataset.project_id), order.question
    question = source.questions.get(qid, {})
    if question.get("type") != "choice":
        raise InputError(f"The wording has no question {quoted(qid)} with options.{suggestion(qid, source.questions)}")
    for old, new in order.options.items():
        if old not in question["criteria"]:
            raise InputError(f"{quoted(qid)} has no option {quoted(old)}.{suggestion(old, question['criteria'])}")
        if new != old and is_none_of_these(new):
            raise InputError(f'"{NONE_OF_THESE}" is the label of a row that no option fits. Choose another name.')
    if not (names := {old: new for old, new in order.options.items() if old != new}):
        raise InputError("Give at least one option a new name.")
    config = parse_config({"model": source.model, "questions": source.questions | {qid: renamed(question, names)}})
    if order.version not in (None, dataset.version):
        latest = find_version(session, dataset)
        raise Conflict(f"The dataset has changed since, and is at version {latest.number}.", [latest.change])
    reasons = [
        f"{listed(lost)} would no longer be a label, but is an option in {monitored}."
        for monitored in monitored_revisions(session, dataset)
        if (lost := [old for old in names if old in (monitored.questions.get(qid, {}).get("criteria") or ())])
    ]
    if reasons and not order.force:
        detail = "A monitor's checks would fail until gates for the new options are published. Confirm to go ahead."
        raise Conflict(detail + in_the_api({"force": True}), reasons, forceable=True)
    return source, names, config
