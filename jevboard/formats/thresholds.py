"""Reading and writing thresholds.json, contract version 1."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from jevboard.errors import InputError, Problem
from jevboard.evals.contract import CONTRACT_VERSION, Document, answered_by, gates_in, lists_in, model_to_ask
from jevboard.evals.groups import field_of
from jevboard.evals.questions import label_name, label_names
from jevboard.formats.json_values import DECODER, explain, flaw
from jevboard.formats.limits import MAX_PROBLEMS
from jevboard.formats.problems import counted, quoted
from jevboard.formats.recorded import id_problem, is_name, question_problem
from jevboard.formats.text import json_encoding_of, open_text

MAX_THRESHOLDS_BYTES = 16 * 2**20

_Share = Annotated[float, Field(ge=0, le=1)]
_Target = Annotated[float, Field(gt=0, le=1)]
_Rows = Annotated[int, Field(ge=1, le=100_000_000)]


class _Measured(TypedDict):
    threshold: _Share
    accuracy: _Share
    coverage: _Share
    n: _Rows


class _QuestionGate(_Measured):
    type: Literal["choice", "score", "noul"]


class _Composite(_Measured):
    questions: Annotated[list[str], Field(min_length=1)]


class _YesCut(TypedDict):
    target: _Target
    threshold: _Share
    precision: _Share
    recall: NotRequired[Annotated[float, Field(ge=0)]]  # jev-eval's out-of-bag estimate can pass 1
    flagged: _Share
    n: _Rows


class _Guard(TypedDict, total=False):
    method: str
    resamples: int
    fraction: _Share
    seed: int


class _Counts(TypedDict):
    rows: _Rows
    covered: Annotated[int, Field(ge=0)]
    acted: NotRequired[Annotated[int, Field(ge=0)]]
    total: NotRequired[_Rows]
    target: NotRequired[_Target]
    provisional: NotRequired[bool]
    certified: NotRequired[_Share]


class _PolicyRows(TypedDict):
    acted: Annotated[int, Field(ge=0)]
    total: _Rows
    ungrouped: NotRequired[Annotated[int, Field(ge=0)]]


class _Provenance(TypedDict, total=False):
    revision: int
    answeredBy: list[str]
    pinnedModel: str
    topProbability: list[str]
    goal: dict[str, Any]
    states: str
    definitionsAsSent: bool
    gates: dict[str, _Counts]
    policyGates: dict[str, _Counts]
    policyRows: _PolicyRows


class _Group(TypedDict, total=False):
    values: Annotated[list[str], Field(min_length=1)]
    pooled: bool
    threshold: _Share
    accuracy: _Share
    coverage: _Share
    n: _Rows


class _Missed(TypedDict):
    question: str
    answer: Any
    limit: Annotated[float, Field(ge=0, lt=1)]
    threshold: _Share
    rate: _Share
    n: _Rows


class _Policy(TypedDict, total=False):
    paused: bool
    escalate: dict[str, list[Any]]
    questions: dict[str, _QuestionGate]
    composite: _Composite
    gated: Annotated[list[str], Field(min_length=1)]
    by: str
    groups: Annotated[list[_Group], Field(min_length=1)]
    missed: list[_Missed]


class _File(TypedDict):
    model: str
    generatedAt: NotRequired[str]
    guard: NotRequired[_Guard]
    tolerance: NotRequired[Annotated[int, Field(ge=0, le=1000)]]
    questions: dict[str, _QuestionGate]
    composite: NotRequired[_Composite]
    yesAt: NotRequired[dict[str, list[_YesCut]]]
    definitions: NotRequired[dict[str, Any]]
    provenance: NotRequired[_Provenance]
    policy: NotRequired[_Policy]


@cache
def _shape() -> TypeAdapter[_File]:
    """Build the validator on first use, so that a command that only writes the file does not wait for it."""
    return TypeAdapter(_File)


def read_thresholds(data: bytes) -> Document:
    """Read a file from jev-eval or from Jevboard as it is written, unknown keys included. It may hold no gates."""
    return _document(_text(data))


def thresholds_bytes(document: Document) -> bytes:
    return (json.dumps(document, indent=2, allow_nan=False) + "\n").encode("ascii")


def served_bytes(data: bytes) -> bytes:
    """Check a file and return it as its readers need it: in UTF-8 with no byte-order mark, and otherwise the same."""
    text = _text(data)
    _document(text)
    return text.encode("utf-8")


def _text(data: bytes) -> str:
    if len(data) > MAX_THRESHOLDS_BYTES:
        raise InputError(f"This is not a thresholds file: it is larger than {MAX_THRESHOLDS_BYTES // 2**20} MiB.")
    file = io.BytesIO(data)
    try:
        with open_text(file, json_encoding_of(file)) as stream:
            return stream.read()
    except InputError:
        raise InputError("This is not a thresholds file: it is not text. Save it as UTF-8.") from None


def _document(text: str) -> Document:
    if not text.strip():
        raise InputError("The thresholds file is empty.")
    try:
        document = DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        problem = Problem(getattr(error, "lineno", None), explain(error))
        raise InputError("The thresholds file cannot be read.", [problem]) from None
    if not isinstance(document, dict) or "version" not in document:
        raise InputError('This is not a thresholds file, which is a JSON object with "version": 1 and "questions".')
    if type(document["version"]) is not int or document["version"] != CONTRACT_VERSION:
        raise InputError(f'The thresholds file\'s "version" must be the number 1, not {quoted(document["version"])}.')
    if document.get("method") == "isotonic":
        raise InputError("This is a calibration file, not a thresholds file.")
    # A definition sits two levels down, and may itself be as deep as any question.
    if found := flaw(document, depth=-1):
        raise InputError(f"The thresholds file {found}.")
    if messages := _misshapen(document) or list(_broken_promises(document)) or list(_inconsistent(document)):
        problems = [Problem(None, message) for message in messages[:MAX_PROBLEMS]]
        raise InputError(f"The thresholds file has {counted(len(messages), 'problem')}.", problems)
    return document


def _misshapen(document: Document) -> list[str]:
    try:
        _shape().validate_python(document, strict=True)
    except ValidationError as error:
        messages = []
        for found in error.errors():
            place = quoted(".".join(map(str, found["loc"])))
            if found["type"] == "missing":
                messages.append(f"{place} is missing.")
            elif found["input"] is None:
                messages.append(f"{place} is null, which readers throw on. Give it a value, or leave it out.")
            else:
                wanted = found["msg"].removeprefix("Input ").replace("a valid dictionary", "an object")
                messages.append(f"{place} is {quoted(found['input'])}: {wanted}.")
        return messages
    return []


def _broken_promises(document: Document) -> Iterator[str]:
    """Find what keeps a policy's promises from being read."""
    policy = document.get("policy", {})
    if not policy.keys() & {"gated", "by", "groups", "missed"}:
        return
    if not policy.keys() >= {"gated", "groups"}:
        yield 'The policy needs both "gated" and "groups".'
        return
    defined = {qid: each for qid, each in document.get("definitions", {}).items() if not question_problem(each)}
    by, groups = policy.get("by"), policy["groups"]
    for qid in dict.fromkeys([*policy["gated"], *([] if by is None or field_of(by) else [by])]):
        if qid not in defined:
            yield f"The policy names the question {quoted(qid)}, which the file does not define."
    if any(("values" in group) != (by is not None) for group in groups) or (by is None and len(groups) > 1):
        yield 'A policy with "by" gives "values" for each group. Without "by", it has one group and no "values".'
    if any("threshold" in group and not group.keys() >= _Measured.__required_keys__ for group in groups):
        yield 'A group with a "threshold" needs "accuracy", "coverage" and "n".'
    for value, count in Counter(value for group in groups for value in group.get("values", ())).items():
        if count > 1:
            yield f"The value {quoted(value)} is in two groups. Keep one."
        if by in defined and not field_of(by) and value not in label_names(defined[by]):
            yield f"The policy has a group for {quoted(value)}, which is no answer to {quoted(by)}."
    for limit in policy.get("missed", ()):
        qid, name = limit["question"], label_name(limit["answer"])
        if qid not in policy["gated"] or (qid in defined and name not in label_names(defined[qid])):
            yield f"The policy limits misses of {quoted(name)} for {quoted(qid)}, which is no gated answer."


def _inconsistent(document: Document) -> Iterator[str]:
    for model in dict.fromkeys([document["model"], model_to_ask(document), *answered_by(document)]):
        if not is_name(model):
            yield f"{quoted(model)} is not a model's name."
    definitions, gates = document.get("definitions", {}), gates_in(document)
    for qid in dict.fromkeys([*definitions, *document.get("yesAt", {}), *(q for g in gates for q in g.questions)]):
        if problem := id_problem(qid):
            yield f"The question id {quoted(qid)} {problem}."
    for qid, definition in definitions.items():
        if problem := question_problem(definition):
            yield f"The definition of {quoted(qid)} {problem}."
    for qid, names in lists_in(document).items():
        if qid in definitions and not question_problem(definitions[qid]):
            for name in sorted(set(names).difference(label_names(definitions[qid]))):
                yield f"The policy escalates {quoted(name)}, which is no answer to {quoted(qid)}."
    for name, count in Counter(gate.name for gate in gates).items():
        if count > 1:
            yield f"The gate {quoted(name)} appears twice. Keep one."
    for gate in gates:
        if len(set(gate.questions)) < len(gate.questions):
            yield "The composite lists a question twice."
        if gate.covered > gate.rows or gate.acted > gate.total:
            yield f"The provenance of {quoted(gate.name)} has more rows covered than scored."
