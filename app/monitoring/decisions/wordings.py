"""The wordings that spans asked. Those that no revision has are kept, so that a first gate can be picked for them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import AskedWording
from app.core.db.tables.projects import Project
from app.monitoring.decisions.reading import Logged
from jevboard.evals.questions import Questions
from jevboard.formats.hashes import exact_hash, pairing_hash, to_json

_MOST_WORDINGS = 20  # of a channel, since a service may put something new into its questions for every call
_MOST_CHARS = 2**18


def reworded_in(asked: dict[str, Any], questions: Questions, *, ordered: bool = True) -> str | None:
    """Name the first of the questions that a call did not ask in the same words, if there is one.

    Further questions beside them change no answer. If `ordered`, the order of a Choice's options counts.
    """
    for qid, wanted in questions.items():
        given = asked.get(qid)
        if not isinstance(given, dict) or _stated(given) != _stated(wanted):
            return qid
        if ordered and wanted["type"] == "choice" and list(given["criteria"]) != list(wanted["criteria"]):
            return qid
    return None


def digest_of(asked: dict[str, Any]) -> str:
    """Identify a wording, so that two calls have one digest where neither rewords the other."""
    stated = {qid: _stated(one) for qid, one in asked.items() if isinstance(one, dict)}
    options = [list(one["criteria"]) for _, one in sorted(stated.items()) if isinstance(one.get("criteria"), dict)]
    return exact_hash(pairing_hash(stated), to_json(options)).hex()[:16]


def note_wordings(session: Session, project: Project, channel: str, calls: Iterable[tuple[str, Logged]]) -> None:
    """Count new calls by the digests of their wordings. A wording is kept only where its call's text is."""
    by_digest, kept_from = defaultdict[str, list[Logged]](list), project.text_kept_from
    for digest, call in calls:
        if not kept_from or call.at >= kept_from:
            by_digest[digest].append(call)
    if not by_digest:
        return
    own = select(AskedWording).filter_by(project_id=project.id, channel=channel)
    known = {each.digest: each for each in session.scalars(own.execution_options(populate_existing=True))}
    for digest, alike in by_digest.items():
        newest = max(alike, key=lambda call: call.at)
        if digest not in known:
            if len(to_json(newest.asked)) > _MOST_CHARS:
                continue
            new = {"digest": digest, "questions": newest.asked, "decisions": 0, "last_at": newest.at}
            known[digest] = AskedWording(project_id=project.id, channel=channel, **new)
        wording = known[digest]
        wording.decisions += len(alike)
        if newest.at >= wording.last_at:
            wording.last_at, wording.model = newest.at, newest.requested
    ranked = _usual_first(known.values())
    session.add_all(ranked[:_MOST_WORDINGS])
    for wording in (each for each in ranked[_MOST_WORDINGS:] if each.id):
        session.delete(wording)


def wordings_of(session: Session, project: Project, channel: str) -> list[AskedWording]:
    """List a channel's wordings, with the one that its service most likely asks now first. Erased ones are left out."""
    kept = session.scalars(select(AskedWording).filter_by(project_id=project.id, channel=channel))
    return _usual_first(each for each in kept if digest_of(each.questions) == each.digest)


def forget_wordings(session: Session, project: Project, before: datetime) -> None:
    """Delete the wordings that no call has asked since a time, since they may quote what goes with their decisions."""
    session.execute(delete(AskedWording).where(AskedWording.project_id == project.id, AskedWording.last_at < before))


def _usual_first(wordings: Iterable[AskedWording]) -> list[AskedWording]:
    return sorted(wordings, key=lambda each: (each.last_at.date(), each.decisions, each.last_at), reverse=True)


def _stated(question: dict[str, Any]) -> dict[str, Any]:
    """Leave out a question's absent parts, which an SDK may spell as null."""
    stated = {part: value for part, value in question.items() if value is not None}
    if question.get("type") == "noul" and isinstance(criteria := stated.pop("criteria", None), dict):
        stated |= {f"criteria.{side}": value for side, value in criteria.items() if value is not None}
    return stated
