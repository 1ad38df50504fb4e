"""Bringing questions that were asked before a rename up to date with the dataset."""

from typing import NamedTuple

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion
from app.core.kit.errors import Conflict
from app.core.kit.wording import text
from app.data.datasets.meaning import listed_renames
from jevboard.evals.questions import Question, Questions
from jevboard.formats.draft import drafted_description
from jevboard.formats.problems import listed


class Followed(NamedTuple):
    """Questions with their options renamed. For each one that changed, `names` maps its options to their new names."""

    questions: Questions
    names: dict[str, dict[str, str]]


def renamed(question: Question, names: dict[str, str]) -> Question:
    """Rename a Choice's options. A merged one stands where its first part did, and has all their descriptions."""
    parts: dict[str, list[object]] = {}
    for old, about in question["criteria"].items():
        new = names.get(old, old)
        about = drafted_description(new) if about == drafted_description(old) else about
        own = parts.setdefault(new, [])
        own += [about] if about and about not in own else []
    criteria = {new: "; ".join(map(text, own)) if len(own) > 1 else next(iter(own), None) for new, own in parts.items()}
    kept = {old: about for old, about in question["criteria"].items() if not {old} & {*names, *names.values()}}
    return question | {"criteria": criteria | kept}


def follow_renames(session: Session, questions: Questions, asked_of: DatasetVersion, later: DatasetVersion) -> Followed:
    """Apply the renames between two versions to the questions that were asked of the earlier one."""
    followed = Followed(dict(questions), {})
    between = DatasetVersion.number.between(asked_of.number + 1, later.number)
    for version in session.scalars(listed_renames(later.dataset_id).where(between)).all():
        for qid, names in (version.renamed or {}).items():
            options = _options(followed.questions, qid)
            # An earlier version may have been asked the renamed questions, and a swap must not be made twice.
            if names.keys().isdisjoint(options) or options == _options(version.questions, qid):
                continue
            so_far = followed.names.get(qid) or {option: option for option in options}
            followed.names[qid] = {first: names.get(last, last) for first, last in so_far.items()}
            followed.questions[qid] = renamed(followed.questions[qid], names)
    return followed


def require_same_options(
    session: Session, questions: Questions, asked_of: DatasetVersion, later: DatasetVersion
) -> None:
    """Raise Conflict if answers about the earlier version have option names that the later one's labels have lost."""
    if names := follow_renames(session, questions, asked_of, later).names:
        raise Conflict(
            f"Options of {listed(names)} have been renamed since this run, so its answers no longer match the "
            "dataset's labels. Run the dataset again with its own questions."
        )


def _options(questions: Questions, qid: str) -> list[str]:
    question = questions.get(qid)
    return list(question["criteria"]) if question and question["type"] == "choice" else []
