"""Samples with a size for each group. Such a sample is uniform within each group, and not over all rows.

It is recorded as a caveat, which goes wherever the labels go. So it certifies and proves nothing,
except where this module lifts the caveat.
"""

import random
from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunKind
from app.core.kit.errors import Refusal
from app.runs.asking.columns import all_outcomes_of, with_groups
from app.runs.queues.schemas import MOST_ITEMS
from jevboard.evals.goals import Goal, require_known
from jevboard.evals.groups import NO_GROUP, field_of, subject_of
from jevboard.evals.promises import check_names

_OPENING = "These rows were drawn with a size for each value of "


def draw_by_group(
    session: Session, run: Run, population: Sequence[int], by: str, size: int, chance: random.Random
) -> list[int]:
    """Draw up to `size` of these positions from each group, in one random order. A row in no group is not drawn."""
    require_field(run, by)
    rows = with_groups(session, run, all_outcomes_of(session, run), by)
    rows = rows.take(np.isin(rows.position, population))
    check_names(rows, Goal(target_accuracy=1, by=by))
    codes = rows.grouping(by).codes
    groups = [rows.position[codes == code].tolist() for code in np.unique(codes[codes != NO_GROUP])]
    drawn = [position for group in groups for position in chance.sample(group, min(size, len(group)))]
    if not drawn:
        raise Refusal(f"No row of the run has an answer to {by}.")
    if len(drawn) > MOST_ITEMS:
        raise Refusal(
            f"{size:,} for each of the {len(groups):,} groups of {subject_of(by)} makes {len(drawn):,} rows, "
            f"and a queue takes at most {MOST_ITEMS:,}. Choose a smaller size."
        )
    chance.shuffle(drawn)
    return drawn


def require_field(run: Run, by: str | None) -> None:
    """Refuse to group by a meta field that the run lacks, and name those that it has."""
    if (field := field_of(by)) and run.meta_fields:
        require_known(
            "The groups go by", [f"meta.{field}"], [f"meta.{each}" for each in run.meta_fields], "the run's fields"
        )


def drawn_by(by: str) -> str:
    """Word the caveat of a sample that has a size for each value of a meta field, or each answer to a question."""
    return f"{_OPENING}{by}. They speak for each of those groups, but no figure over all rows is that of the traffic."


def flaws_among(caveats: Iterable[str]) -> list[str]:
    """Keep the caveats that spoil a sample for every group too."""
    return [caveat for caveat in caveats if not caveat.startswith(_OPENING)]


def is_by_group(run: Run) -> bool:
    return flaws_among(run.caveats) != run.caveats


def groups_drawn(run: Run) -> str | None:
    """Name the meta field or the question for each of whose values a run's rows have a size, if any."""
    possible = [*(f"meta.{field}" for field in run.meta_fields), *run.questions] if is_by_group(run) else []
    return next((by for by in possible if drawn_by(by) in run.caveats), None)


def caveats_for_groups(session: Session, run: Run, by: str | None) -> list[str]:
    """List the caveats that bear on the gate of one group under `by`.

    Rows that were drawn by their answers are no such sample once they have been asked again.
    """
    same_answers = session.get_one(Run, run.rows_id).kind in (RunKind.SAMPLE, RunKind.AUDIT)
    lifted = drawn_by(by) if by and (field_of(by) or same_answers) else None
    return [caveat for caveat in run.caveats if caveat != lifted]
