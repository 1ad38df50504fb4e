"""Code to copy, that fetches a channel's file and acts on it."""

import json
import shlex

from app.kit.urls import API, absolute_url
from app.thresholds.channels import PRODUCTION
from jevboard.evals.contract import Document, FileGate, gates_in

_PYTHON = """\
import json
import os
from urllib.request import Request, urlopen

url = {address}
headers = {{"Authorization": "Bearer " + os.environ["JEVBOARD_TOKEN"]}}
with urlopen(Request(url, headers=headers), timeout=10) as response:
    thresholds = json.load(response)


def {function}(answers):
    {body}
"""


def address_of(slug: str, channel: str) -> str:
    return absolute_url(f"{API}/projects/{slug}/thresholds.json", channel=None if channel == PRODUCTION else channel)


def snippets(slug: str, channel: str, document: Document) -> dict[str, str]:
    address = address_of(slug, channel)
    quoted = shlex.quote(address)
    function, body = _decision(document)
    return {
        "curl": f'curl --fail --header "Authorization: Bearer $JEVBOARD_TOKEN" \\\n  --output thresholds.json {quoted}',
        "Python": _PYTHON.format(address=_literal(address), function=function, body="\n    ".join(body)),
        "jev-sort": f"jevboard pull {quoted} --out thresholds.json\n"
        "jev-sort --thresholds thresholds.json  # with your usual arguments",
    }


def leading_gate(gates: list[FileGate]) -> FileGate:
    """The one that readers act on. None of them uses a Noul's own gate."""
    return min(gates, key=lambda gate: {"composite": 0, "yes": 2, "noul": 3}.get(gate.type, 1))


def _decision(document: Document) -> tuple[str, list[str]]:
    """A function of Jev's answers that applies the file's leading gate as its readers do."""
    gate = leading_gate(gates_in(document))
    qid = _literal(gate.questions[0])
    if gate.type == "composite":
        lowest = 'min(answers[q]["confidence"] for q in gate["questions"])'
        return "is_confident", ['gate = thresholds["composite"]', f'return {lowest} >= gate["threshold"]']
    if gate.type == "yes":
        return "is_yes", [f'return answers[{qid}]["noul"] >= thresholds["yesAt"][{qid}][0]["threshold"]']
    confidence = f'abs(answers[{qid}]["noul"] - 0.5) * 2' if gate.type == "noul" else f'answers[{qid}]["confidence"]'
    return "is_confident", [f'return {confidence} >= thresholds["questions"][{qid}]["threshold"]']


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
