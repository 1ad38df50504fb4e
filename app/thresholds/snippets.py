"""Code to copy, that fetches a channel's file and acts on it."""

import inspect
import json
import shlex
import shutil
import sysconfig

from app.db.tables.thresholds import PRODUCTION
from app.kit.urls import API, absolute_url
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import Document
from jevboard.evals.scoring import noul_confidence

_PYTHON = """\
import json
import os
from urllib.request import Request, urlopen

url = {address}
headers = {{"Authorization": "Bearer " + os.environ["JEVBOARD_TOKEN"]}}
with urlopen(Request(url, headers=headers), timeout=10) as response:
    thresholds = json.load(response)


{decision}
"""
_JEV_SORT = """\
jev-sort --config jev-sort.json --thresholds thresholds.json \\
  --review-out escalated.jsonl < rows.jsonl > sorted.jsonl"""


def address_of(slug: str, channel: str) -> str:
    return absolute_url(f"{API}/projects/{slug}/thresholds.json", channel=None if channel == PRODUCTION else channel)


def snippets(slug: str, channel: str, document: Document) -> dict[str, str]:
    address = address_of(slug, channel)
    quoted = shlex.quote(address)
    return {
        "curl": f'curl --fail --header "Authorization: Bearer $JEVBOARD_TOKEN" \\\n  --output thresholds.json {quoted}',
        "Python": _PYTHON.format(address=_literal(address), decision=_decision(document)),
        "pull": f"{_command()} pull {quoted} --out thresholds.json",
        "jev-sort": _JEV_SORT,
        "jev-sort.json": _sort_config(document),
    }


def _command() -> str:
    """In full, since `make run` installs it in a folder that is on nobody's path."""
    return shlex.quote(shutil.which("jevboard", path=sysconfig.get_path("scripts")) or "jevboard")


def _sort_config(document: Document) -> str:
    """The file's questions in the one shape that jev-sort reads, or nothing where the file does not define them."""
    questions = {}
    for qid, question in document.get("definitions", {}).items():
        questions[qid] = {"kind": question["type"]} | {key: question[key] for key in question.keys() & {"instructions"}}
        if criteria := {"choice": "options", "score": "levels"}.get(question["type"]):
            questions[qid][criteria] = question["criteria"]
    config = {"model": document["model"], "questions": questions}
    return json.dumps(config, indent=2, ensure_ascii=False) if questions else ""


def _decision(document: Document) -> str:
    """A function of Jev's answers that applies the file's leading gates, or failing those its first yes cut-point."""
    gates, helper = leading_gates(document), ""
    if not gates and document.get("yesAt"):
        qid = _literal(next(iter(document["yesAt"])))
        return f'def is_yes(answers):\n    return answers[{qid}]["noul"] >= thresholds["yesAt"][{qid}][0]["threshold"]'
    if not gates:
        return "def is_confident(answers):\n    return False  # the file has no gate for a whole row"
    ids = _literal([qid for gate in gates for qid in gate.questions])
    threshold = 'thresholds["composite"]' if gates[0].type == "composite" else 'thresholds["questions"][q]'
    confidence = 'answers[q]["confidence"]'
    if gates[0].type == "noul":
        confidence = 'noul_confidence(answers[q]["noul"])'
        helper = inspect.getsource(noul_confidence).replace("Values", "float") + "\n\n"
    return (
        f'{helper}def is_confident(answers):\n    return all({confidence} >= {threshold}["threshold"] for q in {ids})'
    )


def _literal(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False)
