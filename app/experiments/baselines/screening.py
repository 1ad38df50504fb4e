"""Telling from a file's first rows whether it holds predictions for this project's rows, and not their gold."""

import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, Upload
from app.data.datasets.sealed import shown_rows
from app.data.imports.roles import sample
from app.data.imports.uploads import rows_with
from jevboard.evals.intervals import Share
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.fitting import BaselineFit
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.headings import META_PREFIX, column_key
from jevboard.formats.labeled import DataFile
from jevboard.formats.problems import counted, listed
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spelling import fold, number_of, yes_no

_ROWS = 500
_LIKE_GOLD = 0.98  # a few labels may have been corrected since the file was made
_PREDICTED = re.compile("pred|guess|baseline|output|answer|rule|auto")


@dataclass(frozen=True)
class Screening:
    """Of the first `tried` rows, `found` are in a dataset. `right` is how often each question has the label there.

    `rivals` are the columns that were left out, and could as well be a question's predictions.
    """

    tried: int
    found: int
    right: dict[str, Share]
    rivals: dict[str, list[str]]
    warnings: list[str]


def rival_columns(data: DataFile, questions: Questions) -> dict[str, list[str]]:
    """List, for each question, the spare columns of a table that could as well be its predictions."""
    census = Census.of(sample(data))
    spare = [name for name in data.mapping().meta or () if not str(name).startswith(META_PREFIX)]
    rivals: dict[str, list[str]] = {}
    for name in map(str, spare):
        if (values := census.meta.get(column_key(name))) is None or fold(name) in map(fold, questions):
            continue
        # Yes, no and small numbers fit many columns, so there the heading must say more.
        telling = any(yes_no(value) is None and number_of(value) is None for value, _ in values.items())
        own = [qid for qid in questions if fold(qid) in fold(name)]
        for qid in own or (questions if telling or _PREDICTED.search(fold(name)) else ()):
            if not BaselineFit(Census(labels={qid: values}), {qid: questions[qid]}, 0).garbled():
                rivals.setdefault(qid, []).append(name)
    return rivals


def screen(session: Session, project_id: int, data: DataFile, questions: Questions) -> Screening:
    rows = sample(data)[:_ROWS]
    hashes = [pairing_hash(row.state) for row in rows]
    golds: dict[str, dict[str, Any]] = {}
    for version, found in rows_with(session, Upload.project_id == project_id, hashes):
        # A sealed row counts as found, but nothing is scored on it.
        golds = {row.state_hash: {} for row in found} | golds
        golds |= {row.state_hash: row.labels for row in shown_rows(session, version, found) if row.labels}
    theirs = BaselineFit(Census.of(LabeledRow("", labels) for labels in golds.values()), questions, gold=True)
    ours = BaselineFit(Census.of(rows), questions, data.given.first_level)
    pairs = [
        (ours.names(row.labels), theirs.names(golds[state]))
        for row, state in zip(rows, hashes, strict=True)
        if state in golds
    ]
    marks = {qid: [said.get(qid) == gold[qid] for said, gold in pairs if qid in gold] for qid in ours.answered}
    right = {qid: Share.of(sum(each), len(each)) for qid, each in marks.items() if each}
    warnings = []
    if like_gold := [qid for qid, share in right.items() if share.hits >= _LIKE_GOLD * share.n]:
        warnings.append(
            f"The answers for {listed(like_gold)} are the dataset's own labels on all, or nearly all, of "
            f"{counted(len(pairs), 'row')} compared. Are they the labels, and not what your code answered?"
        )
    if (
        2 * len(pairs) <= len(rows)
        and rows
        and session.scalar(select(Dataset.id).filter_by(project_id=project_id).limit(1))
    ):
        warnings.append(
            f"Of the first {counted(len(rows), 'row')}, the project's datasets have {len(pairs):,}. Each text must "
            "be exactly as in the dataset."
        )
    return Screening(len(rows), len(pairs), right, rival_columns(data, questions), warnings)
