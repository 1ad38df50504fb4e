"""A run's scored answers as columns. A finished run keeps them; for any other they are put together from its rows."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.datasets.rows import PAGE_ROWS, read_range
from app.db.engine import insert_many, transaction
from app.db.tables.runs import Run, RunArrays, RunRow
from app.runs.scores import record_type
from jevboard.evals.outcomes import NONE, Column, Outcomes
from jevboard.evals.samples import Evidence, RunSetup, Sample
from jevboard.evals.slices import UNKNOWN, Slicing, by_length, by_values, meta_field
from jevboard.evals.usage import Usage, summarize_usage
from jevboard.formats.hashes import pairing_hash

Arrays = dict[str, NDArray[Any]]
_COLUMN_FIELDS = ("gold", "predicted", "value", "probability")
_SAMPLE_FIELDS = ("confidence", "miss", "first", "count")
_AT_ONCE = 20_000
_USAGE = TypeAdapter(Usage)


@dataclass(frozen=True)
class Summary:
    """What a finished run keeps: .npz files by name, and its usage as JSON."""

    files: dict[str, bytes]
    usage: dict[str, Any]


def source_of(run: Run) -> RunSetup:
    return RunSetup(run.model, list(run.answered_by), run.questions, run.as_sent)


def outcomes_of(session: Session, run: Run) -> Outcomes:
    """For an unfinished run, the rows so far."""
    return _outcomes(run, _kept(session, run, "outcomes") or _columns(*_records(session, run)))


def evidence_of(session: Session, run: Run, *, merged: bool = True) -> Evidence:
    """Merged evidence is a few hundred entries however long the run. The holdout guard needs it unmerged."""
    if merged and (kept := _kept(session, run, "evidence")):
        listed = _from_json(kept["listing"])
        samples: dict[str, dict[str, Sample]] = {"gates": {}, "yes": {}}
        for index, (group, name, kind) in enumerate(listed["samples"]):
            samples[group][name] = Sample(kind, *(kept[f"{field}{index}"] for field in _SAMPLE_FIELDS))
        return Evidence(source_of(run), samples["gates"], samples["yes"], listed["fingerprint"])
    evidence = outcomes_of(session, run).evidence()
    return evidence.merged() if merged else evidence


def usage_of(session: Session, run: Run) -> Usage:
    """Of all the run's answers, whoever paid for them."""
    if run.usage is not None:
        return _USAGE.validate_python(run.usage)
    positions, records = _records(session, run)
    return _usage(run, _outcomes(run, _columns(positions, records)), records)


def slicing_of(session: Session, run: Run, outcomes: Outcomes, spec: str) -> Slicing:
    """The slice of each row of `outcomes`. Call it before any write: it keeps its work in a transaction of its own."""
    if (field := meta_field(spec)) is None:
        return by_length(outcomes)
    if field not in run.meta_fields:
        return Slicing([UNKNOWN], np.zeros(len(outcomes), np.int32))
    name = f"slices {pairing_hash(field)}"
    if not (kept := _kept(session, run, name)):
        slicing = by_values(json.loads(meta).get(field) for meta in _metas(session, run))
        kept = {"names": _as_json(slicing.names), "codes": slicing.codes}
        with suppress(IntegrityError), transaction() as own:
            own.add(RunArrays(run_id=run.id, name=name, data=_npz(kept)))
    return Slicing(_from_json(kept["names"]), kept["codes"][outcomes.position - run.first_row])


def summarize(session: Session, run: Run) -> Summary:
    positions, records = _records(session, run)
    arrays = _columns(positions, records)
    outcomes = _outcomes(run, arrays)
    usage = _usage(run, outcomes, records)
    del records
    evidence = outcomes.evidence().merged()
    samples = [(group, name, s) for group in ("gates", "yes") for name, s in getattr(evidence, group).items()]
    listing = {"fingerprint": evidence.fingerprint, "samples": [(group, name, s.kind) for group, name, s in samples]}
    merged = {f"{field}{i}": getattr(entry[2], field) for i, entry in enumerate(samples) for field in _SAMPLE_FIELDS}
    return Summary({"outcomes": _npz(arrays), "evidence": _npz(merged | {"listing": _as_json(listing)})}, asdict(usage))


def keep(session: Session, run: Run, summary: Summary) -> None:
    for name, data in summary.files.items():
        insert_many(session, RunArrays, [{"run_id": run.id, "name": name, "data": data}])


def _records(session: Session, run: Run) -> tuple[NDArray[np.int32], NDArray[np.void]]:
    positions: list[int] = []
    packed = bytearray()
    query = select(RunRow.position, RunRow.scores).where(RunRow.run_id == run.id).order_by(RunRow.position)
    for start in range(run.first_row, run.first_row + run.rows, _AT_ONCE):
        page = session.connection().execute(query.where(RunRow.position.between(start, start + _AT_ONCE - 1))).all()
        positions += [row[0] for row in page]
        packed += b"".join([row[1] for row in page])
    return np.array(positions, np.int32), np.frombuffer(packed, record_type(run.questions))


def _columns(positions: NDArray[np.int32], records: NDArray[np.void]) -> Arrays:
    """A cell's fields have one line for each question."""
    cells = {field: np.ascontiguousarray(records["cells"][field].T) for field in _COLUMN_FIELDS}
    return {"position": positions, "state": records["state"].copy(), "chars": records["chars"].copy()} | cells


def _outcomes(run: Run, arrays: Arrays) -> Outcomes:
    columns = {
        qid: Column(question, *(arrays[field][index] for field in _COLUMN_FIELDS))
        for index, (qid, question) in enumerate(run.questions.items())
    }
    return Outcomes(source_of(run), arrays["position"], arrays["state"], arrays["chars"], columns)


def _usage(run: Run, outcomes: Outcomes, records: NDArray[np.void]) -> Usage:
    cells = records["cells"]
    calls = cells["call"]
    # A row's answers mostly share one call; dropping those repeats first leaves less to sort.
    wanted = calls != NONE
    wanted[:, 1:] &= calls[:, 1:] != calls[:, :-1]
    first = np.unique(calls[wanted], return_index=True)[1]
    tokens, seconds = cells["tokens"][wanted][first], cells["seconds"][wanted][first].astype(np.float64)
    return summarize_usage(outcomes, tokens, seconds, int(records["rejected"].sum()), run.price)


def _metas(session: Session, run: Run) -> Iterator[str]:
    stop = run.first_row + run.rows
    for start in range(run.first_row, stop, PAGE_ROWS):
        if run.dataset_version:
            yield from (
                r.meta_json for r in read_range(session, run.dataset_version, start, min(start + PAGE_ROWS, stop))
            )
        else:
            page = RunRow.run_id == run.id, RunRow.position.between(start, start + PAGE_ROWS - 1)
            for imported in session.scalars(select(RunRow.imported).where(*page).order_by(RunRow.position)):
                yield json.dumps(json.loads(imported or "")["meta"])


def _kept(session: Session, run: Run, name: str) -> Arrays:
    data = session.scalar(select(RunArrays.data).where(RunArrays.run_id == run.id, RunArrays.name == name))
    return {} if data is None else dict(np.load(io.BytesIO(data)))


def _npz(arrays: Arrays) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
