"""Rows that a candidate needs in a dataset of their own: a sample of decisions, or audits' rows with other options."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy.orm import Session

from app.core.db.engine import insert_many
from app.core.db.tables.datasets import Dataset, DatasetVersion, LabelSource, Row, Upload
from app.core.db.tables.decisions import Decision
from app.core.db.tables.runs import RunPurpose
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.data.datasets.rows import label_fit, read_at
from app.data.datasets.service import add_upload
from app.data.datasets.sources import sources_of
from app.monitoring.audits.rows import add_rows, decision_days, read_audited, run_of_decisions
from app.monitoring.candidates.rows import Drawn, Live, Rows, earliest_decision, missing_caveat, text_kept_from
from app.monitoring.first_gate.fit import require_fit
from app.monitoring.first_gate.population import Wording, population_of
from app.monitoring.first_gate.schemas import NewSample
from app.runs.asking.positions import state_length_bound
from app.runs.queues.service import seed_or_any
from jevboard.errors import InputError
from jevboard.evals.candidates import labels_that_stand
from jevboard.evals.questions import Questions, label_name, same_labels
from jevboard.formats.census import Census
from jevboard.formats.hashes import to_json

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
    project, since = (
        project_of(session, live.revision),
        max(earliest_decision(session, live), text_kept_from(session, live)),
    )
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
    if not (decisions := read_audited(session, dict.fromkeys(draw.ids))):
        raise Conflict("The decisions that were drawn have been pruned just now.")
    first, last = decisions[0].at, decisions[-1].at
    name = f"Sample of {live.channel} for candidates, {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    session.add(dataset := Dataset(project_id=live.revision.project_id, name=name, version=0, acted_only=True))
    dataset.caveats = [[1, draw.caveats, None]] if draw.caveats else []
    version = add_rows(session, actor, dataset, "drawn decisions", decisions, live.questions)
    own = {"name": name, "purpose": RunPurpose.CANDIDATE, "caveats": draw.caveats}
    return Drawn(run_of_decisions(session, actor, live.revision, version, decisions, **own), first, last)


def takes_labels_of(version: DatasetVersion, questions: Questions) -> bool:
    """Say whether labels for these questions mean what the version's do, so that they can be kept together."""
    return same_labels({qid: one for qid, one in version.questions.items() if qid in questions}, questions)


def copy_for_options(session: Session, actor: Actor, live: Live, rows: Rows, questions: Questions) -> DatasetVersion:
    """Copy rows to a new dataset for questions with other options, with those of their blind labels that still stand.

    Labels under the new options must stay out of the audits' dataset, where they would count against the live gate.
    """
    source, project_id = rows.version, live.revision.project_id
    standing = {
        qid: labels_that_stand(source.questions.get(qid), live.questions.get(qid), question)
        for qid, question in questions.items()
    }
    name = f"{source.dataset.name[:160]}, with a candidate's options"
    session.add(dataset := Dataset(project_id=project_id, name=name, version=0, acted_only=True))
    session.add(
        upload := Upload(project_id=project_id, filename=f"dataset {source.dataset_id}", rows=len(rows.positions))
    )
    session.flush()
    fit, census = label_fit(source, source.questions), Census()
    for batch in in_batches(rows.positions, state_length_bound(source)):
        page = list(read_at(session, source, batch).values())
        sources = sources_of(session, source, page)
        blind = ({key: one for key, one in row.labels.items() if sources[row.position][key] in _BLIND} for row in page)
        kept = [
            {qid: gold for qid, gold in fit.apply(labels).items() if label_name(gold) in standing.get(qid, ())}
            for labels in blind
        ]
        copies = [
            {"upload_id": upload.id, "number": number, "line": None, "source": LabelSource.BLIND_QUEUE}
            | {"state_hash": row.state_hash, "chars": row.chars}
            | {"labels": to_json(labels), "meta": row.meta_json, "state": row.state_json}
            for number, (row, labels) in enumerate(zip(page, kept, strict=True), census.rows)
        ]
        insert_many(session, Row, copies)
        census.extend([row.state for row in page], [(labels, 1) for labels in kept], [(row.meta, 1) for row in page])
    days = decision_days(session, source.dataset)
    upload.decided = [[number, days[at]] for number, at in enumerate(rows.positions) if at in days]
    return add_upload(session, actor, dataset, upload, census, [], questions)
