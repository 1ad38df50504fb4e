"""A run as a jev-eval cache."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunRow
from app.core.kit.parsing import parse_json
from app.data.datasets.rows import read_at
from app.data.datasets.sealed import hidden_positions, seal_hiding
from app.runs.asking import answers
from app.runs.asking.details import RowDetail, details_at, fit_of
from app.runs.asking.positions import pages_of, rows_within
from jevboard.formats.cache import cache_line, cache_record
from jevboard.formats.hashes import pairing_hash


def as_cache(session: Session, run: Run) -> Iterator[str]:
    """Yield each row's lines together. Every line of a cache has a gold, so unlabeled answers are left out."""
    plain = PlainRows(session, run)
    version = run.dataset_version
    hidden = set(hidden_positions(session, version) if version and seal_hiding(session, run) else ())
    for page in pages_of(run):
        texts = plain.lines(page)
        if others := [position for position in page if position not in texts]:
            texts |= {at: lines_of(run, row) for at, row in details_at(session, run, others, plain.fit).items()}
        yield from (texts[position] for position in page if position in texts and position not in hidden)


def lines_of(run: Run, row: RowDetail) -> str:
    lines = []
    for qid, question in run.questions.items():
        if qid not in row.labels:
            continue
        answer = row.answers.get(qid)
        record = cache_record(
            model=run.model,
            row=row.position,
            state_hash=row.state_hash,
            qid=qid,
            question=question,
            answer=answer and answer.body,
            gold=row.labels[qid],
            meta=row.meta,
            state_chars=row.chars,
            call=answer and f"{answer.call_id:012x}",
            input_tokens=answer and answer.input_tokens,
            error=None if answer else row.errors.get(qid),
            unusable=row.errors.get(qid) if answer else None,
            answered_by=answer and answer.version,
            seconds=answer and answer.seconds,
            request_id=answer and answer.request_id,
            as_sent=run.as_sent,
            takes_version=answer is not None and _is_pinned(run, answer.version),
        )
        lines.append(cache_line(record))
    return "".join(lines)


class PlainRows:
    """The same text as `lines_of` gives, spliced from stored JSON, for a dataset's rows that have every answer."""

    def __init__(self, session: Session, run: Run) -> None:
        self.session, self.run, self.fit = session, run, fit_of(run)
        self.model = f'{{"model": {json.dumps(run.model)}, "row": '
        self.questions = {
            qid: json.dumps({"id": qid, "type": one["type"], "question_hash": pairing_hash(one), "question": one})[1:-1]
            for qid, one in run.questions.items()
        }
        self.golds = lru_cache(2**12)(self._golds)

    def lines(self, page: Sequence[int]) -> dict[int, str]:
        if self.run.dataset_version is None:
            return {}
        whole = rows_within(self.run.rows_id, page), RunRow.errors.is_(None)
        rows = self.session.connection().execute(select(RunRow.position, RunRow.answers).where(*whole)).all()
        links = {position: parse_json(text) for position, text in rows}
        found = answers.bodies(self.session, [id_ for link in links.values() for id_ in link.values()])
        calls = answers.calls(self.session, {call_id for _, _, call_id in found.values()})
        endings = {call_id: self._ending(*call) for call_id, call in calls.items()}
        texts = {}
        for row in read_at(self.session, self.run.dataset_version, page).values():
            head = f'{self.model}{row.position}, "state_hash": "{row.state_hash}", '
            try:
                link, about = links[row.position], f', "meta": {_spaced(row.meta_json)}, "state_chars": {row.chars}, '
                lines: list[str] = []
                for qid, question, gold in self.golds(row.labels_json):
                    _, body, call_id = found[link[qid]]
                    lines += head, question, ', "answer": ', _spaced(body), ', "gold": ', gold, about, endings[call_id]
            except (KeyError, msgspec.DecodeError):  # an answer is missing, or holds NaN
                continue
            texts[row.position] = "".join(lines)
        return texts

    def _golds(self, labels_json: str) -> list[tuple[str, str, str]]:
        assert self.fit
        gold = self.fit.apply(json.loads(labels_json))
        return [(qid, question, json.dumps(gold[qid])) for qid, question in self.questions.items() if qid in gold]

    def _ending(self, id_: int, version: str | None, tokens: int | None, seconds: float | None, request: Any) -> str:
        text = f'"call": "{id_:012x}", "input_tokens": {"null" if tokens is None else tokens}'
        if version is not None:
            text += f', "answered_by": {json.dumps(version)}'
        if seconds is not None:
            text += f', "seconds": {round(seconds, 4)}'
        if request is not None:
            text += f', "request_id": {json.dumps(request)}'
        if self.run.as_sent:
            text += ', "as_sent": true'
        if _is_pinned(self.run, version):
            text += ', "takes_version": true'
        return text + "}\n"


def _is_pinned(run: Run, version: str | None) -> bool:
    """Say whether a thresholds file that is made from the cache may ask for this version by name."""
    return version is not None and version == run.pinned_model


def _spaced(compact: str) -> str:
    """Put spaces into compact JSON, as `json.dumps` would."""
    return msgspec.json.format(compact, indent=0)
