"""Drawing a sample of logged decisions, and storing it as a dataset and a run."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, over_a_tenth
from app.core.db.tables.decisions import AskedWording
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import RunPurpose
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict, NotFound, Refusal
from app.core.kit.lookup import find
from app.core.kit.wording import count, percent
from app.data.questions.service import question_set_with
from app.monitoring.audits.rows import days_of, read_drawn, run_of_logged, store_as_dataset
from app.monitoring.decisions.wordings import reworded_in, wordings_of
from app.monitoring.first_gate.fit import require_fit
from app.monitoring.first_gate.population import Population, Wording, population_of
from app.monitoring.first_gate.schemas import NewSample, SampleOut
from app.publishing.revisions.channels import channel_named
from app.publishing.revisions.connections import connection_of
from app.runs.asking import models
from app.runs.asking.tries import note_try
from app.runs.queues.service import seed_or_any
from jevboard.errors import InputError
from jevboard.evals.questions import DEFAULT_MODEL, Questions
from jevboard.evals.versions import is_another_version, version_number
from jevboard.formats.config import parse_config
from jevboard.formats.problems import quoted
from jevboard.jev.connections import DEFAULT_CONNECTION, Connection
from jevboard.jev.demo import DEMO_ALIAS

_ON_TRUST = (
    "These decisions do not say how they were worded. Their gates hold only if they asked exactly these questions."
)
_UNVERSIONED = "These decisions name no version of the model, so a change among them, or later, cannot be seen."


@dataclass(frozen=True)
class Drawn:
    """A sample that has yet to be stored. `question_set` is None where the questions are a span's."""

    question_set: QuestionSet | None
    questions: Questions
    model: str
    connection: Connection
    population: Population
    ids: list[int]
    seed: int
    short: bool  # there were fewer decisions than were asked for

    @property
    def caveats(self) -> list[str]:
        """Say why these rows certify nothing, if so."""
        missing, whole = self.population.missing, self.population.missing + self.population.size
        return [
            f"Over a tenth of the decisions were erased, lost or logged without text: {missing:,} of {whole:,} "
            f"({percent(missing / whole)}). The rest are no random sample of the traffic, so they certify nothing."
        ] * over_a_tenth(missing, whole)

    @property
    def surprises(self) -> list[str]:
        """Say how the sample differs from what was asked for. A page has a person agree to that first."""
        missing = f"Left out: {count(self.population.missing, 'decision')} erased, lost or logged without text."
        failed = (
            f"{self.population.failed:,} of the decisions have no answer. They are drawn too, and count as escalated."
        )
        return [
            *(self.caveats or [missing] * bool(self.population.missing)),
            *self.population.left_out,
            *[failed] * over_a_tenth(self.population.failed, self.population.size),
            *[f"Only {count(len(self.ids), 'decision')} can be drawn, so the sample has them all."] * self.short,
        ]

    @property
    def warnings(self) -> list[str]:
        unversioned = version_number(self.population.version or "") is None
        return (
            self.surprises + [_ON_TRUST] * (self.population.wording is Wording.UNKNOWN) + [_UNVERSIONED] * unversioned
        )


def draw(session: Session, project: Project, new: NewSample) -> Drawn:
    """Choose a uniform sample of the decisions that asked one wording of one version. This only reads."""
    wordings = wordings_of(session, project, new.channel)
    question_set = None if new.question_set_id is None else find(session, QuestionSet, new.question_set_id, project)
    if question_set and new.wording_id:
        raise Refusal("Give question_set_id or wording_id, not both.")
    questions = question_set.questions if question_set else _questions_in(_chosen(wordings, new.wording_id))
    live = channel_named(session, project, new.channel)
    usual = connection_of(session, live.revision) if live else DEFAULT_CONNECTION
    connection = models.find_connection(new.connection or usual)
    population = population_of(session, project, new, questions, connection.name)
    if not (ids := population.draw(session, new.size, seed := seed_or_any(new.seed))):
        raise Conflict("None of these decisions has a text, so nobody could label them. Log each with its text.")
    require_fit(session, ids, questions)
    requested = [one.model for one in wordings if not reworded_in(one.questions, questions)]
    named = next(filter(None, [new.model, *requested, question_set.model if question_set else None]), None)
    model = _model_to_ask(named, population.version)
    return Drawn(question_set, questions, model, connection, population, ids, seed, len(ids) < new.size)


def store(session: Session, actor: Actor, project: Project, channel: str, drawn: Drawn) -> SampleOut:
    """Keep the drawn decisions as a new dataset with no labels, and their logged answers as its run."""
    decisions = read_drawn(session, project, drawn.ids)
    question_set = drawn.question_set or question_set_with(session, actor, project, drawn.questions)
    name, origin = f"Traffic on {channel}, {days_of(decisions)}", f"a sample with seed {drawn.seed}"
    dataset = Dataset(project_id=project.id, name=name, question_set_id=question_set.id)
    version = store_as_dataset(session, actor, dataset, origin, decisions, drawn.questions, drawn.caveats)
    version.warnings = [*version.warnings, *(line for line in drawn.warnings if line not in drawn.caveats)]
    run = run_of_logged(
        session,
        actor,
        version,
        decisions,
        name=name,
        purpose=RunPurpose.EXPERIMENT,
        question_set_id=question_set.id,
        questions=drawn.questions,
        model=drawn.model,
        connection=DEFAULT_CONNECTION if models.is_demo(drawn.model) else drawn.connection.name,
        price=models.price_for(drawn.model, drawn.connection),
        caveats=drawn.caveats,
    )
    note_try(session, run, drawn.questions)
    made = {"dataset_id": dataset.id, "run_id": run.id, "question_set_id": question_set.id}
    return SampleOut(**made, rows=run.rows, population=drawn.population.size, seed=drawn.seed, warnings=drawn.warnings)


def _chosen(wordings: list[AskedWording], wording_id: int | None) -> AskedWording:
    if found := next((one for one in wordings if wording_id in (None, one.id)), None):
        return found
    if wording_id:
        raise NotFound("This channel keeps no such wording any more. Choose the questions again.")
    raise Refusal("Choose the wording that your service asks. Only spans carry their wording, and there are none.")


def _questions_in(wording: AskedWording) -> Questions:
    """Read a span's wording as a question set, which must ask exactly what the service does."""
    stated = {
        qid: {part: value for part, value in one.items() if value is not None} if isinstance(one, dict) else one
        for qid, one in wording.questions.items()
    }
    try:
        questions = parse_config({"questions": stated}).questions
    except InputError as error:
        raise Refusal("The wording in your service's spans cannot be saved as questions.", error.problems) from None
    if qid := reworded_in(wording.questions, questions):
        raise Refusal(
            f"Your service asks {quoted(qid)} in a shape that Jevboard cannot keep, such as with no instructions "
            "or with numbers for levels. Give it instructions and texts, and log again."
        )
    return questions


def _model_to_ask(named: str | None, version: str | None) -> str:
    """Choose the name that a published file tells clients to ask for. Another version's would escalate every reply."""
    if version and models.is_demo(version):
        return DEMO_ALIAS
    return version if version and is_another_version(version, [named or ""]) else named or DEFAULT_MODEL
