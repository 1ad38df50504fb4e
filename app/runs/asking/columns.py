"""A run's scored answers as columns. A finished run keeps them; for any other they are put together from its rows."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.runs import Run, RunRow, RunStatus
from app.data.datasets.rows import in_pages, label_fit, read_at
from app.data.datasets.sealed import outcomes_without, seal_hiding, seal_of
from app.runs.asking.arrays import Arrays, Files, as_json, from_json, keep_files, kept, npz
from app.runs.asking.checkpoints import OWN, checkpoint, kept_counts, kept_gold
from app.runs.asking.positions import as_array, index_of, pages_of, rows_at, rows_within
from app.runs.asking.scores import record_type
from jevboard.evals.arrays import Ints
from jevboard.evals.counts import Counts
from jevboard.evals.groups import NO_GROUP, Grouping, field_of
from jevboard.evals.outcomes import NONE, Column, Outcomes
from jevboard.evals.samples import Evidence, RunSetup
from jevboard.evals.scoring import Scorer
from jevboard.evals.slices import NO_VALUE, Slicing, by_length, by_values, meta_field
from jevboard.evals.usage import Usage, summarize_usage
from jevboard.formats.hashes import pairing_hash

Records = tuple[NDArray[np.int32], NDArray[np.void]]  # rows' positions, and their packed scores
_COLUMN_FIELDS = ("gold", "predicted", "value", "probability")
_AT_ONCE = 20_000
_USAGE = TypeAdapter(Usage)


def source_of(run: Run) -> RunSetup:
    asked = run.model, list(run.answered_by), run.questions, run.as_sent, tuple(run.substituted), run.unlabeled
    acted_only = bool(run.dataset_version and run.dataset_version.dataset.acted_only)
    reach = None if run.reach is None else np.array(run.reach.positions, np.int32)
    return RunSetup(*asked, acted_only=acted_only or reach is not None, reach=reach, pinned=run.pinned_model)


def outcomes_of(session: Session, run: Run) -> Outcomes:
    """Read a run's scored rows, less those that a later seal hides. For an unfinished run, the rows so far."""
    return outcomes_without(seal_hiding(session, run), all_outcomes_of(session, run))


def open_outcomes(session: Session, run: Run) -> Outcomes:
    """Read the rows that wordings may be tried on.

    Sealed rows are left out even once they are opened, so that all wordings are compared on the same rows.
    """
    return outcomes_without(seal_of(session, run.dataset_id), outcomes_of(session, run))


def all_outcomes_of(session: Session, run: Run) -> Outcomes:
    """Read a run's scored rows, sealed or not. Use it only to keep stored records whole, never to show or judge."""
    if run.status != RunStatus.DONE:
        return _outcomes(run, _columns(*_records(session, run, run.id)))
    arrays = kept(session, run.rows_id, "outcomes") or _columns(*_records(session, run, run.rows_id))
    if len(arrays["position"]) > run.rows:
        own = np.isin(arrays["position"], as_array(run))
        arrays = {name: array[..., own] for name, array in arrays.items()}
    if _has_unasked(session, run):
        arrays["unasked"] = arrays["gold"] == NONE
    return _outcomes(run, _relabeled(run, arrays, kept_gold(session, run, arrays["gold"])) if run.holder_id else arrays)


def outcomes_at(session: Session, run: Run, positions: list[int]) -> Outcomes:
    """Read a run's stored rows at some ascending positions, at a cost that does not grow with the run."""
    removed = set(run.dataset_version.holes if run.dataset_version else ())
    there = [position for position in positions if position not in removed]
    arrays = _columns(*_read(session, run, (rows_at(run, page) for page in in_pages(there))))
    return _outcomes(run, arrays | {"gold": gold_at(session, run, arrays["position"].tolist())})


def gold_at(session: Session, run: Run, positions: list[int], version: DatasetVersion | None = None) -> Ints:
    """Read the labels of a version, by default the run's, at some ascending positions: a line for each question."""
    version = version or run.dataset_version
    assert version
    fit = label_fit(version, run.questions)
    gold = np.full((len(run.questions), len(positions)), NONE, np.int16)
    lines = {qid: (line, Scorer(question)) for line, (qid, question) in zip(gold, run.questions.items(), strict=True)}
    rows = (row for page in in_pages(positions) for row in read_at(session, version, page).values())
    for index, row in enumerate(rows):
        for qid, label in fit.apply(row.labels).items():
            line, scorer = lines[qid]
            line[index] = scorer.gold_index(label)
    return gold


def counts_of(session: Session, run: Run) -> Counts:
    """Return the counts that a report reads. A finished run keeps them, so their cost does not grow with it."""
    return _kept_counts(session, run) or Counts.of(outcomes_of(session, run))


def evidence_of(session: Session, run: Run, *, merged: bool = True) -> Evidence:
    """Return what gates are chosen on. Merged, it is a few hundred entries; the holdout guard needs it unmerged."""
    if merged and (counts := _kept_counts(session, run)):
        return counts.evidence()
    evidence = outcomes_of(session, run).evidence()
    return evidence.merged() if merged else evidence


def usage_of(session: Session, run: Run) -> Usage:
    """Sum up the tokens and time of all the run's answers, whichever run paid for them."""
    if run.usage is not None:
        return _USAGE.validate_python(run.usage)
    positions, records = _records(session, run, run.id)
    return _usage(run, _outcomes(run, _columns(positions, records)), records)


def scored_against(session: Session, run: Run, gold: Ints) -> tuple[Outcomes, Usage]:
    """Score all the rows that a rescored run shares against these labels."""
    positions, records = _records(session, run, run.rows_id)
    calls, asked = records["cells"]["call"], (gold.T != NONE) | run.unlabeled
    records["rejected"] = (asked & (calls == NONE)).any(axis=1)
    calls[~asked] = NONE
    outcomes = _outcomes(run, _relabeled(run, _columns(positions, records), gold))
    return outcomes, _usage(run, outcomes, records)


def slicing_of(session: Session, run: Run, outcomes: Outcomes, spec: str) -> Slicing:
    """Find the slice of each row. Call this before any write, since it saves its work in a transaction of its own."""
    if (field := meta_field(spec)) is None:
        return by_length(outcomes)
    if field not in run.meta_fields:
        return Slicing([NO_VALUE], np.zeros(len(outcomes), np.int32))
    return Slicing(*_by_meta(session, run, outcomes, field, "slices", by_values))


def with_groups(session: Session, run: Run, outcomes: Outcomes, by: str | None, *, keep: bool = True) -> Outcomes:
    """Add what `Outcomes.grouping` needs for this `by`. After any write, do not `keep` the work."""
    if (field := field_of(by)) is None:
        return outcomes
    grouping = Grouping([], np.full(len(outcomes), NO_GROUP))
    if field in run.meta_fields:
        grouping = Grouping(*_by_meta(session, run, outcomes, field, "slices as groups", Grouping.of, keep=keep))
    return replace(outcomes, meta=outcomes.meta | {field: grouping})


def _by_meta(
    session: Session,
    run: Run,
    outcomes: Outcomes,
    field: str,
    kind: str,
    split: Callable[[Iterator[Any]], Slicing | Grouping],
    *,
    keep: bool = True,
) -> tuple[list[str], Ints]:
    name = run.array_name(f"{kind} {pairing_hash(field)}")
    if not (arrays := kept(session, run.rows_id, name)):
        found = split(json.loads(meta).get(field) for meta in _metas(session, run))
        arrays = {"names": as_json(found.names), "codes": found.codes}
        if keep:
            with suppress(IntegrityError), transaction() as own:
                keep_files(own, run.rows_id, {name: npz(arrays)})
    return from_json(arrays["names"]), arrays["codes"][index_of(run, outcomes.position)]


def summarize(session: Session, run: Run) -> tuple[Files, Usage]:
    """Work out what a finished run keeps: its columns and counts as files, and its usage."""
    positions, records = _records(session, run, run.id)
    arrays = _columns(positions, records)
    outcomes = _outcomes(run, arrays)
    usage = _usage(run, outcomes, records)
    del records
    return {"outcomes": npz(arrays)} | checkpoint(outcomes, OWN), usage


def _kept_counts(session: Session, run: Run) -> Counts | None:
    """Return the kept counts, unless their coverage would be a share of the wrong rows."""
    source = source_of(run)
    usable = run.status == RunStatus.DONE and not source.acted_only and not seal_hiding(session, run)
    return kept_counts(session, run, source) if usable and not _has_unasked(session, run) else None


def _has_unasked(session: Session, run: Run) -> bool:
    """Say whether rescoring has given labels to rows that were not asked, for lack of one, when the run was made."""
    if run.unlabeled or not run.holder_id or not run.rows_unanswered:
        return False
    return run.rows_unanswered > session.get_one(Run, run.holder_id).rows_unanswered


def _records(session: Session, run: Run, rows_id: int) -> Records:
    positions, records = _read(session, run, (rows_within(rows_id, page) for page in pages_of(run, _AT_ONCE)))
    if len(positions) <= run.rows:
        return positions, records
    own = np.isin(positions, as_array(run))  # the rows that it shares include some that have been removed since
    return positions[own], records[own]


def _read(session: Session, run: Run, pages: Iterator[ColumnElement[bool]]) -> Records:
    positions: list[int] = []
    packed = bytearray()
    query = select(RunRow.position, RunRow.scores).order_by(RunRow.position)
    for wanted in pages:
        page = session.connection().execute(query.where(wanted)).all()
        positions += [row[0] for row in page]
        packed += b"".join([row[1] for row in page])
    return np.array(positions, np.int32), np.frombuffer(packed, record_type(run.questions))


def _columns(positions: NDArray[np.int32], records: NDArray[np.void]) -> Arrays:
    """Turn packed rows into arrays. The array of a cell's field has one line for each question."""
    cells = {field: np.ascontiguousarray(records["cells"][field].T) for field in _COLUMN_FIELDS}
    return {"position": positions, "state": records["state"].copy(), "chars": records["chars"].copy()} | cells


def _relabeled(run: Run, arrays: Arrays, gold: Ints) -> Arrays:
    """Put in new labels. Unless the run asks unlabeled rows too, drop the answers of rows that have no label."""
    if not run.unlabeled:
        for field, nothing in (("predicted", NONE), ("value", np.nan), ("probability", np.nan)):
            arrays[field][gold == NONE] = nothing
    return arrays | {"gold": gold}


def _outcomes(run: Run, arrays: Arrays) -> Outcomes:
    columns = {
        qid: Column(question, *(arrays[field][index] for field in (*_COLUMN_FIELDS, "unasked") if field in arrays))
        for index, (qid, question) in enumerate(run.questions.items())
    }
    return Outcomes(source_of(run), arrays["position"], arrays["state"], arrays["chars"], columns)


def _usage(run: Run, outcomes: Outcomes, records: NDArray[np.void]) -> Usage:
    """Sum up one call for each row: the largest, since every call for a row was charged for its whole state."""
    cells = records["cells"]
    largest = np.where(cells["call"] == NONE, NONE - 1, cells["tokens"]).argmax(axis=1)
    calls = cells[np.arange(len(cells)), largest]
    calls = calls[np.unique(calls["call"], return_index=True)[1]]
    calls = calls[calls["call"] != NONE]
    tokens, seconds = calls["tokens"], calls["seconds"].astype(np.float64)
    return summarize_usage(outcomes, tokens, seconds, int(records["rejected"].sum()), run.price)


def _metas(session: Session, run: Run) -> Iterator[str]:
    for page in pages_of(run):
        if run.dataset_version:
            yield from (row.meta_json for row in read_at(session, run.dataset_version, page).values())
        else:
            query = select(RunRow.imported).where(rows_within(run.id, page)).order_by(RunRow.position)
            for imported in session.scalars(query):
                yield json.dumps(json.loads(imported or "")["meta"])
