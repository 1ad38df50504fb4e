"""What a gate is picked from: each scored row's confidence and outcome, and nothing else."""

from dataclasses import dataclass, field, replace

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask, totals
from jevboard.evals.questions import Questions

WRONG = 255  # the miss of a wrong Choice or Noul, which no tolerance forgives
NEVER = -1.0  # the confidence of a row whose answer always escalates, which no threshold reaches


@dataclass(frozen=True)
class Sample:
    """The scored rows of one gate. Each entry stands for `count` identical rows.

    `kind` is a question type, `composite`, or `yes` for a Noul read as "act when P(yes) is high".
    `confidence` is, to the last bit, the number that a reader of thresholds.json compares with the threshold.
    `miss` is 0 when right, the distance in levels for a Score, and WRONG otherwise.
    `first` marks the first row of each state.

    `unscored` counts the further rows that coverage is a share of: those that went unanswered, and those that an audit
    drew and left unlabeled. `limit` is the highest confidence among the unlabeled ones, which no gate may reach.
    """

    kind: str
    confidence: Floats
    miss: Ints
    first: Mask
    count: Ints
    unscored: int = 0
    limit: float = NEVER

    @property
    def rows(self) -> int:
        return int(self.count.sum())

    @property
    def states(self) -> int:
        return int(self.count[self.first].sum())

    @property
    def all_rows(self) -> int:
        return self.rows + self.unscored

    @property
    def all_states(self) -> int:
        """Estimate the states among `all_rows`, taking unscored rows to repeat as often as scored rows do."""
        return round(self.states * self.all_rows / self.rows) if self.rows else self.unscored

    def correct(self, tolerance: int = 0) -> Mask:
        return self.miss <= min(tolerance, WRONG - 1)

    def take(self, which: Ints | Mask) -> "Sample":
        """Return some of the entries, without the unscored rows."""
        parts = self.confidence[which], self.miss[which], self.first[which], self.count[which]
        return Sample(self.kind, *parts, limit=self.limit)

    def merged(self) -> "Sample":
        """Fold identical rows together. Real answers then take a few hundred entries."""
        values, codes = np.unique(self.confidence, return_inverse=True)
        cells, cell_of = np.unique((codes << 9) | (self.miss.astype(np.int64) << 1) | self.first, return_inverse=True)
        return replace(
            self,
            confidence=values[cells >> 9],
            miss=((cells >> 1) & 255).astype(np.uint8),
            first=(cells & 1).astype(np.bool_),
            count=totals(cell_of, self.count, len(cells)),
        )


@dataclass(frozen=True)
class RunSetup:
    """What answered, and what was asked.

    `model` is the requested name and `versions` are the ones that answered, where known. `as_sent` is false for
    questions read from a jev-eval cache, which loses the order of options. `substituted` are the questions whose
    answers have no confidence, and go by their top probability. With `unlabeled`, every row was asked every question.
    `pinned` is the answering version's own name, where the connection was found to take it as the model.
    With `acted_only`, the rows are a sample of the traffic of which only those that a gate acted on were labeled.
    A candidate's `reach` then has the positions of the only rows that a gate may cover, labeled or not.
    """

    model: str
    versions: list[str]
    questions: Questions
    as_sent: bool = True
    substituted: tuple[str, ...] = ()
    unlabeled: bool = False
    acted_only: bool = False
    reach: Ints | None = field(default=None, kw_only=True, compare=False)
    pinned: str | None = None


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
        """Fold each sample's identical rows together.

        That suits every guard but the holdout, which splits on row order.
        """
        gates = {name: sample.merged() for name, sample in self.gates.items()}
        yes = {name: sample.merged() for name, sample in self.yes.items()}
        return Evidence(self.source, gates, yes, self.fingerprint)
