"""Runs for tests: cache records in jev-eval's shape, so that both sides can be given the same answers."""

import gzip
import json
import random
from dataclasses import replace
from functools import cache

import numpy as np

from jevboard.evals.contract import build_document
from jevboard.evals.goals import Goal
from jevboard.evals.questions import json_chars
from jevboard.evals.recommend import recommend
from jevboard.evals.samples import WRONG, Sample
from jevboard.formats.cache_outcomes import score_cache
from jevboard.formats.hashes import pairing_hash
from tests.shared import RECORDED_SETS, shared

TEAM = {"type": "choice", "instructions": "Which team?", "criteria": {"billing": None, "tech": None, "sales": None}}
MOOD = {"type": "score", "instructions": "What mood?", "criteria": ["low", "fair", "good", "high"]}
URGENT = {"type": "noul", "instructions": "Is it urgent?"}
QUESTIONS = {"team": TEAM, "mood": MOOD, "urgent": URGENT}
RUNS = [*RECORDED_SETS, "generated", "unrounded"]


def record(row, qid, answer, gold, *, state=None, question=None, meta=None, model="jev-latest"):
    question, state = question or QUESTIONS[qid], f"state {row}" if state is None else state
    return {
        "model": model,
        "row": row,
        "state_hash": pairing_hash(state),
        "state_chars": json_chars(state),
        "id": qid,
        "type": question["type"],
        "question": question,
        "question_hash": pairing_hash(question),
        "answer": answer,
        "gold": gold,
        "meta": meta or {},
    }


def outcomes_of(records, versions=()):
    outcomes = score_cache(records).outcomes
    return replace(outcomes, source=replace(outcomes.source, versions=list(versions), as_sent=True))


@cache
def records_of(name):
    """One of RUNS: Jev's recorded answers, or generated ones."""
    if name not in RECORDED_SETS:
        return generated(0, decimals=None if name == "unrounded" else 2)
    with gzip.open(shared("data", name, "run.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def team_records(*groups, start=0):
    """Answers to `team`, from groups of (confidence, right rows, wrong rows). A confidence of None is no answer."""
    rows = [(confidence, index < right) for confidence, right, wrong in groups for index in range(right + wrong)]
    return [
        record(row, "team", None if stated is None else {"choice": "tech", "confidence": stated}, gold)
        for row, (stated, gold) in enumerate(((stated, "tech" if ok else "sales") for stated, ok in rows), start)
    ]


def said(*groups, start=0):
    """Answers to `team`, from groups of (option, confidence, right rows, wrong rows)."""
    rows = [(option, stated, at < right) for option, stated, right, wrong in groups for at in range(right + wrong)]
    return [
        record(
            row,
            "team",
            {"choice": option, "confidence": stated},
            option if ok else "tech" if option != "tech" else "sales",
        )
        for row, (option, stated, ok) in enumerate(rows, start)
    ]


def in_languages(start=0, **languages):
    """Answers to `team`, from the groups that `said` takes for each value of the meta field `language`."""
    records = []
    for name, groups in languages.items():
        records += [each | {"meta": {"language": name}} for each in said(*groups, start=start + len(records))]
    return records


def one_weak_option(start=0):
    return said(("billing", 1.0, 300, 0), ("sales", 1.0, 120, 80), ("tech", 0.6, 60, 40), start=start)


def team_run(*groups, start=0):
    return outcomes_of(team_records(*groups, start=start))


def urgent_records(*groups):
    """Answers to `urgent`, from groups of (P(yes), rows that are yes, rows that are no)."""
    rows = [(p, index < yes) for p, yes, no in groups for index in range(yes + no)]
    return [record(row, "urgent", {"noul": p}, gold) for row, (p, gold) in enumerate(rows)]


def generated(seed, rows=400, *, decimals=2, worse=0.0, start=0):
    """All three types, with partial labels and a few unanswered. Gold depends on the row alone, not on the seed.

    P(yes) is a multiple of 1/64 unless unrounded, so that p and 1 − p are one tie for jev-eval too.
    """
    chance, records = random.Random(seed), []
    for row in range(start, start + rows):
        facts = random.Random(row)
        state = f"state {row} " + "x" * facts.choice([0, 0, 600, 2500, 9000])
        meta = {"source": facts.choice(["email", "chat", 7, None])}
        for qid, labels in (("team", list(TEAM["criteria"])), ("mood", MOOD["criteria"]), ("urgent", [False, True])):
            gold = facts.choice(labels)
            if facts.random() < 0.05:
                continue
            confidence = min(1.0, chance.betavariate(3, 1) * 1.1)
            right = chance.random() < 0.55 + 0.45 * confidence - worse
            said = gold if right else chance.choice([label for label in labels if label != gold])
            stated = confidence if decimals is None else round(confidence, decimals)
            if qid == "urgent":
                half = confidence / 2 if decimals is None else round(confidence * 32) / 64
                answer = {"noul": 0.5 + half if said else 0.5 - half}
            elif qid == "mood":
                answer = {"score": abs(labels.index(said) - chance.random() * 0.4), "confidence": stated}
            else:
                answer = {"choice": said, "confidence": stated, "probabilities": {said: (1 + 2 * stated) / 3}}
            records.append(record(row, qid, None if chance.random() < 0.02 else answer, gold, state=state, meta=meta))
    return records


def answered(rows, questions, model):
    """Labeled rows, as a model answers them."""
    records = []
    for index, row in enumerate(rows):
        answers = model.ask(row["state"], questions).answers
        records += [
            record(index, qid, answers[qid], gold, state=row["state"], question=questions[qid], meta=row["meta"])
            for qid, gold in row["labels"].items()
        ]
    return outcomes_of(records, [model.version])


def sample_of(confidence, right, *, kind="choice", first=None):
    ones = np.ones(len(confidence), np.int32)
    miss = np.where(right, 0, WRONG).astype(np.uint8)
    return Sample(kind, np.asarray(confidence, float), miss, ones > 0 if first is None else first, ones)


def gates_of(outcomes, **goal):
    return {gate.name: gate for gate in recommend(outcomes.evidence(), Goal(**goal))}


def published(outcomes, **goal):
    """thresholds.json as a reader gets it: through JSON."""
    evidence, goal = outcomes.evidence(), Goal(**goal)
    return json.loads(json.dumps(build_document(evidence, goal, recommend(evidence, goal)), allow_nan=False))
