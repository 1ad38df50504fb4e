"""Evidence for tests, written as marks: 0 for a right row, 1 for a wrong one, and - for one that was escalated."""

from datetime import UTC, datetime, timedelta

import numpy as np

from jevboard.evals.evidence import Batch, marks_in
from jevboard.evals.proof import microseconds


def day(number):
    return datetime(2026, 11, 3, tzinfo=UTC) + timedelta(days=number)


def batch(marks, on=0, gate="team", **fields):
    rows = len(marks)
    return Batch(np.full(rows, microseconds(day(on))), {gate: marks_in(marks)}, np.ones(rows, bool), **fields)
