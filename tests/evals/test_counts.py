from dataclasses import asdict, replace

import numpy as np
import pytest

from jevboard.evals.counts import Cells, Counts, places_of
from jevboard.evals.outcomes import NONE
from tests.evals.runs import generated, outcomes_of, team_run


def test_like_rows_are_one_cell_however_many_there_are():
    cells = Counts.of(team_run((0.9, 3000, 1000), (0.6, 0, 500))).cells
    assert len(cells.answers) == 3 * 5  # three kinds of row, in five folds
    assert cells.pairs[["gold", "predicted", "count"]].tolist() == [(1, 1, 3000), (2, 1, 1500)]


@pytest.mark.parametrize("decimals", [2, None])
def test_moving_the_changed_rows_gives_the_counts_of_the_relabeled_run(decimals):
    outcomes = outcomes_of(generated(0, decimals=decimals))
    outcomes = replace(outcomes, state=outcomes.state % 300)
    places = {name: places_of(outcomes, name) for name in outcomes.gate_names}
    changed, gold = np.arange(0, len(outcomes), 7), outcomes.gold
    gold[:, changed] = np.where(gold[:, changed] == NONE, NONE, gold[:, changed] == 0)
    relabeled, theirs = outcomes.relabeled(gold), {name: own[changed] for name, own in places.items()}
    came, went = (Cells.of(run.take(changed), theirs) for run in (relabeled, outcomes))
    adjusted = Cells.total(Counts.of(outcomes).cells, came, -went)
    assert [table.tolist() for table in adjusted] == [table.tolist() for table in Counts.of(relabeled).cells]
    assert adjusted.pairs.tolist() != Counts.of(outcomes).cells.pairs.tolist()


def test_the_evidence_in_the_counts_is_that_of_the_rows():
    outcomes = outcomes_of(generated(0))
    outcomes = replace(outcomes, state=outcomes.state % 300)
    np.testing.assert_equal(asdict(Counts.of(outcomes).evidence()), asdict(outcomes.evidence().merged()))
