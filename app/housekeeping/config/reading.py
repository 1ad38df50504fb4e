"""Reading a file of projects. Every problem names its line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import ValidationError

from app.core.kit.complaints import invalid
from app.housekeeping.config.schemas import ProjectsFile
from jevboard.errors import InputError, Problem
from jevboard.formats.config import Config, parse_config
from jevboard.formats.config_syntax import Dialect, Place, load_yaml
from jevboard.formats.problems import Findings, listed, quoted, suggestion

_NAMES = ("name", "model", "dataset", "channel", "connection", "by")
_PLAINLY = {
    "list_type": "give a list, or [] for none",
    "dict_type": "give a map, with a key: value on each line",
    "model_type": "give a map, with a key: value on each line",
}


def _in_questions(place: Place) -> bool:
    return place[2:3] == ("questions",)


def _is_worded(place: Place, is_scalar: bool) -> bool:
    """Say where `01` and `1.10` stay as typed: in names, and in a question's wording."""
    if _in_questions(place):
        return len(place) == 5 and (is_scalar or place[-1] != "instructions")
    if place[2:3] == ("goal",):
        return place[3:] in (("by",), ("gated",)) or (len(place) == 5 and place[3] == "escalate")
    return is_scalar and place[-1] in _NAMES


_DIALECT = Dialect(_is_worded, _in_questions, 300_000, "Put some of the projects in another file.")


@dataclass
class Source:
    """A file that has been read. `configs` has the questions of each project that gives some."""

    lines: dict[Place, int]
    findings: Findings
    content: ProjectsFile = field(default_factory=ProjectsFile)
    configs: dict[str, Config] = field(default_factory=dict)

    def line_of(self, place: Place) -> int | None:
        """Give the line of a place, or else that of the nearest place around it."""
        return next((self.lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in self.lines), None)


def read_source(text: str) -> Source:
    """Read a file, and raise one InputError with all that is wrong with it."""
    findings = Findings()
    document, lines = load_yaml(text, findings, _DIALECT)
    if not isinstance(document, dict) or not document:
        raise InputError("The file needs `projects`, a map from slug to project. Start from `jevboard config export`.")
    source = Source(lines, findings)
    try:
        source.content = ProjectsFile.model_validate(document)
    except ValidationError as error:
        for each in error.errors():
            findings.add(source.line_of(each["loc"]), _worded(each))
    projects = document.get("projects")
    for slug, entry in projects.items() if isinstance(projects, dict) else ():
        if isinstance(entry, dict) and (isinstance(entry.get("questions"), dict) or entry.get("model") is not None):
            _read_questions(source, slug, entry)
    findings.problems.sort(key=lambda problem: problem.line or 0)
    findings.raise_problems("The file")
    return source


def _read_questions(source: Source, slug: str, entry: dict[str, Any]) -> None:
    questions = entry.get("questions")
    try:
        source.configs[slug] = parse_config({"model": entry.get("model"), "questions": questions})
    except InputError as error:
        for problem in error.problems or [Problem(None, error.detail)]:
            place = ("projects", slug, *_place_named_in(problem.message, questions))
            source.findings.add(source.line_of(place), problem.message)


def _place_named_in(message: str, questions: Any) -> Place:
    """Find the question, and the key of it, that a message of `parse_config` is about."""
    if message.startswith("The model") or not isinstance(questions, dict):
        return ("model",)
    for qid, question in questions.items():
        if message.startswith(subject := f"Question {quoted(qid)}:"):
            keys = [key for key in question if quoted(key) in message] if isinstance(question, dict) else []
            keys.sort(key=lambda key: message.find(quoted(key), len(subject)) % len(message))
            return ("questions", qid, *keys[:1])
    return ("questions",)


def _worded(error: Mapping[str, Any]) -> str:
    """Word one of Pydantic's complaints. It never repeats a value, which could be an address."""
    place = error["loc"]
    if error["type"] == "extra_forbidden":
        keys = _keys_at(place[:-1])
        hint = suggestion(str(place[-1]), keys) or f" The keys are {listed(keys, 30)}."
        return f"{'This' if '//' in str(place[-1]) else quoted(place[-1])} is not a key here.{hint}"
    named = [part for part in place[2:] or place[:2] if isinstance(part, str) and part != "[key]"]
    return invalid([{**error, "loc": named, "msg": _PLAINLY.get(error["type"], error["msg"])}]).detail


def _keys_at(place: Place) -> list[str]:
    """List the keys that the map at a place may have."""
    model: Any = ProjectsFile
    for part in place[:1] + place[2:] if place[:1] == ("projects",) else place:
        if isinstance(part, str) and part in model.model_fields:
            kinds = (annotation := model.model_fields[part].annotation, *get_args(annotation))
            model = next((kind for kind in kinds if hasattr(kind, "model_fields")), model)
    return list(model.model_fields)
