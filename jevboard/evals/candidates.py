"""Candidates: fixing how far one may reach before any label is read, and measuring a file on production's rows.

Audits label only what the live gate acted on. A candidate may be confident, and wrong, exactly on the other rows, so
every row that it could cover needs a label. `reach_of` chooses those rows from confidences alone.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from jevboard.evals.applying import leading_gates
from jevboard.evals.arrays import Mask, every, some
from jevboard.evals.contract import Document, FileGate, gates_in, grouped_by, handled_by_policy
from jevboard.evals.evidence import confidence_under, floor_of, passing, rows_for
from jevboard.evals.intervals import Range, ratio, wilson
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import NONE_OF_THESE, Lists, Question, Questions, gated_ids, gold_names, label_names
from jevboard.evals.samples import NEVER
from jevboard.evals.significance import binomial_rise

USUAL_STEP = 0.05  # of all rows: by default, a candidate may cover this much more than the live gate
_ROOM_LEVEL = 0.025  # that a first candidate is tested at


@dataclass(frozen=True)
class Handling:
    """What a file does on some rows: it acts on `acted` of `rows`. `accuracy` is of the `labeled` ones among those."""

    rows: int
    acted: int
    coverage: float
    labeled: int
    accuracy: float | None
    accuracy_range: Range


def shares_of_risk(number: int) -> int:
    """Give the number by which a candidate divides the chance of a wrong certificate, from its place in the line.

    People try candidates one after another and stop at one that passes. These parts add up to under the whole however
    many follow, and a later candidate changes no earlier one's gate.

    >>> [shares_of_risk(number) for number in (1, 2, 3)]
    [2, 6, 12]
    """
    return number * (number + 1)


def row_gates(document: Document) -> list[FileGate]:
    """List the gates by which a file acts on rows. A file of yes cut-points alone goes by the first of them."""
    return leading_gates(document) or [gate for gate in gates_in(document) if gate.type == "yes"][:1]


def acted_on(document: Document, outcomes: Outcomes) -> Mask:
    """Mark the rows that a file acts on, labeled or not. A row passes its group's gate, or else every leading gate."""
    if not (gates := row_gates(document)):
        return np.zeros(len(outcomes), np.bool_)
    return (some if gates[0].promise else every)(passing(outcomes, gate) for gate in gates)


def handling_of(document: Document, outcomes: Outcomes) -> Handling:
    acted = acted_on(document, outcomes)
    labeled, wrong = _judged(document, outcomes)
    judged, right = int((acted & labeled).sum()), int((acted & labeled & ~wrong).sum())
    coverage = ratio(int(acted.sum()), len(outcomes)) or 0.0
    return Handling(len(outcomes), int(acted.sum()), coverage, judged, ratio(right, judged), wilson(right, judged))


def live_coverage(document: Document, logged: Outcomes | None) -> float:
    """Give the share that the live file acts on: of its `logged` answers if there are any, or else as published."""
    if logged:
        return float(acted_on(document, logged).mean())
    return handled_by_policy(document) or min((gate.handled for gate in row_gates(document)), default=0.0)


def usual_coverage(document: Document, logged: Outcomes | None) -> float:
    return round(min(1.0, live_coverage(document, logged) + USUAL_STEP), 4)


def reach_of(document: Document, logged: Outcomes | None, candidate: Outcomes, coverage: float) -> Mask:
    """Mark the rows at or above a candidate's loosest gate: the one that comes nearest to `coverage` of all rows.

    `document` is the live file. Where that has several gates, for groups or for Nouls, each gains the same part of
    what it escalates today. Answers that always escalate count as escalated, but are within reach where they are
    confident, since readers that ignore the policy act on them. No label is read.
    """
    live, reach = live_coverage(document, logged), np.zeros(len(candidate), np.bool_)
    yes_cuts = [gate for gate in gates_in(document) if gate.type == "yes"]
    for gate in [*row_gates(document), *yes_cuts, *_groups_without_a_gate(document, candidate)]:
        share = gate.handled
        if logged and (own := rows_for(logged, gate)).any():
            share = float(passing(logged, gate)[own].mean())
        if gate in yes_cuts and gate not in row_gates(document):
            wanted = share * max(coverage / max(live, 1e-9), 1.0)  # a few flagged rows must not become a large share
        elif coverage > live:
            wanted = share + (1 - share) * (coverage - live) / (1 - live)
        else:
            wanted = share * coverage / live
        for each in _as_asked(gate, candidate.source.questions):
            reach |= _most_confident(candidate, each, wanted)
    return reach


def rows_to_label(document: Document, candidate: Outcomes, reach: Mask, added: Lists | None = None) -> Mask:
    """Mark the rows that people must label: those within reach that lack a label, or whose label may be outdated.

    A limit on misses is a share of all rows that truly have an answer, so it needs every row labeled.
    An `added` option outdates the labels that it takes rows from.
    """
    lacking = ~candidate.labeled(candidate.columns)
    for qid, names in (added or {}).items():
        column = candidate.columns[qid]
        lacking |= np.isin(column.gold, column.gold[candidate.listed({qid: names})])
    return lacking if any(gate.missed for gate in gates_in(document)) else lacking & reach


def has_room(document: Document, logged: Outcomes, reach: Mask) -> bool:
    """Say whether the live answers look good enough to be certified down to `reach`, which is more than is acted on.

    A row with no label is taken to be right as often as it is confident.
    """
    if not (gates := row_gates(document)) or not (reach & ~acted_on(document, logged)).any():
        return False
    labeled, wrong = _judged(document, logged)
    confidence = np.minimum.reduce([confidence_under(logged, gate) for gate in gates])
    reach = reach & ~logged.listed(gates[0].escalate)
    errors = math.ceil((wrong & labeled & reach).sum() + (1 - confidence[reach & ~labeled].clip(0)).sum())
    rows = int(reach.sum())
    return binomial_rise(rows - errors, rows, max(map(floor_of, gates))) <= _ROOM_LEVEL


def labels_that_stand(labeled_as: Question | None, live: Question | None, new: Question) -> list[str]:
    """Name the labels of a question that mean the same under a candidate's `new` form of it.

    Where the options change, an option that is gone or is described anew has changed with them, and a new option may
    fit a row that none did. A Score's levels are one scale, so changing any changes all.
    """
    if labeled_as is None or labeled_as["type"] != new["type"]:
        return []
    before, after = label_names(labeled_as), label_names(new)
    if before == after or (new["type"] == "choice" and set(before) == set(after)):
        return gold_names(new)
    if new["type"] != "choice":
        return []
    described = (live if live and live["type"] == "choice" else labeled_as)["criteria"]
    same = [name for name in before if name in after and described.get(name) == new["criteria"][name]]
    return same + [NONE_OF_THESE] * (set(after) <= set(before))


def added_options(labeled_as: Questions, new: Questions) -> Lists:
    """Find each Choice's options that are new and replace none."""
    choices = [qid for qid in new if qid in labeled_as and new[qid]["type"] == labeled_as[qid]["type"] == "choice"]
    options = {qid: (set(label_names(labeled_as[qid])), set(label_names(new[qid]))) for qid in choices}
    return {qid: sorted(after - before) for qid, (before, after) in options.items() if before < after}


def _judged(document: Document, outcomes: Outcomes) -> tuple[Mask, Mask]:
    """Mark the rows that have a label for each question that decides them, and the rows where one of those is wrong."""
    labeled, wrong = np.ones(len(outcomes), np.bool_), np.zeros(len(outcomes), np.bool_)
    for gate in row_gates(document):
        for column in (outcomes.columns[qid] for qid in gate.questions):
            labeled &= column.labeled
            wrong |= column.gold != 1 if gate.type == "yes" else column.miss > document.get("tolerance", 0)
    return labeled, wrong


def _most_confident(outcomes: Outcomes, gate: FileGate, share: float) -> Mask:
    """Mark a gate's rows down to the tie that brings its coverage nearest to `share`. That is the first at least."""
    own, confidence = rows_for(outcomes, gate), np.round(confidence_under(outcomes, gate), 12)
    coverable = own & (confidence > NEVER) & ~outcomes.listed(gate.escalate)
    negated, counts = np.unique(-confidence[coverable], return_counts=True)
    if not len(counts):
        return coverable
    within: Mask = own & (confidence >= -negated[np.abs(counts.cumsum() - share * own.sum()).argmin()])
    return within


def _as_asked(gate: FileGate, questions: Questions) -> list[FileGate]:
    """Give the gates that take a live gate's place under a candidate's questions, of which there may be more."""
    if gate.promise or gate.type == "yes":
        return [gate]
    if ids := gated_ids(questions):
        return [replace(gate, questions=ids)]
    return [replace(gate, questions=[qid]) for qid in questions]


def _groups_without_a_gate(document: Document, outcomes: Outcomes) -> list[FileGate]:
    """Make a gate that covers nothing for each group that the live policy escalates whole, or has not met."""
    if not (by := grouped_by(document)) or not (gates := row_gates(document)):
        return []
    served = {value for gate in gates for value in gate.values}
    others = [name for name in outcomes.grouping(by).names if name not in served]
    return [replace(gates[0], values=others, threshold=math.inf, handled=0.0)] if others else []
