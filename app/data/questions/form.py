"""Questions as the fields of a form, and back."""

import json
import re
from collections.abc import Collection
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
_QUOTED = r'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'  # as in JSON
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


def written(typed: list[Fields], kept_ids: Collection[str] = ()) -> dict[str, Any]:
    """Build a config's questions, finished or not. `kept_ids` are those being edited, which keep outer spaces."""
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
    return questions


def config_of(typed: list[Fields], model: str | None, kept_ids: Collection[str] = ()) -> Config:
    if not (questions := written(typed, kept_ids)):
        raise InputError("Write at least one question.")
    for qid, question in questions.items():
        if isinstance(question, dict) and (question.get("options") == {} or question.get("levels") == []):
            needed = "options, one on each line" if "options" in question else "levels, one on each line, lowest first"
            raise InputError(f"Question {quoted(qid)} needs its {needed}.")
    return parse_config({"model": model, "questions": questions})


def _fields(qid: str, question: Question) -> Fields:
    plain = _plain(qid, question)
    try:
        same = to_json(config_of([plain], None, [qid]).questions[qid]) == to_json(question)
    except InputError:
        same = False
    if same and not _CHANGED_BY_BROWSERS.search("".join(astuple(plain))):
        return plain
    return Fields(qid, question["type"], source=json.dumps(question, indent=2, ensure_ascii=False))


def _plain(qid: str, question: Question) -> Fields:
    kind, criteria = question["type"], question.get("criteria", {})
    if kind == "choice":
        parts = {"options": "\n".join(_option_line(name, about) for name, about in criteria.items())}
    elif kind == "score":
        parts = {"levels": "\n".join(map(_spelled, criteria))}
    else:
        parts = {"yes": str(criteria.get("true", "")), "no": str(criteria.get("false", ""))}
    return Fields(qid, kind, str(question["instructions"]), **parts)


def _option_line(name: str, about: Any) -> str:
    head = json.dumps(name, ensure_ascii=False) if _DESCRIBED.search(name) else _spelled(name)
    return head if about == name else f"{head}:" if about is None else f"{head}: {_spelled(about)}"


def _spelled(value: Any) -> str:
    """Write a value on a line, in quotes if it would not otherwise be read back as it is."""
    text = str(value)
    return text if _lines(text) == [text] and not re.match(_QUOTED, text) else json.dumps(text, ensure_ascii=False)


def _written(one: Fields) -> Any:
    if one.source.strip():
        try:
            return DECODER.decode(one.source)
        except (ValueError, RecursionError) as error:
            raise InputError(f"Question {quoted(one.qid)}: {explain(error)}") from None
    written: Question = {"kind": one.kind, "instructions": _prose(one.instructions)}
    if one.kind == "choice":
        return written | {"options": _options(one)}
    if one.kind == "score":
        return written | {"levels": [_unquoted(line) for line in _lines(one.levels)]}
    outcomes = {key: _prose(text) for key, text in (("true", one.yes), ("false", one.no)) if text.strip()}
    return written | ({"criteria": outcomes} if outcomes else {})


def _options(one: Fields) -> dict[str, str | None]:
    options: dict[str, str | None] = {}
    for line in _lines(one.options):
        head = re.match(_QUOTED + r"(?=\s*(:|$))", line)
        colon = _DESCRIBED.search(line, head.end() if head else 0)
        name = _unquoted(line[: colon.start()].strip() if colon else line)
        if name in options:
            raise InputError(
                f"Question {quoted(one.qid)} has the option {quoted(name)} twice. Keep one"
                + (", or put quotes around a name that holds a colon." if colon else ".")
            )
        about = line[colon.end() :] if colon else line
        options[name] = _unquoted(about) if about else None
    return options


def _unquoted(text: str) -> str:
    return str(json.loads(text, strict=False)) if re.fullmatch(_QUOTED, text) else text


def _prose(text: str) -> str:
    """Tidy typed text. A last line end stays, as in a YAML block, since a changed question is paid for again."""
    return text.strip() and text.strip() + "\n" * text.endswith("\n")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
