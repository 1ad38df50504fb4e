"""A run's rows as CSV and JSONL."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.runs import MissNote, Run, RunRow
from app.data.datasets.rows import PAGE_ROWS, in_pages, read_at
from app.runs.asking import answers
from app.runs.asking.positions import rows_at
from app.runs.asking.scores import record_type
from app.runs.rows.schemas import RowView
from app.runs.rows.views import Guesser, judged, row_views
from jevboard.evals.arrays import Ints
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.evals.scoring import Scorer
from jevboard.formats.spreadsheet import csv_cell, csv_line, csv_lines

_FIELDS = ("gold", "predicted", "outcome", "confidence", "baseline", "error", "miss", "note")
_HELD_BYTES = 48 * 2**20
_VIEWS = json.JSONEncoder(default=vars, check_circular=False)
_NOT_ASKED = ",".join([csv_cell(None)] * len(_FIELDS))


def as_jsonl(session: Session, run: Run, positions: Ints, guess: Guesser) -> Iterator[str]:
    def lines_at(page: Ints) -> dict[int, str]:
        views = row_views(session, run, page.tolist(), guess)
        return {view.position: _VIEWS.encode(view) + "\n" for view in views}

    return in_order(positions, lines_at)


def as_csv(session: Session, run: Run, outcomes: Outcomes, positions: Ints, guess: Guesser) -> Iterator[str]:
    plain = PlainRows(session, run, outcomes, guess)

    def lines_at(page: Ints) -> dict[int, str]:
        lines = plain.lines(page)
        if others := [position for position in page.tolist() if position not in lines]:
            lines |= {view.position: line_of(run, view) for view in row_views(session, run, others, guess)}
        return lines

    header = [f"{qid}.{field}" for qid in run.questions for field in _FIELDS] + [f"meta.{f}" for f in run.meta_fields]
    yield from csv_lines(["row", "state", *header, "input_tokens", "seconds"], ())
    yield from in_order(positions, lines_at)


def in_order(positions: Ints, lines_at: Callable[[Ints], dict[int, str]], held: int = _HELD_BYTES) -> Iterator[str]:
    """Yield the rows' lines in the order of `positions`. `lines_at` makes those of an ascending page of positions.

    Rows that are read one here and one there cost far more once a table outgrows the database's cache. So this takes
    as many of the next rows as make about `held` bytes of lines, reads them in their stored order, and then sorts them.
    """
    rows = PAGE_ROWS  # few at first, so that the download starts at once
    while len(block := positions[:rows]):
        lines: dict[int, str] = {}
        size = 1
        for page in in_pages(np.sort(block)):
            if size > 2 * held:  # these lines are far longer than the last ones, so start again with fewer
                rows = max(len(lines) // 2, PAGE_ROWS)
                break
            lines |= (made := lines_at(page))
            size += sum(map(sys.getsizeof, made.values()))
        else:
            yield from (lines[position] for position in block.tolist() if position in lines)
            positions, rows = positions[rows:], max(min(rows * held // size, 8 * rows), PAGE_ROWS)


def line_of(run: Run, view: RowView) -> str:
    cells = [getattr(view.questions.get(qid), field, None) for qid in run.questions for field in _FIELDS]
    meta = [view.meta.get(field) for field in run.meta_fields]
    return csv_line([view.position + 1, view.state, *cells, *meta, view.input_tokens, view.seconds])


class PlainRows:
    """The same lines as `line_of` gives, made from the run's columns without reading an answer.

    That takes in nearly all rows: those of a dataset with every answer, no note, and at most two calls (the order in
    which more are added up can change the last digit of their seconds).
    """

    def __init__(self, session: Session, run: Run, outcomes: Outcomes, guess: Guesser) -> None:
        self.session, self.run, self.outcomes, self.guess = session, run, outcomes, guess
        self.noted = set(session.scalars(select(MissNote.state_hash).where(MissNote.project_id == run.project_id)))
        self.scorers = {qid: Scorer(question) for qid, question in run.questions.items()}
        self.answer_cells = lru_cache(2**15)(self._answer_cells)
        self.meta_cells = lru_cache(2**10)(self._meta_cells)

    def lines(self, ascending: Ints) -> dict[int, str]:
        if self.run.dataset_version is None:
            return {}
        page = self.outcomes.take(
            np.searchsorted(self.outcomes.position, ascending.astype(self.outcomes.position.dtype))
        )
        page = page.take(~np.logical_or.reduce([page.lacking(qid) for qid in page.columns]))
        positions = page.position.tolist()
        rows = read_at(self.session, self.run.dataset_version, positions)
        guesses = self.guess(self.session, self.run, positions)
        questions = []
        for qid, column in page.columns.items():
            baseline = [guesses[position].get(qid) for position in positions]
            read = column.gold.tolist(), column.predicted.tolist(), np.nan_to_num(column.value).tolist(), baseline
            questions.append(list(map(self.answer_cells, [qid] * len(positions), *read)))
        return {
            position: f'"{position + 1}",{csv_cell(row.state)},{",".join(cells)}{self.meta_cells(row.meta_json)},{paid}'
            for position, paid, *cells in zip(positions, self._paid(page), *questions, strict=False)
            if paid and (row := rows.get(position)) and row.state_hash not in self.noted
        }

    def _answer_cells(self, qid: str, gold: int, predicted: int, value: float, baseline: str | None) -> str:
        if predicted == NONE:
            return _NOT_ASKED
        label = None if gold == NONE else self.outcomes.columns[qid].names[gold]
        cells = label, *judged(self.scorers[qid], gold, predicted, value), baseline
        return ",".join(map(csv_cell, (*cells, None, None, None)))

    def _meta_cells(self, meta_json: str) -> str:
        meta = json.loads(meta_json)
        return "".join([f",{csv_cell(meta.get(field))}" for field in self.run.meta_fields])

    def _paid(self, page: Outcomes) -> list[str | None]:
        """Return each row's last two cells and its line end.

        Its scores name its calls, but hold their seconds rounded.
        """
        wanted = select(RunRow.scores).where(rows_at(self.run, page.position.tolist())).order_by(RunRow.position)
        packed = self.session.connection().scalars(wanted)
        ids = np.frombuffer(b"".join(packed.all()), record_type(self.run.questions))["cells"]["call"]
        asked = np.stack([page.asked(qid) for qid in page.columns], axis=1)
        first, last = np.where(asked, ids, np.iinfo(np.int64).max).min(1), np.where(asked, ids, NONE).max(1)
        few = asked.any(1) & (~asked | (ids == first[:, None]) | (ids == last[:, None])).all(1)
        calls = answers.calls(self.session, np.union1d(first[few], last[few]).tolist())
        return [
            (_one_call(calls[a]) if a == b else _two_calls(calls[a], calls[b])) if plain else None
            for a, b, plain in zip(first.tolist(), last.tolist(), few.tolist(), strict=True)
        ]


def _one_call(call: Any) -> str:
    _, _, tokens, seconds, _ = call
    return f"{csv_cell(tokens)},{csv_cell(seconds)}\r\n"


def _two_calls(a: Any, b: Any) -> str:
    return csv_line(y if x is None else x + (y or 0) for x, y in zip(a[2:4], b[2:4], strict=True))
