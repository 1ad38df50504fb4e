"""The tasks of Label Studio's JSON export.

Predictions, drafts, and cancelled or rejected annotations are not labels. Ground truth outweighs other annotations.
"""

from collections.abc import Iterator
from typing import Any

from jevboard.formats.headings import META_PREFIX
from jevboard.formats.problems import Findings, quoted
from jevboard.formats.readers.votes import Annotated, agreed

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
    given = [one for one in _annotations(task) or () if not (one.get("was_cancelled") or one.get("skipped"))]
    standing = list(filter(_is_accepted, given))
    if len(standing) < len(given):
        findings.count("An annotation that review rejected, or that no person submitted, gives no label", line)
    truth = list(_votes([one for one in standing if one.get("ground_truth")], line, findings))
    settled = {name for name, _ in truth}
    others = [vote for vote in _votes(standing, line, findings) if vote[0] not in settled]
    record = {**task["data"], **agreed([*truth, *others], line, findings), **identity}
    return Annotated(record) if standing else record


def _is_accepted(annotation: dict[str, Any]) -> bool:
    """Say whether an annotation is a person's answer that review has not rejected, or that was mended since."""
    if (action := annotation.get("last_action")) in ("rejected", "skipped", "prediction"):
        return False
    reviews = sorted(annotation.get("reviews") or (), key=lambda review: review.get("id") or 0)
    rejected = bool(reviews) and reviews[-1].get("accepted") is False
    return not rejected or action in ("updated", "accepted", "fixed_and_accepted")


def _annotations(task: dict[str, Any]) -> Any:
    return task.get("annotations", task.get("completions"))  # their name before version 1


def _votes(annotations: list[dict[str, Any]], line: int, findings: Findings) -> Iterator[tuple[str, Any]]:
    for annotation in annotations:
        for result in annotation.get("result") or ():
            name, value = result.get("from_name"), result.get("value")
            if name is None or value is None:  # a relation between two regions
                continue
            kind = next((kind for kind in _ANSWERS if kind in value), None)
            if kind is None or not _REGION.isdisjoint(value):
                findings.warn(f"{quoted(name)} holds free text or marks a part of the text, so it is left out", line)
            else:
                yield name, [path[-1] for path in value[kind] if path] if kind == "taxonomy" else value[kind]
