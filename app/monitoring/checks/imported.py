"""The rows that an imported file may have been picked on. It does not list them, and they must not prove it."""

import numpy as np

from app.core.db.tables.thresholds import Revision
from app.core.kit.wording import count
from jevboard.evals.arrays import Ints, Mask
from jevboard.evals.contract import gates_in
from jevboard.evals.drift import Check
from jevboard.evals.evidence import labeled_for
from jevboard.evals.outcomes import Outcomes


def may_have_picked(revision: Revision, rows: Outcomes, added_at: Ints) -> Mask:
    """Mark the rows that fit what an imported file says of its own: their number, and their fingerprint if it has one.

    Each upload is tried alone and with those before it, so that added rows do not make a dataset's old ones new.
    """
    suspect, gates = np.zeros(len(rows), np.bool_), gates_in(revision.document)
    if revision.run_id or not gates:
        return suspect
    gate, fingerprint = max(gates, key=lambda gate: gate.n), revision.document.get("provenance", {}).get("states")
    uploads, upload_of = np.unique(added_at, return_inverse=True)
    labeled = labeled_for(rows, gate)
    answered = np.logical_and.reduce([rows.columns[qid].answered for qid in gate.questions if qid in rows.columns])
    most, least = (np.bincount(upload_of[each], minlength=len(uploads)) for each in (labeled, labeled & answered))
    fitting = [upload_of == at for at in np.flatnonzero((least <= gate.n) & (gate.n <= most))]
    fitting += [upload_of <= at for at in np.flatnonzero((least.cumsum() <= gate.n) & (gate.n <= most.cumsum()))]
    for which in fitting:
        if fingerprint in (None, rows.take(which).fingerprint):
            suspect |= which
    return suspect


def describe_suspects(check: Check, suspect: Mask) -> list[str]:
    """Say why some rows are no evidence, unless the check says so already."""
    if check.same_rows or not suspect.any():
        return []
    rows = count(int(suspect.sum()), "row")
    return [
        f"The imported file may have been picked on {rows} of this run, since it was measured on just as many. "
        "Only other rows can prove its promise."
    ]
