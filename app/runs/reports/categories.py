"""The ways to slice a run, and those of them that are worth showing unasked."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.runs.asking.columns import slicing_of
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.slices import Slicing

_FIELDS_AT_ONCE = 6
_VALUES_OF_A_CATEGORY = 50  # a meta field with more is an id or free text, and is shown only when asked for


def slice_specs(run: Run) -> list[str]:
    return [*(f"meta.{field}" for field in run.meta_fields), "length"]


def categories(session: Session, run: Run, outcomes: Outcomes) -> Iterator[tuple[str, Slicing]]:
    """Find the slicings that make a few groups, which leaves out constant fields and ids."""
    specs = slice_specs(run)
    for spec in dict.fromkeys([*specs[: _FIELDS_AT_ONCE - 1], specs[-1]]):
        slicing = slicing_of(session, run, outcomes, spec)
        if 1 < np.count_nonzero(np.bincount(slicing.codes)) <= _VALUES_OF_A_CATEGORY:
            yield spec, slicing
