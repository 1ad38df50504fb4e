"""Rows that a candidate needs in a dataset of their own: a sample of decisions, or audits' rows with other options."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion, LabelSource
from app.core.db.tables.decisions import Decision
from app.core.db.tables.runs import RunPurpose
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.data.datasets.rows import label_fit, read_at
from app.data.datasets.sources import sources_of
from app.monitoring.audits.rows import (
    NewRow,
    add_rows,
    days_of,
    decision_days,
    read_drawn,
    run_of_decisions,
    store_as_dataset,
)
from app.monitoring.candidates.rows import Drawn, Live, Rows, earliest_decision, missing_caveat, text_kept_from
from app.monitoring.first_gate.fit import require_fit
from app.monitoring.first_gate.population import Wording, population_of
from app.monitoring.first_gate.schemas import NewSample
from app.runs.asking.positions import state_length_bound
from app.runs.queues.service import seed_or_any
from jevboard.errors import InputError
from jevboard.evals.candidates import labels_that_stand
from jevboard.evals.questions import Questions, label_name, same_labels

NO_TEXT = "A candidate must be asked production's rows again, and {why}. Run it on a labeled dataset instead."
_BLIND = LabelSource.BLIND_QUEUE, LabelSource.OUTCOME


class Draw(NamedTuple):
    """The ids of drawn decisions. About `missing` more would have been drawn, had they had a text."""

    ids: list[int]
    missing: int

    @property
    def caveats(self) -> list[str]:
        return missing_caveat(self.missing, len(self.ids) + self.missing)


def draw_decisions(session: Session, live: Live, size: int) -> Draw:
    """Draw some of the channel's recent decisions that asked the live wording, as for a first gate. This only reads."""
    project = project_of(session, live.revision)
    since = max(earliest_decision(session, live), text_kept_from(session, live))
    wanted = {"size": size, "channel": live.channel, "from": since.date()}
    wanted["question_set_id"] = live.run.question_set_id if live.run else None
    try:
        population = population_of(session, project, NewSample.model_validate(wanted), live.questions, live.connection)
    except InputError as error:
        raise Conflict(
            f"With no audit to go by, a candidate needs a sample of recent decisions. {error.detail}"
        ) from None
    recent = replace(population, matches=population.matches & (Decision.at >= since))
    if not (ids := recent.draw(session, size, seed_or_any(None))):
        raise Conflict(NO_TEXT.format(why="the recent decisions have no text"))
    if population.wording is Wording.UNKNOWN:
        require_fit(session, ids, live.questions)
    return Draw(ids, round(len(ids) * population.missing / population.size))


def store_decisions(session: Session, actor: Actor, live: Live, draw: Draw) -> Drawn:
    """Keep drawn decisions as a new dataset with no labels, and their logged answers as a run."""
    decisions = read_drawn(session, project_of(session, live.revision), draw.ids)
    name = f"Sample of {live.channel} for candidates, {days_of(decisions)}"
    dataset = Dataset(project_id=live.revision.project_id, name=name, acted_only=True)
    version = store_as_dataset(session, actor, dataset, "drawn decisions", decisions, live.questions, draw.caveats)
    own = {"name": name, "purpose": RunPurpose.CANDIDATE, "caveats": draw.caveats}
    run = run_of_decisions(session, actor, live.revision, version, decisions, **own)
    return Drawn(run, decisions[0].at, decisions[-1].at)


def takes_labels_of(version: DatasetVersion, questions: Questions) -> bool:
    """Say whether labels for these questions mean what the version's do, so that they can be kept together."""
    return same_labels({qid: one for qid, one in version.questions.items() if qid in questions}, questions)


def copy_for_options(session: Session, actor: Actor, live: Live, rows: Rows, questions: Questions) -> DatasetVersion:
    """Copy rows to a new dataset for questions with other options, with those of their blind labels that still stand.

    Labels under the new options must stay out of the audits' dataset, where they would count against the live gate.
    """
    source = rows.version
    standing = {
        qid: labels_that_stand(source.questions.get(qid), live.questions.get(qid), question)
        for qid, question in questions.items()
    }
    fit, days = label_fit(source, source.questions), decision_days(session, source.dataset)

    def copies(positions: list[int]) -> Iterator[NewRow]:
        page = list(read_at(session, source, positions).values())
        sources = sources_of(session, source, page)
        for row in page:
            blind = fit.apply({key: one for key, one in row.labels.items() if sources[row.position][key] in _BLIND})
            kept = {qid: gold for qid, gold in blind.items() if label_name(gold) in standing.get(qid, ())}
            day = days.get(row.position)
            yield NewRow(row.state, row.state_hash, row.chars, row.meta, kept, LabelSource.BLIND_QUEUE, day)

    name = f"{source.dataset.name[:160]}, with a candidate's options"
    session.add(dataset := Dataset(project_id=live.revision.project_id, name=name, version=0, acted_only=True))
    batches = (list(copies(batch)) for batch in in_batches(rows.positions, state_length_bound(source)))
    return add_rows(session, actor, dataset, f"dataset {source.dataset_id}", batches, questions)
