"""The ways in which a config arrives: a JSON or YAML document, or questions in -q syntax."""

import json
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

from app.core.db.tables.projects import QuestionSet
from app.core.kit.inputs import Body, Name, validate
from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.formats.config import Config, check_count, parse_config, parse_inline, sort_config
from jevboard.formats.config_syntax import config_text, is_json, load_document
from jevboard.formats.hashes import to_json
from jevboard.formats.limits import MAX_CONFIG_BYTES
from jevboard.formats.problems import Findings, quoted

_FLAG = re.compile(r"(?:^|\s)(?:-q|--question)[\s=]")


class Naming(Body):
    name: Name | None = None


class Written(NamedTuple):
    """A config, with the name that it gives itself and, if it was YAML, its text."""

    config: Config
    name: str | None = None
    as_typed: str | None = None


def read_document(data: bytes) -> Written:
    """Read a config in JSON or YAML. Its `questions` may also be a list in -q syntax."""
    findings = Findings()
    document = load_document(data, findings)
    if not isinstance(document, dict):
        return Written(parse_config(document))
    specs = document.get("questions")
    if isinstance(specs, list) and all(isinstance(spec, str) for spec in specs):
        document["questions"] = _inline(specs)
    config, name = parse_config(document, findings), validate(Naming, {"name": document.get("name")}).name
    text = config_text(data).replace("\r\n", "\n")
    return Written(config, name, None if is_json(text) else text)


def if_it_says(yaml: str, config: Config) -> str | None:
    """Give back YAML that was typed earlier, unless the questions or the model have changed since."""
    with suppress(InputError):
        earlier, _, as_typed = read_document(yaml.encode(errors="replace"))
        if to_json([earlier.model, earlier.questions]) == to_json([config.model, config.questions]):
            return as_typed
    return None


def read_file(file: BinaryIO) -> Written:
    return read_document(file.read(MAX_CONFIG_BYTES + 1))


def read_flags(text: str, model: str | None = None) -> Config:
    """Read a question from each line, or from the -q flags of a pasted command."""
    specs = [line.strip().strip("'\"") for line in text.splitlines() if line.strip()]
    if _FLAG.search(text):
        try:
            words = shlex.split(re.sub(r"\\\r?\n", " ", text).replace("--question=", "-q "))
        except ValueError:
            raise InputError("A quote is not closed. Write each flag as -q 'id:choice(a,b)'.") from None
        specs = [spec for flag, spec in pairwise(words) if flag in ("-q", "--question")]
    if not specs:
        raise InputError("Write at least one question, such as team:choice(billing,tech).")
    return parse_config({"model": model, "questions": _inline(specs)})


def as_flags(questions: Questions) -> str:
    specs = [
        f"{qid}:{one['type']}" + (f"({','.join(map(str, one['criteria']))})" if "criteria" in one else "")
        for qid, one in questions.items()
    ]
    with suppress(InputError):
        if not specs or read_flags("\n".join(specs)).questions == questions:
            return "\n".join(specs)
    raise InputError("-q flags hold names only, so the wording of these questions would be lost.")


def as_text(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def exported(config: Config | QuestionSet) -> str:
    """Write the set as a file that jev-sort and jev-eval both read."""
    return as_text(sort_config(config.questions, config.model))


def _inline(specs: list[str]) -> dict[str, Any]:
    check_count(specs)
    questions = {}
    for qid, question in map(parse_inline, specs):
        if qid in questions:
            raise InputError(f"The question {quoted(qid)} appears twice. Keep one.")
        questions[qid] = question
    return questions
