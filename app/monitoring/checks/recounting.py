"""Evidence follows its labels: when a label is corrected, its row is marked again."""

from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.datasets import Correction, Dataset, LabelSource
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.data.datasets.renamed_options import follow_renames
from app.data.datasets.rows import find_version, label_fit
from app.monitoring.checks import service
from app.monitoring.checks.audited import audited_counts
from app.monitoring.checks.falls import run_behind, since_the_fall
from app.monitoring.checks.marking import mark_again
from app.monitoring.evidence.service import EvidenceLine, as_text, batch_of
from app.publishing.revisions.channels import find_revision
from app.runs.asking.columns import all_outcomes_of, with_groups
from app.runs.asking.service import rows_of
from jevboard.evals.contract import grouped_by
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.scoring import Scorer


def recount(session: Session, project: Project) -> None:
    """Bring all of a project's evidence up to its datasets' latest labels."""
    lock(session, project)
    outdated = session.scalars(outdated_evidence().where(EvidenceBatch.project_id == project.id)).all()
    for number, channel in dict.fromkeys((each.revision, each.channel) for each in outdated):
        line = EvidenceLine.read(session, find_revision(session, project, number), channel)
        _recount_line(session, line, [each for each in line.stored if each in outdated])


def outdated_evidence() -> Select[EvidenceBatch]:
    later = Dataset.version > EvidenceBatch.version
    return select(EvidenceBatch).join(Dataset, Dataset.id == EvidenceBatch.dataset_id).where(later)


def _recount_line(session: Session, line: EvidenceLine, outdated: list[EvidenceBatch]) -> None:
    """Mark the corrected rows again, and check again if that raises the alarm or takes it back."""
    had_fallen, authors, changed = since_the_fall(line) is not None, set[str](), None
    document = line.revision.document
    for stored in outdated:
        # Without its run, the answers are gone and the rows stay as they were marked.
        run = run_behind(session, stored)
        corrections = _corrections(session, stored, run) if run else []
        if run and (newer := [each for each in corrections if each.version > stored.version]):
            authors |= {each.author for each in newer}
            rows = _corrected(session, stored, run, corrections)
            if not stored.channel:
                rows = with_groups(session, run, rows, grouped_by(document), keep=False)
            stored.marks = as_text(mark_again(document, rows, batch_of(stored).marks, audited=bool(stored.channel)))
            changed = stored, run, rows
        stored.version = session.get_one(Dataset, stored.dataset_id).version
    if changed:
        line.note_recovery()
        if had_fallen != (since_the_fall(line) is not None):
            _check_again(session, line, *changed, ", ".join(sorted(authors)), had_fallen)


def _corrections(session: Session, stored: EvidenceBatch, run: Run) -> list[Correction]:
    """List the changes to a batch's labels since its run that evidence follows, oldest first.

    A label that is cleared goes on counting as it was, and a renamed one means the same. A file cannot replace an
    audit's labels, since a helpdesk's final values are mostly Jev's own answers.
    """
    since = select(Correction).filter_by(dataset_id=stored.dataset_id).where(Correction.version > rows_of(run).number)
    ignored, positions = {None, LabelSource.FILE} if stored.channel else {None}, set(stored.positions)
    return [
        each
        for each in session.scalars(since.order_by(Correction.id))
        if each.position in positions and each.after is not None and each.source not in ignored
    ]


def _corrected(session: Session, stored: EvidenceBatch, run: Run, corrections: list[Correction]) -> Outcomes:
    """Give a batch's rows with these corrections, each read back into the options that the run asked."""
    rows, asked_of = all_outcomes_of(session, run), rows_of(run)
    rows = rows.take(np.isin(rows.position, stored.positions))
    gold, lines = rows.gold, {qid: line for line, qid in enumerate(rows.columns)}
    for number, own in groupby(corrections, attrgetter("version")):
        version = find_version(session, asked_of.dataset, number)
        fit = label_fit(version, run.questions)
        renames = follow_renames(session, run.questions, asked_of, version).names
        for each in (each for each in own if each.question in lines):
            column, row = rows.columns[each.question], int(np.searchsorted(rows.position, each.position))
            old_names = [old for old, new in renames.get(each.question, {}).items() if new == each.after]
            earlier: list[Any] = old_names or [each.after]
            # Of options that have been merged since, the answer is right if it was any of them.
            said = column.names[column.predicted[row]]
            label = {each.question: said if said in earlier else earlier[0]}
            if not fit.misfits(label):
                gold[lines[each.question], row] = Scorer(column.question).gold_index(fit.apply(label)[each.question])
    return rows.relabeled(gold)


def _check_again(
    session: Session,
    line: EvidenceLine,
    stored: EvidenceBatch,
    run: Run,
    rows: Outcomes,
    authors: str,
    takes_back: bool,
) -> None:
    """Record a check of the last corrected batch. It speaks for the whole line, so it takes the newest date."""
    earlier = session.get_one(Check, stored.check_id)
    if stored.channel:
        coverages = {gate["name"]: (gate["covered"], gate["now"]["n"]) for gate in earlier.gates}
        counts = audited_counts(line, batch_of(stored).marks, coverages)
    else:
        counts = service.fair_counts(session, run, line.revision.document, rows)
    watcher = service.Watcher(earlier.watch, earlier.monitor_id, audited=stored.channel)
    result = service.judged(session, line, run, rows, counts, "running", watcher)
    effect = "which took the failure back" if takes_back else "which raised the alarm"
    result = replace(result, warnings=[f"Labels were corrected by {authors}, {effect}.", *result.warnings])
    of_line = Check.id.in_([each.check_id for each in line.stored])
    rows_at, asked_at = session.execute(select(func.max(Check.rows_at), func.max(Check.asked_at)).where(of_line)).one()
    measured = service.Measured(line, run, watcher, len(rows), rows_at, asked_at, result)
    service.record(session, authors, measured, takes_back=takes_back)
