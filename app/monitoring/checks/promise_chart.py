"""The chart of a channel's accuracy and its range against its promise, over the revisions that it has served."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.thresholds import ChannelMove, Revision
from app.core.kit import charts
from app.core.kit.charts import ACCENT, BAD, MUTED, Figure
from app.core.kit.urls import url
from app.monitoring.alerts.health import ChannelHealth
from app.monitoring.checks.charts import clock, time_axis
from app.monitoring.evidence.service import batch_of, followed_by, in_order
from jevboard.evals.contract import FileGate, gated_in
from jevboard.evals.evidence import Batch, promised_gates
from jevboard.evals.health import recent_rows, weakest_proof
from jevboard.evals.health_facts import Proof
from jevboard.evals.health_words import estimate_in_words, floor_in_words
from jevboard.evals.proof import Estimate, gate_estimate

_MOST_BATCHES, _MOST_POINTS = 150, 16


@dataclass(frozen=True)
class _Point:
    """What the evidence showed once the rows of one more check had been added, and what those rows show `alone`."""

    at: datetime
    revision: int
    check_id: int
    proof: Proof
    evidence: Estimate
    alone: Estimate | None


def promise_chart(session: Session, health: ChannelHealth) -> Figure | None:
    """Chart a promise. Each point is the evidence of the 90 days up to it, so the last is the figure of its health.

    Of a policy's promises it follows the one that health names, through the revisions that made that promise.
    """
    if not (points := _points(session, health)):
        return None
    traces: list[dict[str, Any]] = []
    lines = [list(group) for _, group in groupby(points, lambda point: point.revision)]
    for own in lines:
        traces += [_range(own), _accuracy(own) | {"showlegend": not traces}]
    # The promise is drawn a little past the points, so that one point has a line to be read against.
    x_axis = time_axis([points[0].evidence.first, *(point.at for point in points)])
    x = [x_axis["range"][0], *(clock(point.at) for point in points), x_axis["range"][1]]
    floors = [point.proof.promise.floor for point in [points[0], *points, points[-1]]]
    promise = {"name": "Promise", "x": x, "y": floors, "mode": "lines", "hoverinfo": "skip"}
    traces.append(promise | {"line": {"color": MUTED, "width": 1.5, "dash": "dash", "shape": "vh"}})
    alone = [(point, point.alone) for point in points if point.alone]
    under = [(point, own) for point, own in alone if own.high < point.proof.promise.floor]
    traces.append(_alone(alone, "Each audit alone" if health.logged else "Each check alone", MUTED, "circle-open"))
    traces += [_alone(under, "Clearly under", BAD, "circle")] if under else []
    lowest = min(*floors, *(own.accuracy for _, own in alone), *(point.evidence.low for point in points))
    y_axis = charts.axis(None, percent=True, range=[lowest - 0.02, 1.003])
    captions = [_caption(own[0]) for own in lines] if len(lines) == 2 else []  # more would run into each other
    return charts.figure(traces, x_axis, y_axis, showlegend=True, annotations=captions)


def _points(session: Session, health: ChannelHealth) -> list[_Point]:
    channel = health.channel
    served = select(ChannelMove.revision).filter_by(project_id=channel.project_id, channel=channel.name)
    wanted = select(EvidenceBatch).filter_by(project_id=channel.project_id, proves=True)
    wanted = wanted.filter_by(channel=channel.name if health.logged else None).where(EvidenceBatch.revision.in_(served))
    stored = in_order(session.scalars(wanted.order_by(EvidenceBatch.id.desc()).limit(_MOST_BATCHES)).all()[::-1])
    revisions = select(Revision).filter_by(project_id=channel.project_id)
    gates = {
        revision.number: _charted(promised_gates(revision.document), health)
        for revision in session.scalars(revisions.where(Revision.number.in_({each.revision for each in stored})))
    }
    points, so_far, until = [], dict[int, list[Batch]](), dict[int, datetime]()
    for index, newest in enumerate(stored):
        so_far[newest.revision] = followed_by(so_far.get(newest.revision, []), newest)
        at = until[newest.revision] = max(newest.last_at, until.get(newest.revision, newest.last_at))
        if index < len(stored) - _MOST_POINTS:
            continue
        rows = recent_rows(so_far[newest.revision], at, next(iter(newest.answered_by), None))
        if (proof := weakest_proof(gates[newest.revision], rows)).evidence:
            alone = gate_estimate(proof.promise.gate, [batch_of(newest)])
            points.append(_Point(at, newest.revision, newest.check_id, proof, proof.evidence, alone))
    return sorted(points, key=lambda point: point.at)


def _charted(gates: list[FileGate], health: ChannelHealth) -> list[FileGate]:
    if len(health.promises) < 2 or not gated_in(health.channel.revision.document):
        return gates
    return [gate for gate in gates if gate.name == health.promises[0].gate]


def _caption(first: _Point) -> dict[str, Any]:
    """Name the revision whose line starts at this point."""
    place = {"x": clock(first.at), "y": 0, "yref": "paper", "yanchor": "bottom"}
    return place | {"text": f"Revision {first.revision}", "showarrow": False, "font": {"size": 11}}


def _range(points: list[_Point]) -> dict[str, Any]:
    return charts.band(
        [clock(point.at) for point in points],
        [point.evidence.low for point in points],
        [point.evidence.high for point in points],
    )


def _accuracy(points: list[_Point]) -> dict[str, Any]:
    bars = {
        "array": [point.evidence.high - point.evidence.accuracy for point in points],
        "arrayminus": [point.evidence.accuracy - point.evidence.low for point in points],
    }
    return {
        "name": "Accuracy, with its range",
        "x": [clock(point.at) for point in points],
        "y": [point.evidence.accuracy for point in points],
        "mode": "lines+markers",
        "line": {"color": ACCENT},
        "marker": {"color": ACCENT, "size": 6},
        "error_y": bars | {"color": ACCENT, "width": 0, "thickness": 1},
        "text": [
            f"Revision {point.revision}, up to {point.at:%d %b %Y}<br>{estimate_in_words(point.evidence)}"
            f"<br>Promises {floor_in_words(point.proof.promise.floor)}"
            for point in points
        ],
        "hoverinfo": "text",
        "links": [url(f"/checks/{point.check_id}") for point in points],
    }


def _alone(known: list[tuple[_Point, Estimate]], name: str, colour: str, symbol: str) -> dict[str, Any]:
    """Chart each check's own rows. A fall shows here before it moves the evidence of 90 days."""
    return {
        "name": name,
        "x": [clock(point.at) for point, _ in known],
        "y": [alone.accuracy for _, alone in known],
        "mode": "markers",
        "marker": {"color": colour, "symbol": symbol, "size": 8},
        "text": [f"Check {point.check_id}: {estimate_in_words(alone)}" for point, alone in known],
        "hoverinfo": "text",
        "links": [url(f"/checks/{point.check_id}") for point, _ in known],
    }
