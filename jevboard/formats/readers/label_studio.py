"""The tasks of Label Studio's JSON export. Predictions, drafts and cancelled annotations are not labels."""

from collections.abc import Iterator
from typing import Any

from jevboard.formats.columns import META_PREFIX
from jevboard.formats.problems import Findings, quoted
from jevboard.formats.readers.votes import agreed

NAME = "Label Studio"

_ANSWERS = ("choices", "rating", "number", "taxonomy")
_REGION = frozenset({"start", "x", "points"})


def recognises(task: dict[str, Any]) -> bool:
    annotations = _annotations(task)
    if type(task.get("data")) is not dict or type(annotations) is not list:
        return False
    return any(type(one) is dict and "result" in one for one in annotations) or "predictions" in task


def columns(task: dict[str, Any], line: int, findings: Findings) -> dict[str, Any]:
    identity = {META_PREFIX + "id": task["id"]} if "id" in task and "id" not in task["data"] else {}
    return {**task["data"], **agreed(_votes(task, line, findings), line, findings), **identity}


def _annotations(task: dict[str, Any]) -> Any:
    return task.get("annotations", task.get("completions"))  # their name before version 1


def _votes(task: dict[str, Any], line: int, findings: Findings) -> Iterator[tuple[str, Any]]:
    for annotation in _annotations(task) or ():
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            continue
        for result in annotation.get("result") or ():
            name, value = result.get("from_name"), result.get("value")
            if name is None or value is None:  # a relation between two regions
                continue
            kind = next((kind for kind in _ANSWERS if kind in value), None)
            if kind is None or not _REGION.isdisjoint(value):
                findings.warn(f"{quoted(name)} holds free text or marks a part of the text, so it is left out", line)
            else:
                yield name, [path[-1] for path in value[kind] if path] if kind == "taxonomy" else value[kind]
