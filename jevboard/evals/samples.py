"""What a gate is picked from: each scored row's confidence and outcome, and nothing else."""

from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask, totals
from jevboard.evals.questions import Questions

WRONG = 255  # the miss of a wrong Choice or Noul, which no tolerance forgives


@dataclass(frozen=True)
class Sample:
    """The scored rows of one gate. Each entry stands for `count` identical rows.

    `kind` is a question type, `composite`, or `yes` for a Noul read as "act when P(yes) is high".
    `confidence` is, to the last bit, the number that a reader of thresholds.json compares with the threshold.
    `miss` is 0 when right, the distance in levels for a Score, and WRONG otherwise.
    `first` marks the first row of each state.
    """

    kind: str
    confidence: Floats
    miss: Ints
    first: Mask
    count: Ints

    @property
    def rows(self) -> int:
        return int(self.count.sum())

    @property
    def states(self) -> int:
        return int(self.count[self.first].sum())

    def correct(self, tolerance: int = 0) -> Mask:
        return self.miss <= min(tolerance, WRONG - 1)

    def take(self, which: Ints | Mask) -> "Sample":
        return Sample(self.kind, self.confidence[which], self.miss[which], self.first[which], self.count[which])

    def merged(self) -> "Sample":
        """The same rows with identical ones folded together: a few hundred entries for real answers."""
        values, codes = np.unique(self.confidence, return_inverse=True)
        cells, cell_of = np.unique((codes << 9) | (self.miss.astype(np.int64) << 1) | self.first, return_inverse=True)
        return Sample(
            self.kind,
            values[cells >> 9],
            ((cells >> 1) & 255).astype(np.uint8),
            (cells & 1).astype(np.bool_),
            totals(cell_of, self.count, len(cells)),
        )


@dataclass(frozen=True)
class RunSetup:
    """What answered, and what was asked.

    `model` is the requested name and `versions` are the ones that answered, where known. `as_sent` is false for
    questions read from a jev-eval cache, which loses the order of options. `substituted` are the questions with an
    answer that was scored without a confidence of its own. With `unlabeled`, every row was asked every question.
    """

    model: str
    versions: list[str]
    questions: Questions
    as_sent: bool = True
    substituted: tuple[str, ...] = ()
    unlabeled: bool = False


@dataclass(frozen=True)
class Evidence:
    """All that a recommendation reads from a run.

    `gates` is keyed by question id, with the composite last; `yes` by the id of each Noul.
    `fingerprint` identifies the set of states.
    """

    source: RunSetup
    gates: dict[str, Sample]
    yes: dict[str, Sample]
    fingerprint: str

    def merged(self) -> "Evidence":
        """Enough for any guard but the holdout, which splits on row order."""
        gates = {name: sample.merged() for name, sample in self.gates.items()}
        yes = {name: sample.merged() for name, sample in self.yes.items()}
        return Evidence(self.source, gates, yes, self.fingerprint)
