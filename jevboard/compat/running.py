"""`run`, for rows in memory."""

import json
from collections.abc import Iterable

from jevboard.compat.inputs import warn
from jevboard.compat.providers import Provider, caller_for, endpoint_of
from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.formats.cache_records import Record
from jevboard.formats.census import Census
from jevboard.formats.config import parse_config
from jevboard.formats.files import FilePath
from jevboard.formats.labels import Fit
from jevboard.formats.problems import quoted
from jevboard.formats.recorded import id_problem, is_name, question_problem
from jevboard.formats.rows import LabeledRow
from jevboard.jev.cache_store import CacheStore
from jevboard.jev.shelf import shelf_beside


def run(
    rows: Iterable[LabeledRow],
    questions: Questions,
    provider: Provider,
    *,
    model: str | None = None,
    cache_path: FilePath | None = None,
) -> list[Record]:
    """Ask each row its labeled questions in one call, and return a record for each row and question.

    With `cache_path`, earlier answers are reused, each new one is kept as it arrives, and the records become the
    cache. Raises InputError before any call if a label does not fit its question.
    """
    name = model or str(getattr(provider, "model", "unknown"))
    if not is_name(name):
        raise InputError(f"{quoted(name)} is not a model's name.")
    questions = _as_sent(questions)
    fitted = _fitted(list(rows), questions)
    if not any(row.labels for row in fitted):
        warn(["No row has a label for any of the questions, so nothing was asked or written."])
        return []
    with shelf_beside(cache_path) as shelf:
        store = CacheStore(lambda: fitted, questions, name, endpoint_of(provider), shelf)
        store.engine(caller_for(provider)).run()
        records = list(store.records())
        shelf.finish(records)
    warn([*store.notices, *store.warnings])
    return records


def _as_sent(questions: Questions) -> Questions:
    """Return the questions to send. One in Jev's own shape goes as it is, and any other is read as in a config."""
    return {
        qid: parse_config({"questions": {qid: question}}).questions[qid]
        if id_problem(qid) or question_problem(question)
        else question
        for qid, question in questions.items()
    }


def _fitted(rows: list[LabeledRow], questions: Questions) -> list[LabeledRow]:
    for number, row in enumerate(rows, 1):
        try:
            json.dumps([row.state, row.labels, row.meta], sort_keys=True)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"Row {number} cannot be written as JSON: {error}.") from None
    fit = Fit(Census.of(LabeledRow("", row.labels) for row in rows), questions)
    if fit.keys:
        fit.check((getattr(row, "line", None) or number, row.labels) for number, row in enumerate(rows, 1))
    return [LabeledRow(row.state, fit.apply(row.labels), row.meta) for row in rows]
