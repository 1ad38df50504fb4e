"""Code to copy, that fetches a channel's file and acts on it."""

import json
import shlex
import shutil
import sysconfig

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.urls import API, absolute_url
from jevboard.evals.contract import Document, grouped_by
from jevboard.evals.groups import field_of

_PYTHON = """\
import logging
import os

from jevboard_client import Gates
from typesafe_sdk import TypeSafeClient, TypeSafeError

gates = Gates({address}, project={slug}{channel},
              token=os.environ["JEVBOARD_TOKEN"], cache="thresholds.json")
jev = TypeSafeClient()


def handle(state{meta}, id=None):{needs}
    try:
        reply = jev.system_one(state, {questions}, model=gates.model)
    except TypeSafeError as error:  # Jev failed, or no gates have been fetched yet
        logging.warning("No answer from Jev: %s", error)
        reply = None
    decision = gates.decide(reply{passed})
    gates.log(decision, state=state{passed}, id=id)
    return decision.answers if decision.act else None  # None: give it to a person
"""
_JAVASCRIPT = """\
import {{ TypeSafeClient }} from "@typesafe-ai/sdk";
import {{ Gates }} from "jevboard-client";

const gates = await new Gates({address}, {{
  project: {slug}{channel}, token: process.env.JEVBOARD_TOKEN, cache: "thresholds.json",
}}).ready;
const jev = new TypeSafeClient(gates.sdkOptions);

export async function handle(state{meta}, id) {{{needs}
  let reply;
  try {{
    reply = await jev.systemOne({{ state, questions: {questions}, model: gates.model }});
  }} catch (error) {{ // Jev failed, or no gates have been fetched yet
    console.warn(`No answer from Jev: ${{error.message}}`);
  }}
  const decision = gates.decide(reply{passed});
  gates.log(decision, {{ state{meta}, id }});
  return decision.act ? decision.answers : null; // null: give it to a person
}}
"""
# How each language names an option, passes the row's meta, and starts a comment.
_SYNTAX = {_PYTHON: ("=", ", meta=meta", "  #"), _JAVASCRIPT: (": ", ", { meta }", " //")}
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
        "Python": _code(_PYTHON, slug, channel, document),
        "JavaScript": _code(_JAVASCRIPT, slug, channel, document),
        "pull": f"{_command()} pull {quoted} --out thresholds.json",
        "jev-sort": _JEV_SORT,
        "jev-sort.json": _sort_config(document),
    }


def logging_snippets(slug: str, channel: str) -> dict[str, str]:
    """Write the code for a service that has no file yet. It asks its own questions until a file brings them."""
    return {
        "Python": _code(_PYTHON, slug, channel, {}, "gates.questions or QUESTIONS"),
        "JavaScript": _code(_JAVASCRIPT, slug, channel, {}, "gates.model ? gates.questions : QUESTIONS"),
    }


def _command() -> str:
    """Give the command's full path, since `make run` installs it in a folder that is on nobody's path."""
    return shlex.quote(shutil.which("jevboard", path=sysconfig.get_path("scripts")) or "jevboard")


def _sort_config(document: Document) -> str:
    """Write the file's questions in the one shape that jev-sort reads, or nothing if the file lacks them."""
    questions = {}
    for qid, question in document.get("definitions", {}).items():
        questions[qid] = {"kind": question["type"]} | {key: question[key] for key in question.keys() & {"instructions"}}
        if criteria := {"choice": "options", "score": "levels"}.get(question["type"]):
            questions[qid][criteria] = question["criteria"]
    config = {"model": document["model"], "questions": questions}
    return json.dumps(config, indent=2, ensure_ascii=False) if questions else ""


def _code(template: str, slug: str, channel: str, document: Document, own_questions: str = "QUESTIONS") -> str:
    """Write the code that uses a file. If the file does not define its questions, the caller must."""
    (assign, passed, comment), field = _SYNTAX[template], field_of(grouped_by(document))
    return template.format(
        meta=", meta" if field else "",
        passed=passed if field else "",
        needs=f"{comment} each {json.dumps(field)} in meta has its own gate" if field else "",
        address=json.dumps(absolute_url("")),
        slug=json.dumps(slug),
        channel="" if channel == PRODUCTION else f", channel{assign}{json.dumps(channel)}",
        questions="gates.questions" if document.get("definitions") else own_questions,
    )
