"""Questions as the fields of a form, and back."""

import json
import re
from dataclasses import astuple, dataclass, fields
from itertools import zip_longest
from typing import Any

from starlette.datastructures import FormData

from jevboard.errors import InputError
from jevboard.evals.questions import Question, Questions
from jevboard.formats.config import Config, parse_config
from jevboard.formats.hashes import to_json
from jevboard.formats.json_values import DECODER, explain
from jevboard.formats.problems import quoted

MAX_QUESTIONS = 100  # a posted form may have 1,000 fields

_DESCRIBED = re.compile(r":(?:\s+|$)")
_CHANGED_BY_BROWSERS = re.compile("[\x00\r]")


@dataclass(frozen=True)
class Fields:
    """One question as typed. One that the plain fields cannot hold is edited as JSON, in `source`."""

    qid: str = ""
    kind: str = "choice"
    instructions: str = ""
    options: str = ""
    levels: str = ""
    yes: str = ""
    no: str = ""
    source: str = ""

    @property
    def blank(self) -> bool:
        return not "".join(astuple(self)[2:]).strip() and not self.qid.strip()


def posted(form: FormData) -> list[Fields]:
    columns = [
        [text.replace("\r\n", "\n") for text in form.getlist(field.name) if isinstance(text, str)]
        for field in fields(Fields)
    ]
    return [Fields(*texts) for texts in zip_longest(*columns, fillvalue="")]


def fields_of(questions: Questions) -> list[Fields]:
    return [_fields(qid, question) for qid, question in questions.items()]


def config_of(typed: list[Fields], model: str | None, kept_ids: frozenset[str] = frozenset()) -> Config:
    """`kept_ids` are those of the set being edited, which keep any outer spaces."""
    questions = {}
    for one in typed:
        if one.blank:
            continue
        qid = one.qid if one.qid in kept_ids else one.qid.strip()
        if not qid:
            raise InputError("Give every question an id: the name of the column that holds its labels.")
        if qid in questions:
            raise InputError(f"Two questions have the id {quoted(qid)}. Rename one.")
        questions[qid] = _written(one)
    if not questions:
        raise InputError("Write at least one question.")
    return parse_config({"model": model, "questions": questions})


def _fields(qid: str, question: Question) -> Fields:
    plain = _plain(qid, question)
    try:
        same = to_json(config_of([plain], None, frozenset([qid])).questions[qid]) == to_json(question)
    except InputError:
        same = False
    if same and not _CHANGED_BY_BROWSERS.search("".join(astuple(plain))):
        return plain
    return Fields(qid, question["type"], source=json.dumps(question, indent=2, ensure_ascii=False))


def _plain(qid: str, question: Question) -> Fields:
    kind, criteria = question["type"], question.get("criteria", {})
    if kind == "choice":
        lines = [name if about == name else f"{name}: {about or ''}".strip() for name, about in criteria.items()]
        parts = {"options": "\n".join(lines)}
    elif kind == "score":
        parts = {"levels": "\n".join(map(str, criteria))}
    else:
        parts = {"yes": str(criteria.get("true", "")), "no": str(criteria.get("false", ""))}
    return Fields(qid, kind, str(question["instructions"]), **parts)


def _written(one: Fields) -> Any:
    if one.source.strip():
        try:
            return DECODER.decode(one.source)
        except (ValueError, RecursionError) as error:
            raise InputError(f"Question {quoted(one.qid)}: {explain(error)}") from None
    written: Question = {"kind": one.kind, "instructions": one.instructions.strip()}
    if one.kind == "choice":
        return written | {"options": _options(one)}
    if one.kind == "score":
        if not (levels := _lines(one.levels)):
            raise InputError(f"Question {quoted(one.qid)} needs its levels, one on each line, lowest first.")
        return written | {"levels": levels}
    outcomes = {key: text.strip() for key, text in (("true", one.yes), ("false", one.no)) if text.strip()}
    return written | {"criteria": outcomes or None}


def _options(one: Fields) -> dict[str, str | None]:
    options: dict[str, str | None] = {}
    for line in _lines(one.options):
        name, *about = (part.strip() for part in _DESCRIBED.split(line, maxsplit=1))
        if name in options:
            raise InputError(f"Question {quoted(one.qid)} has the option {quoted(name)} twice. Keep one.")
        options[name] = (about[0] or None) if about else name
    if not options:
        raise InputError(f"Question {quoted(one.qid)} needs its options, one on each line.")
    return options


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
