"""Synthetic support tickets, with the questions, baseline and goal of the sample project."""

import random
from typing import Any

from app.housekeeping.sample import phrases
from jevboard.jev.demo import DEMO_ALIAS

_LEVELS = ["negative", "neutral", "positive"]

QUESTIONS: dict[str, Any] = {
    "model": DEMO_ALIAS,
    "questions": {
        "team": {
            "kind": "choice",
            "instructions": "Which team should handle this ticket?",
            "options": {
                "billing": "payments, invoices and refunds",
                "tech": "bugs, errors and outages",
                "sales": "questions before a purchase",
                "account": "signing in, passwords and permissions",
            },
        },
        "urgent": {"kind": "noul", "instructions": "Does the message convey urgency?"},
        "sentiment": {"kind": "score", "instructions": "Overall customer sentiment", "levels": _LEVELS},
    },
}

# It leaves out the sentiment, which the demo model is too unsure of, and which so held most rows back.
REWORDED_QUESTIONS: dict[str, Any] = {
    "model": DEMO_ALIAS,
    "questions": {
        "team": {
            "kind": "choice",
            "instructions": "Route this ticket to the team that can resolve it.",
            "options": {
                "billing": "payments, invoices and refunds: an amount that we took, promised or left off",
                "tech": "bugs, errors and outages, such as pictures, templates or dates that show wrongly",
                "sales": "questions before a purchase, from people who are choosing a vendor or have yet to decide",
                "account": "signing in, passwords and permissions: roles, and users who were deactivated",
            },
        },
        "urgent": {"kind": "noul", "instructions": "Is the customer upset, or in a hurry?"},
    },
}

BASELINE: dict[str, Any] = {
    "name": "keywords",
    "questions": {
        "team": {
            "rules": [
                {"any": ["invoice", "refund", "charge", "payment", "card", "receipt"], "then": "billing"},
                {"any": ["password", "account", "sign in", "log in", "admin", "access"], "then": "account"},
                {"any": ["quote", "demo", "trial", "price", "pricing", "plan", "discount"], "then": "sales"},
            ],
            "default": "tech",
        },
        "urgent": {
            "rules": [{"any": ["urgent", "asap", "immediately", "deadline", "today", "emergency"], "then": True}],
            "default": False,
        },
        "sentiment": {
            "rules": [
                {"any": ["unacceptable", "frustrat", "terrible", "disappoint", "ridiculous"], "then": "negative"},
                {"any": ["love", "great", "excellent", "happy", "appreciate"], "then": "positive"},
            ],
            "default": "neutral",
        },
    },
}

GOAL: dict[str, Any] = {"target_accuracy": 0.92, "certify": 0.95}

# Shares of the tickets.
_URGENT = 0.32
_TWO_TOPICS = 0.12
_ABOUT_THE_LAUNCH = 0.25
_VAGUE_SUBJECT = 0.25
_LONG = 0.05
_REPEATED = 0.01
_MISLABELED = 0.01
_UNLABELED = 0.05


def tickets(count: int, seed: int, *, launched: bool = False) -> list[dict[str, Any]]:
    """Make labeled rows, the same for the same seed. As in real data, a few labels are wrong or missing.

    Once a receipt scanner has been `launched`, some tickets are about its faults, in words that sound like billing.
    """
    chance = random.Random(seed)
    rows: list[dict[str, Any]] = []
    for _ in range(count):
        if rows and chance.random() < _REPEATED:
            rows.append({part: dict(fields) for part, fields in chance.choice(rows).items()})
            continue
        truth = {
            "team": chance.choices(list(phrases.TOPICS), [30, 32, 18, 20])[0],
            "urgent": chance.random() < _URGENT,
            "sentiment": chance.choices(_LEVELS, [33, 42, 25])[0],
        }
        meta = {
            "channel": chance.choices(["email", "chat", "web form"], [5, 3, 2])[0],
            "plan": chance.choices(["starter", "team", "business"], [4, 4, 2])[0],
            "synthetic": True,
        }
        topics = phrases.TOPICS[str(truth["team"])]
        if launched and chance.random() < _ABOUT_THE_LAUNCH:
            truth["team"], topics = "tech", phrases.LAUNCH_TOPICS
        state = _state(chance, truth, topics, chat=meta["channel"] == "chat")
        rows.append({"state": state, "labels": _labels(chance, truth), "meta": meta})
    return rows


def _state(
    chance: random.Random, truth: dict[str, Any], topics: list[tuple[str, str]], *, chat: bool
) -> dict[str, str]:
    # Earlier topics come up more often: a team's plain ones are listed before its misleading ones.
    subject, topic = chance.choices(topics, range(len(topics), 0, -1))[0]
    # People in a chat seldom give a subject, which makes it the harder slice.
    if chance.random() < _VAGUE_SUBJECT * (3 if chat else 0.5):
        subject = chance.choice(phrases.VAGUE_SUBJECTS)
    sentences = [topic]
    if chance.random() < _TWO_TOPICS:
        other = chance.choice([team for team in phrases.TOPICS if team != truth["team"]])
        sentences += [chance.choice(phrases.ASIDES), chance.choice(phrases.TOPICS[other])[1]]
    background = chance.randint(6, 10) if chance.random() < _LONG else chance.choice([0, 0, 1])
    sentences += chance.sample(phrases.BACKGROUND, background)
    remarks = [chance.choice(phrases.URGENCY[truth["urgent"]]), chance.choice(phrases.TONE[truth["sentiment"]])]
    chance.shuffle(remarks)
    body = [chance.choice(phrases.GREETINGS), *sentences, *remarks, chance.choice(phrases.CLOSINGS)]
    values = {slot: chance.choice(options) for slot, options in phrases.SLOTS.items()}
    return {"subject": subject.format_map(values), "body": " ".join(filter(None, body)).format_map(values)}


def _labels(chance: random.Random, truth: dict[str, Any]) -> dict[str, Any]:
    possible: dict[str, list[Any]] = {"team": list(phrases.TOPICS), "urgent": [False, True], "sentiment": _LEVELS}
    labels = {}
    for qid, label in truth.items():
        if chance.random() < _MISLABELED:
            label = chance.choice([other for other in possible[qid] if other != label])
        if qid == "team" or chance.random() >= _UNLABELED:
            labels[qid] = label
    return labels
