"""Checking labels on their way into a dataset against the questions in use, so that no later run or tick fails."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.monitors import Monitor
from app.core.db.tables.projects import QuestionSet
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Channel, Revision
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.data.datasets.meaning import questions_after, readings_of, refuse_former_options
from app.data.datasets.rows import find_version
from app.data.datasets.service import give_questions, lock_dataset
from app.data.questions.service import create_question_set
from jevboard.errors import InputError
from jevboard.evals.questions import NONE_OF_THESE, Questions, gold_names
from jevboard.formats.census import Census
from jevboard.formats.config import parse_config
from jevboard.formats.draft import drafted_description
from jevboard.formats.labels import Fit
from jevboard.formats.mapping import TO_TRANSLATE_CELLS
from jevboard.formats.problems import Findings, in_the_api, listed, quoted
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spelling import Names, fold, text_of, trim

Options = dict[str, list[str]]  # by the id of their Choice
FOR_A_FILE = (
    f"Add what is missing to the options, which makes a new wording.{in_the_api({'add_options': True})} "
    f'Or say that it stands for another option, or for "{NONE_OF_THESE}".{TO_TRANSLATE_CELLS}'
)
FOR_A_LABEL = (
    f"Add it to the options, which makes a new wording.{in_the_api({'add_option': True})} "
    f'Or choose another option, or "{NONE_OF_THESE}".'
)


class MonitoredRevision(NamedTuple):
    monitor: str
    revision: int
    questions: Questions

    def __str__(self) -> str:
        return f"revision {self.revision}, which the monitor {quoted(self.monitor)} checks"


class Admission:
    """The check of some new labels for one dataset.

    `questions` are those of the `chosen` set, or else the dataset's own, with any options that have been added.
    `advice` ends the refusal of a label that could become an option. Nothing is stored before `keep`.
    """

    def __init__(
        self,
        session: Session,
        dataset: Dataset,
        chosen: QuestionSet | None,
        *,
        add_options: bool = False,
        advice: str = FOR_A_FILE,
    ) -> None:
        self._latest, self._adding, self._advice = find_version(session, dataset), add_options, advice
        self._session, self._chosen, self._own = session, chosen, self._latest.question_set
        self._monitored = monitored_revisions(session, dataset)
        self.question_set = chosen or self._own
        self.questions: Questions = self.question_set.questions if self.question_set else {}
        self.warnings: list[str] = []
        self._widened = False
        self._admitted = Census()
        self._unlisted: Options = dataset.added_options

    def widen(self, census: Census) -> bool:
        """Add the options that these labels lack, if that was asked for, and tell whether any were added."""
        asked = self._asked()
        if not self._adding or not (new := _missing(census, asked)):
            return False
        questions = dict(self.questions)
        for qid, options in new.items():
            criteria = asked[qid]["criteria"] | {option: drafted_description(option) for option in options}
            questions[qid] = asked[qid] | {"criteria": criteria}
            self.warnings.append(f"A new wording adds {listed(options)} to the options of {quoted(qid)}.")
        self.questions, self._widened = parse_config({"questions": questions}).questions, True
        return True

    def with_advice(self, error: InputError, census: Census) -> InputError:
        """Add to the error what can be done about it if some of these labels are no option."""
        if not (new := _missing(census, self._asked())):
            return error
        lacks = [f"{quoted(qid)} has no option {listed(options, 5)}." for qid, options in list(new.items())[:3]]
        return InputError(" ".join([error.detail, *lacks, self._advice]), error.problems)

    def admit(
        self,
        census: Census,
        rows: Callable[[], Iterable[LabeledRow]],
        first_level: int | None = None,
        *,
        as_typed: bool = False,
        by_record: bool = False,
    ) -> Fit:
        """Check the rows' labels, and give how `questions` read them. Raise InputError with each that does not fit.

        `as_typed` says that they are to be stored as they are, and not in the spelling of `questions`. `by_record`
        says that the file numbers its records, and not its lines.
        """
        self.widen(census)
        first_level = self._latest.first_level if first_level is None else first_level
        fit = Fit(self._with_stored_labels(census), self.questions, first_level)
        named = f"the wording {quoted(self.question_set.name)}" if self.question_set else "the questions"
        self._check(fit, rows(), census, named, by_record)

        stored = census if as_typed else fit.respelled(census)
        self._admitted = stored
        self._questions_after(self._latest)  # refuse now what `keep` would refuse after all the work
        if as_typed and not self._chosen:
            self._require_same_levels(first_level)
        self._note_unlisted(stored, self._latest.questions)
        for monitored in self._monitored:
            for qid, options in self._note_unlisted(stored, monitored.questions).items():
                self.warnings.append(
                    f"{quoted(qid)} lacks {listed(options)} in {monitored}. There such a row counts as "
                    f"{NONE_OF_THESE}, so any answer to it is wrong."
                )
            spelled = (
                row if as_typed else LabeledRow(row.state, fit.respell(row.labels), line=row.line) for row in rows()
            )
            theirs = Fit(self._with_stored_labels(stored), monitored.questions, first_level, unlisted=self._unlisted)
            self._check(theirs, spelled, census, str(monitored), by_record)
        return fit

    def let_in(self, questions: Questions, labels: Iterable[tuple[str, Any]]) -> None:
        """Take in golds, by question id, that were chosen among the options of a run's `questions`, with no check."""
        self.questions = questions
        census = Census.of(LabeledRow("", {qid: gold}) for qid, gold in labels if gold is not None)
        self._admitted = census
        for older in (self._latest.questions, *(monitored.questions for monitored in self._monitored)):
            self._note_unlisted(census, older)

    def keep(self, session: Session, actor: Actor) -> None:
        """Store the options that were added, and choose the questions of the version that must follow."""
        dataset = self._latest.dataset
        lock_dataset(session, dataset)
        latest = find_version(session, dataset)
        dataset.added_options = _both(dataset.added_options, self._unlisted)
        if self._widened:
            earlier = self.question_set
            config = parse_config({"questions": self.questions, "model": earlier.model if earlier else None})
            project = project_of(session, dataset)
            self.question_set = create_question_set(session, actor, project, config, earlier.name if earlier else None)
        if questions := self._questions_after(latest):
            give_questions(session, actor, dataset, questions, self.question_set, latest.question_set)

    def _questions_after(self, latest: DatasetVersion) -> Questions:
        if not self._widened:
            refuse_former_options(self._session, latest, self.questions, self._admitted)
        return questions_after(latest, self.questions, self._admitted, preferred=bool(self._chosen or self._widened))

    def _require_same_levels(self, first_level: int | None) -> None:
        """Refuse a file that would change how the dataset's other levels are read, as one rule reads them all."""
        latest, stored = self._latest, Census.from_json(self._latest.census)
        before, after = (readings_of(stored, latest.questions, first) for first in (latest.first_level, first_level))
        if any(not labels <= after[qid] for qid, labels in before.items()):
            raise Conflict(
                f"This dataset's levels do not count from {first_level}. To add rows that do, give a wording too, "
                "so that their levels are stored by name."
            )

    def _asked(self) -> Questions:
        return {qid: one for monitored in self._monitored for qid, one in monitored.questions.items()} | self.questions

    def _with_stored_labels(self, census: Census) -> Census:
        """Add the dataset's own labels to a census, since all of them together say where a Score's numbers start."""
        whole = Census.from_json(self._latest.census)
        whole.merge(census)
        return whole

    def _note_unlisted(self, census: Census, older: Questions) -> Options:
        """Note and give the labels that are options in `questions`, but not in the `older` ones."""
        lacking, wrong = _missing(census, older), _missing(census, self.questions)
        found = {
            qid: options
            for qid, typed in lacking.items()
            if self.questions.get(qid, {}).get("type") == "choice"
            and (options := [one for one in typed if one not in wrong.get(qid, ())])
        }
        self._unlisted = _both(self._unlisted, found)
        return found

    def _check(self, fit: Fit, rows: Iterable[LabeledRow], census: Census, named: str, by_record: bool) -> None:
        findings = Findings(by_record=by_record)
        try:
            for row in rows if fit.needs_scan else ():
                for message in fit.misfits(row.labels):
                    findings.add(row.line, message)
            findings.raise_problems("It")
        except InputError as error:
            some = "A label does" if len(error.problems) == 1 else "Some labels do"
            raise self.with_advice(InputError(f"{some} not fit {named}.", error.problems), census) from None


def questions_of(session: Session, revision: Revision) -> Questions:
    """Give a revision's questions, as they were worded for it. An imported file may have none."""
    source = session.get(Run, revision.run_id) if revision.run_id else None
    return source.questions if source else dict(revision.document.get("definitions", {}))


def monitored_revisions(session: Session, dataset: Dataset) -> list[MonitoredRevision]:
    same = (Channel.project_id == Monitor.project_id) & (Channel.name == Monitor.channel)
    query = select(Monitor.name, Channel).join(Channel, same).where(Monitor.dataset_id == dataset.id)
    names = {channel.revision: name for name, channel in session.execute(query.order_by(Monitor.id))}
    return [
        MonitoredRevision(name, revision.number, questions_of(session, revision)) for revision, name in names.items()
    ]


def _missing(census: Census, questions: Questions) -> Options:
    """Find the labels for a Choice that are not among its options, each in its first spelling."""
    choices = {qid: question for qid, question in questions.items() if question["type"] == "choice"}
    fit = Fit(census, choices)
    found: dict[str, dict[str, str]] = {}
    for key, qid in fit.keys.items():
        options = Names(gold_names(choices[qid]))
        for value, _ in census.labels[key].items():
            text = trim(text_of(value))
            if not isinstance(value, list | dict) and not options.alike(text) and fit.misfits({key: value}):
                found.setdefault(qid, {}).setdefault(fold(text), text)
    return {qid: list(spellings.values()) for qid, spellings in found.items()}


def _both(one: Options, other: Options) -> Options:
    return {qid: list(dict.fromkeys([*one.get(qid, ()), *other.get(qid, ())])) for qid in one | other}
