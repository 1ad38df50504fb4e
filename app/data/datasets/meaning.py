"""Choosing the questions that a dataset's next version owns, so that no label changes its meaning on the way.

A version's labels are read with its own question set and no other. Labels may arrive under other questions, such as
those of a run or a file. The next version then needs questions that read the old labels and the new as each was meant.
"""

from collections import defaultdict

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion
from app.core.kit.errors import Conflict
from jevboard.evals.questions import Question, Questions, label_name
from jevboard.formats.census import Census, Token, token
from jevboard.formats.labels import Fit
from jevboard.formats.problems import quoted
from jevboard.formats.spelling import Names, fold

# By the folded id of a question: each label that fits it, as its key, its stored value and the folded name of its gold.
Readings = defaultdict[str, set[tuple[str, Token, str]]]


def readings_of(labels: Census, questions: Questions, first_level: int | None) -> Readings:
    fit, found = Fit(labels, questions, first_level), Readings(set)
    for key, qid in fit.keys.items():
        for value, rows in labels.labels[key].items():
            if rows and not fit.misfits({key: value}) and (gold := fit.apply({key: value})):
                found[fold(qid)].add((key, token(value), fold(label_name(gold[qid]))))
    return found


def questions_after(latest: DatasetVersion, given: Questions, new: Census, *, preferred: bool) -> Questions:
    """Choose the questions for the version after `latest`, which gains `new` labels that were meant for `given`.

    Where the dataset's own questions would do as well, they stay unless the given ones are `preferred`.
    Raises Conflict if no one question can read both the old labels and the new.
    """
    own, stored, first_level = latest.questions, Census.from_json(latest.census), latest.first_level
    old_as_meant, old_as_given = (readings_of(stored, questions, first_level) for questions in (own, given))
    new_as_meant, new_as_own = (readings_of(new, questions, first_level) for questions in (given, own))
    own_will_do = all(labels <= new_as_own[qid] for qid, labels in new_as_meant.items())
    if not given or (old_as_meant and own_will_do and not preferred):
        return own
    questions, ids = dict(given), Names(given)
    for qid, question in own.items():
        folded, theirs = fold(qid), ids.find(qid)
        if old_as_meant[folded] <= old_as_given[folded]:
            continue
        if theirs is None or new_as_meant[folded] <= new_as_own[folded]:
            questions[qid if theirs is None else theirs] = question
        else:
            lacking = {name for *_, name in new_as_meant[folded] - new_as_own[folded]}
            questions[theirs] = _with_options(qid, question, given[theirs], lacking)
    return own if questions == own and questions != given else questions


def _with_options(qid: str, own: Question, given: Question, lacking: set[str]) -> Question:
    if not own["type"] == given["type"] == "choice":
        raise Conflict(
            f"These questions read the labels that the dataset has for {quoted(qid)} differently from its own. "
            "Use the dataset's questions, or first make these the dataset's, on its page."
        )
    added = {name: about for name, about in given["criteria"].items() if fold(name) in lacking}
    return own | {"criteria": own["criteria"] | added}


def listed_renames(dataset_id: int) -> Select[DatasetVersion]:
    """List the versions that renamed options, oldest first."""
    own = DatasetVersion.dataset_id == dataset_id, DatasetVersion.renamed.is_not(None)
    return select(DatasetVersion).where(*own).order_by(DatasetVersion.number)


def refuse_former_options(session: Session, latest: DatasetVersion, given: Questions, new: Census) -> None:
    """Raise Conflict if a new label would bring back an option that has been renamed."""
    meant, as_own = (readings_of(new, questions, latest.first_level) for questions in (given, latest.questions))
    unknown = {(qid, name) for qid, labels in meant.items() for *_, name in labels - as_own[qid]}
    for version in session.scalars(listed_renames(latest.dataset_id)).all() if unknown else ():
        for qid, names in (version.renamed or {}).items():
            for old, name in names.items():
                if (fold(qid), fold(old)) in unknown:
                    raise Conflict(
                        f"The option {quoted(old)} of {quoted(qid)} became {quoted(name)} in version {version.number} "
                        "of the dataset. Use the dataset's own questions, which have the new name."
                    )
