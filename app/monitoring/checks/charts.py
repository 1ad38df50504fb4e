"""Gates then and now, and over time."""

import hashlib
import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Check, ModelChange, Monitor
from app.core.db.tables.thresholds import ChannelMove, MoveKind, Revision
from app.core.kit import charts
from app.core.kit.charts import ACCENT, BAD, MUTED, SERIES, Figure
from app.core.kit.urls import url
from app.core.kit.wording import count, gate_name, percent, span
from app.monitoring.evidence.service import EvidenceLine
from app.runs.asking.remembered import remembered
from jevboard.evals.contract import promises_in
from jevboard.evals.drift import DriftStatus
from jevboard.evals.proof import moment_of
from jevboard.evals.running import Alarm

_MOST_CHECKS = 200
_MOST_GROUPS = 6  # in one chart, which shows the worst
_LEAST_EVIDENCE = 0.001
_LEAST_MARGIN = timedelta(minutes=2)
_HALF_A_DAY = 43_200_000  # in a date axis's milliseconds
_FAILING = {"accuracy": DriftStatus.DRIFTED, "coverage": DriftStatus.COVERAGE_DROPPED}
_LETTERS_ACROSS = 45  # of a caption, in a chart on a phone
_DASHES = ["solid", "dash", "dot", "dashdot"]
_ROWS_BEHIND = {"accuracy": "covered", "coverage": "n"}

Gate = dict[str, Any]


@dataclass(frozen=True)
class History:
    """`gate` is the one shown alone, if any, of `names`. Unless `whole`, the charts have only the worst groups."""

    checks: int
    names: list[str]
    gate: str | None
    accuracy: Figure
    coverage: Figure
    whole: bool


@dataclass(frozen=True)
class _Mark:
    moment: datetime
    text: str
    of_model: bool = False


def history_of(session: Session, monitor: Monitor, gate: str | None) -> History | None:
    """Chart a monitor's latest checks. It takes two to draw."""
    project_id, own = monitor.project_id, select(Check).filter_by(monitor_id=monitor.id, error=None)
    of_channel = ChannelMove.project_id == project_id, ChannelMove.channel == monitor.channel
    checks = list(session.scalars(own.order_by(Check.id.desc()).limit(_MOST_CHECKS)))
    checks.sort(key=lambda check: check.created_at)
    if len(checks) < 2:
        return None

    since = checks[0].created_at
    moves = select(ChannelMove).where(
        *of_channel, ChannelMove.created_at >= since, ChannelMove.action != MoveKind.REMOVE
    )
    changes = select(ModelChange).where(ModelChange.project_id == project_id, ModelChange.created_at >= since)
    marks = [_Mark(move.created_at, f"revision {move.revision}") for move in session.scalars(moves)]
    marks += [_Mark(change.created_at, change.after, of_model=True) for change in session.scalars(changes)]
    names = list(dict.fromkeys(each["name"] for check in reversed(checks) for each in check.gates_in_order))
    gate = gate if gate in names else names[0] if len(names) == 1 else None
    groups = {each["name"]: each["accuracy"] for check in checks for each in check.gates if each.get("by")}
    worst_first = sorted(groups, key=lambda name: math.inf if groups[name] is None else groups[name])
    left_out = [] if gate else worst_first[_MOST_GROUPS:]
    drawn = [name for name in names if name not in left_out]
    accuracy, coverage = (_over_time(checks, drawn, gate, measure, marks) for measure in ("accuracy", "coverage"))
    return History(len(checks), names, gate, accuracy, coverage, whole=len(groups) <= _MOST_GROUPS)


@dataclass(frozen=True)
class Running:
    """A line of evidence as the running alarm sees it. `weights` has the gates that rows follow first.

    Of many groups it has those with the most evidence against them, and counts the rest as `left_out`.
    """

    weights: dict[str, Alarm]
    figure: Figure
    left_out: int


def running_of(session: Session, revision: Revision, audited: str | None, up_to: Check | None = None) -> Running | None:
    """Chart the evidence from a channel's audits, or else from runs, as it stands or as it stood at a check."""
    line = EvidenceLine.read(session, revision, audited, up_to_check=up_to.id if up_to else None)
    links = [url(f"/checks/{each.check_id}") for each in line.stored]
    # Weighing every row again would take most of a page's time. The key is a digest of all that the chart depends on.
    weighed = [(each.marks, each.counted, each.times, each.labels_a_year) for each in line.stored]
    digest = hashlib.sha256(pickle.dumps((revision.content, links, weighed))).digest()
    return remembered(("running alarm", digest), lambda: _running(line, links))


def _running(line: EvidenceLine, links: list[str]) -> Running | None:
    if not (weights := line.alarms()):
        return None
    groups = [gate.name for gate in promises_in(line.revision.document) if gate.by and gate.name in weights]
    left_out = sorted(groups, key=lambda name: (not weights[name].drifted, -weights[name].evidence))[_MOST_GROUPS:]
    weights = {name: weight for name, weight in weights.items() if name not in left_out}
    moments = [moment_of(batch.middle) for batch in line.batches]
    x = list(map(clock, moments))
    traces = [
        {
            "name": _label(name),
            "x": x,
            "y": [max(value, _LEAST_EVIDENCE) for value in weight.path],
            "mode": "lines+markers",
            "line": {"color": SERIES[place % len(SERIES)]},
            "text": [f"{_label(name)}: {value:.2g}, against an alarm at {weight.level:g}" for value in weight.path],
            "hoverinfo": "text",
            "links": links,
        }
        for place, (name, weight) in enumerate(weights.items())
    ]
    level = next(iter(weights.values())).level
    alarm = charts.level(level, "Alarm") | {"line": {"color": BAD, "width": 1, "dash": "dash"}}
    limits = [math.log10(_LEAST_EVIDENCE / 2), math.log10(max(each.level for each in weights.values()) * 8)]
    y = charts.axis("Signs of a fall", type="log", range=limits, dtick=2, tickformat="~g")
    x_axis = time_axis(moments)
    figure = charts.figure(traces, x_axis, y, shapes=[alarm, charts.level(1, "Recovered")], showlegend=True)
    return Running(weights, figure, len(left_out))


def then_and_now(gates: Sequence[Gate], measure: str) -> Figure:
    """Chart each gate's two estimates, one above the other, with their ranges. A limit on misses has no coverage."""
    left_out = [gate["name"] for gate in gates if gate.get("by")][_MOST_GROUPS:]
    left_out += [gate["name"] for gate in gates if gate["type"] == "missed" and measure == "coverage"]
    gates = [gate for gate in gates if gate["name"] not in left_out]
    traces = []
    for side, name, shift in (("then", "When published", -0.14), ("now", "In this check", 0.14)):
        known = [(place, gate) for place, gate in enumerate(gates) if gate[side][measure] is not None]
        shares = [gate[side][measure] for _, gate in known]
        ranges = [gate[side][f"{measure}_range"] for _, gate in known]
        colour = MUTED if side == "then" else ACCENT
        bars = {
            "array": [high - share for share, (_, high) in zip(shares, ranges, strict=True)],
            "arrayminus": [share - low for share, (low, _) in zip(shares, ranges, strict=True)],
        }
        traces.append(
            {
                "name": name,
                "x": shares,
                "y": [place + shift for place, _ in known],
                "mode": "markers",
                "marker": {"color": colour, "size": 8, "symbol": "circle-open" if side == "then" else "circle"},
                "error_x": bars | {"color": colour, "width": 0, "thickness": 1.5},
                "text": [_figures(gate, side, measure) for _, gate in known],
                "hoverinfo": "text",
            }
        )
    names = [_label(gate["name"]) for gate in gates]
    places = list(range(len(gates)))
    y = charts.axis(None, range=[len(gates) - 0.5, -0.5], showgrid=False, tickvals=places, ticktext=names)
    return charts.figure(traces, charts.axis(None, percent=True), y, showlegend=True)


def _over_time(checks: Sequence[Check], names: list[str], only: str | None, measure: str, marks: list[_Mark]) -> Figure:
    traces = []
    for place, name in enumerate(names):
        points = [(c, g) for c in checks for g in c.gates if g["name"] == name and g["now"][measure] is not None]
        if only not in (None, name) or not points:
            continue
        x, gates = [clock(check.created_at) for check, _ in points], [gate for _, gate in points]
        colour, dash = SERIES[place % len(SERIES)], _DASHES[place // len(SERIES) % len(_DASHES)]
        if only:
            low, high = zip(*(gate["now"][f"{measure}_range"] for gate in gates), strict=True)
            traces.append(charts.band(x, list(low), list(high)))
            traces.append(_steps("When published", x, [gate["then"][measure] for gate in gates], "solid"))
            if measure == "accuracy" and any(gate["target"] for gate in gates):
                traces.append(_steps("Goal", x, [gate["target"] for gate in gates], "dot"))
        traces.append(_series(points, measure, _label(name), colour) | {"line": {"color": colour, "dash": dash}})
    failed = [
        (check, gate)
        for check in checks
        for gate in check.gates
        if only in (None, gate["name"]) and gate["name"] in names and gate["status"] == _FAILING[measure]
    ]
    ring = {"color": BAD, "size": 13, "symbol": "circle-open", "line": {"width": 2}}
    if failed:
        traces.append(_series(failed, measure, "Failed", BAD) | {"mode": "markers", "marker": ring})
    x_axis = time_axis(_moments(marks, checks)) | {"anchor": "free", "position": 0}
    marked = {
        "shapes": [_upright(mark) for mark in marks],
        "annotations": [_caption(mark) for mark in _apart(marks, checks)],
    }
    y_axis = charts.axis(None, percent=True, domain=[0.15 if marks else 0, 1])  # the captions go under the data
    return charts.figure(traces, x_axis, y_axis, showlegend=True, **marked)


def _series(points: Sequence[tuple[Check, Gate]], measure: str, name: str, colour: str) -> dict[str, Any]:
    return {
        "name": name,
        "x": [clock(check.created_at) for check, _ in points],
        "y": [gate["now"][measure] for _, gate in points],
        "mode": "lines+markers",
        "marker": {"color": colour, "size": 5},
        "text": [
            f"{_figures(gate, 'now', measure)}<br>{gate['status']}, revision {check.revision}"
            f"<br>{check.created_at:%d %b %Y, %H:%M} UTC, by {charts.label(check.author[:60])}"
            for check, gate in points
        ],
        "hoverinfo": "text",
        "links": [url(f"/checks/{check.id}") for check, _ in points],
    }


def _steps(name: str, x: list[str], y: list[float | None], dash: str) -> dict[str, Any]:
    line = {"color": MUTED, "width": 1, "shape": "hv", "dash": dash}
    return {"name": name, "x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"}


def _figures(gate: Gate, side: str, measure: str) -> str:
    figures = gate[side]
    estimate = f"{percent(figures[measure])} ({span(figures[f'{measure}_range'])})"
    return f"{_label(gate['name'])}: {estimate} on {count(figures[_ROWS_BEHIND[measure]], 'row')}"


def _upright(mark: _Mark) -> dict[str, Any]:
    x, line = clock(mark.moment), {"color": MUTED, "width": 1, "dash": "dash" if mark.of_model else "dot"}
    return {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x, "line": line, "layer": "below"}


def _moments(marks: list[_Mark], checks: Sequence[Check]) -> list[datetime]:
    return [check.created_at for check in checks] + [mark.moment for mark in marks]


def _shown(moments: list[datetime]) -> tuple[datetime, datetime]:
    """Give the ends of a time axis. Left to itself, an axis around one moment is marked in milliseconds."""
    margin = max((max(moments) - min(moments)) / 20, _LEAST_MARGIN)
    return min(moments) - margin, max(moments) + margin


def time_axis(moments: list[datetime]) -> dict[str, Any]:
    limits = list(map(clock, _shown(moments)))
    formats = [
        {"dtickrange": [None, _HALF_A_DAY], "value": "%d %b %H:%M"},
        {"dtickrange": [_HALF_A_DAY, None], "value": "%d %b"},
    ]
    return charts.axis(None, type="date", showgrid=False, nticks=4, tickangle=0, range=limits, tickformatstops=formats)


def _apart(marks: list[_Mark], checks: Sequence[Check]) -> list[_Mark]:
    """Keep the marks that have room for a caption. Of several that are close together, the latest has it."""
    first, last = _shown(_moments(marks, checks))
    per_letter = (last - first) / _LETTERS_ACROSS
    kept: list[_Mark] = []
    for mark in sorted(marks, key=lambda mark: mark.moment, reverse=True):
        in_line = (each for each in kept if each.of_model == mark.of_model)
        if all(each.moment - mark.moment > per_letter * (len(_label(each.text)) + 1) for each in in_line):
            kept.append(mark)
    return [mark for mark in marks if mark in kept]


def _caption(mark: _Mark) -> dict[str, Any]:
    """Caption a mark. A new model and the revision that answers it are often close, so each kind has its line."""
    place = {"x": clock(mark.moment), "y": 0, "yref": "paper", "xanchor": "right", "yanchor": "bottom"}
    return place | {"yshift": 14 * mark.of_model, "showarrow": False, "text": _label(mark.text), "font": {"size": 11}}


def _label(name: str) -> str:
    return charts.label(gate_name(name if len(name) <= 30 else f"{name[:18]}…{name[-11:]}"))


def clock(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S.%f}"[:-3]
