"""How the labels of a finished run are kept apart from its answers.

A checkpoint is the counts of a run's rows under one version of their labels. It is kept with the rows, under the
number of that version, or under OWN for the labels that the rows were stored with. A rescored run keeps only its
Changes since one checkpoint.
"""

from dataclasses import dataclass, field

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.errors import NotFound
from app.runs.asking.arrays import Files, as_json, from_json, kept, npz
from jevboard.evals.arrays import Ints
from jevboard.evals.counts import PLACE, Cells, Counts, Table, places_of
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.samples import RunSetup

OWN = 0
_PLACES_IN_A_FILE = 2**14  # this is stored


@dataclass(frozen=True)
class Changes:
    """The labels of the rows at `index`, as a line of `gold` for each question, and what they add to the counts."""

    since: int = OWN
    index: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    gold: Ints = field(default_factory=lambda: np.zeros((1, 0), np.int16))
    cells: tuple[Cells, ...] = ()

    def then(self, index: Ints, gold: Ints, *cells: Cells) -> "Changes":
        both = np.union1d(self.index, index)
        merged = np.empty((len(gold), len(both)), np.int16)
        merged[:, np.searchsorted(both, self.index)] = self.gold
        merged[:, np.searchsorted(both, index)] = gold
        return Changes(self.since, both, merged, (Cells.total(*self.cells, *cells),))

    def files(self) -> Files:
        cells = {name: table for one in self.cells for name, table in one._asdict().items()}
        return {"changes": npz({"since": np.array(self.since), "index": self.index, "gold": self.gold} | cells)}


def changes_of(session: Session, run: Run) -> Changes:
    """Load a finished run's changes since its checkpoint. Only a rescored run has any."""
    if run.holder_id is None:
        return Changes()
    if not (arrays := kept(session, run.id, "changes")):
        raise NotFound(f"Run {run.id} has been deleted.")
    since, index, gold = (arrays.pop(name) for name in ("since", "index", "gold"))
    return Changes(int(since), index, gold, (Cells(**arrays),) if arrays else ())


def checkpoint(outcomes: Outcomes, number: int) -> Files:
    places = {name: places_of(outcomes, name) for name in outcomes.gate_names}
    counts, table = Counts.of(outcomes, places), np.stack(list(places.values()))
    about = as_json([counts.rows, counts.fingerprint, counts.unanswered])
    files = {f"counts {number}": npz(counts.cells._asdict() | {"about": about})}
    for part, start in enumerate(range(0, len(outcomes), _PLACES_IN_A_FILE)):
        files[f"places {number} {part}"] = npz({"places": table[:, start : start + _PLACES_IN_A_FILE]})
    return files | ({} if number == OWN else {f"gold {number}": npz({"gold": outcomes.gold})})


def kept_counts(session: Session, run: Run, source: RunSetup) -> Counts | None:
    """Load a finished run's counts, or return None if it has no checkpoint."""
    changes = changes_of(session, run)
    if not (arrays := kept(session, run.rows_id, f"counts {changes.since}")):
        return None
    rows, fingerprint, unanswered = from_json(arrays.pop("about"))
    cells = Cells.total(Cells(**arrays), *changes.cells) if changes.cells else Cells(**arrays)
    return Counts(source, rows, fingerprint, unanswered, cells)


def kept_gold(session: Session, run: Run, stored: Ints) -> Ints:
    """Work out a rescored run's labels, given a copy of the labels that its rows were stored with."""
    changes = changes_of(session, run)
    gold = stored if changes.since == OWN else kept(session, run.rows_id, f"gold {changes.since}")["gold"]
    gold[:, changes.index] = changes.gold
    return gold


def kept_places(session: Session, run: Run, number: int, index: Ints, gates: list[str]) -> dict[str, Table] | None:
    """Load the places of the rows at `index` by gate, or return None if there is no such checkpoint."""
    places = np.zeros((len(gates), len(index)), PLACE)
    parts, within = np.divmod(index, _PLACES_IN_A_FILE)
    for part in np.unique(parts):
        if not (arrays := kept(session, run.rows_id, f"places {number} {part}")):
            return None
        places[:, parts == part] = arrays["places"][:, within[parts == part]]
    return dict(zip(gates, places, strict=True))
