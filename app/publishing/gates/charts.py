"""The explorer's figures, and the figures for each of its slider positions, which explorer.js shows as they move."""

import math
from collections.abc import Sequence
from typing import Any

from app.core.kit import charts, wording
from app.core.kit.charts import Figure
from app.core.kit.numbers import share_as_typed
from app.publishing.gates.cascade import Whole
from app.publishing.gates.explorer import Costs, Explorer
from jevboard.evals.contract import FileGate
from jevboard.evals.costs import monthly_cost
from jevboard.evals.curves import Point

_STEADY_ROWS = 10  # the axis does not stretch for the swings of gates that cover fewer


def curve_chart(explorer: Explorer, marks: dict[str, float]) -> Figure:
    """Draw the curve with the thresholds in `marks`. The chosen gate is the last trace, and the first shape."""
    points, chosen, target = explorer.points, explorer.chosen, explorer.gate.target
    x_title, y_title = _axes(explorer)
    x, y = [point.coverage for point in points], [point.accuracy for point in points]
    low, high = ([point.accuracy_range[side] for point in points] for side in (0, 1))
    line = _line(x, y, [point.cut for point in points], "%{y:.1%} on %{x:.1%} of rows")
    styles = {"Best estimate": ("circle-open", charts.SECOND), "Certified": ("diamond-open", charts.GOOD)}
    marked = {name: explorer.curve.at(threshold) for name, threshold in marks.items()}
    traces = [charts.band(x, low, high), line]
    traces += [_mark(name, at.coverage, at.accuracy, *styles[name]) for name, at in marked.items()]
    traces.append(_chosen(chosen.coverage, chosen.accuracy))

    steady = [point.accuracy for point in points if point.covered >= _STEADY_ROWS]
    floor = min(value for value in (*steady, chosen.accuracy, target, 0.99) if value is not None)
    margin = (1 - floor) * 0.25
    shapes = [_upright(chosen.coverage), _goal_line(target)]
    y_axis = charts.axis(y_title, percent=True, range=[max(-0.02, floor - margin), 1 + margin / 4])
    return _figure(traces, x_title, y_axis, shapes)


def cost_chart(explorer: Explorer, costs: Costs) -> Figure:
    x, y = [cost.coverage for cost in costs.points], [cost.total for cost in costs.points]
    traces = [
        _line(x, y, [cost.threshold for cost in costs.points], "%{y:$,.2f} a month"),
        _mark("Cheapest", costs.cheapest.coverage, costs.cheapest.total, "diamond-open", charts.GOOD),
        _chosen(costs.chosen.coverage, costs.chosen.total),
    ]
    shapes = [_upright(costs.chosen.coverage), charts.level(costs.escalating_all.total, "Escalating everything")]
    return _figure(traces, _axes(explorer)[0], charts.axis("Cost a month", tickprefix="$", rangemode="tozero"), shapes)


def whole_chart(whole: Whole) -> Figure:
    costs, accuracies = [point.cost for point in whole.points], [point.accuracy for point in whole.points]
    marks = [
        ("Jev alone", whole.jev_alone, "square-open", charts.MUTED),
        ("The fallback alone", whole.fallback_alone, "triangle-up-open", charts.SECOND),
        ("Cheapest at the goal", whole.cheapest, "diamond-open", charts.GOOD),
    ]
    traces = [
        _line(costs, accuracies, [point.threshold for point in whole.points], "%{y:.1%} for %{x:$,.2f}"),
        *(_mark(name, at.cost, at.accuracy, symbol, colour) for name, at, symbol, colour in marks if at),
        _chosen(whole.chosen.cost, whole.chosen.accuracy),
    ]
    x, y = charts.axis("Cost of 1,000 rows", tickprefix="$"), charts.axis("Accuracy of the whole", percent=True)
    return charts.figure(traces, x, y, shapes=[_goal_line(whole.target)], showlegend=True)


def step_of(explorer: Explorer, point: Point, published: FileGate | None) -> dict[str, Any]:
    """Describe one slider position. `texts` go to the elements whose `data-live` names them.

    The accuracy is the one that publishing would record: the guard's at the `published` gate, and a count elsewhere.
    """
    same = published is not None and explorer.curve.gate_at(published.threshold) == explorer.curve.gate_at(point.cut)
    measured = published if published and same else point
    right, all_right = point.covered - point.wrong, explorer.yeses
    texts = {
        "cut": wording.cut(point.threshold),
        "coverage": wording.percent(point.coverage),
        "covered": wording.number(point.covered),
        "accuracy": wording.percent(measured.accuracy),
        "range": wording.span(measured.accuracy_range) if point.covered else wording.NOTHING,
        "wrong": wording.number(point.wrong),
        "per_thousand": wording.number(1000 * point.wrong / point.n, 1),
        "escalation": wording.percent(point.escalation),
        "escalated": wording.number(point.n - point.covered),
        "recall": wording.percent(right / all_right if all_right else None),
        "caught": wording.number(right),
    }
    step = {"cut": point.cut, "coverage": point.coverage, "accuracy": point.accuracy, "texts": texts}
    if explorer.prices:
        gate = explorer.curve.gate_at(point.cut)
        step["cost"] = cost = monthly_cost(explorer.curve, gate, explorer.prices, explorer.harm).total
        texts["cost"] = monthly(cost)
    return step


def target_steps(explorer: Explorer, tries: int) -> list[dict[str, Any]]:
    """List the target slider's positions, with the step that each picks. They start where every row would pass."""
    target = explorer.gate.target
    start = min(explorer.points[-1].accuracy or 0.0, target or 1.0)
    stride = 1 if start >= 0.94 else 5 if start >= 0.5 else 10  # thousandths
    first = max(10, math.floor(start * 100 - 1) * 10)
    targets = sorted({thousandths / 1000 for thousandths in range(first, 1001, stride)} | {target or 1.0})
    return [
        {"target": each, "typed": share_as_typed(each), "text": wording.target(each), "step": step}
        for each, step in zip(targets, explorer.picks(targets, tries), strict=True)
    ]


def monthly(cost: float) -> str:
    """Write a month's cost. From $100 it has no cents, since a projection is not that exact."""
    return f"${cost:,.0f}" if cost >= 100 else wording.dollars(cost)


def _axes(explorer: Explorer) -> tuple[str, str]:
    return ("Rows flagged", "Precision") if explorer.gate.type == "yes" else ("Rows handled", "Accuracy")


def _figure(traces: list[dict[str, Any]], x_title: str, y: dict[str, Any], shapes: list[dict[str, Any]]) -> Figure:
    # Most answers can be tied at 1.0, and then no gate covers less than they do.
    least = min(value for trace in traces for value in trace["x"])
    margin = max(1 - least, 0.1) / 40
    x = charts.axis(x_title, percent=True, range=[least - margin, 1 + margin], showspikes=False)
    # Hovering by x alone lets a click anywhere in the plot choose the nearest gate.
    figure = charts.figure(traces, x, y, shapes=shapes, hovermode="x", hoverdistance=-1, showlegend=True)
    figure["layout"]["legend"] |= {"itemclick": False, "itemdoubleclick": False}
    return figure


def _line(x: list[float], y: list[Any], thresholds: Sequence[float | None], hover: str) -> dict[str, Any]:
    return {
        "x": x,
        "y": y,
        "text": [f"Gate {wording.cut(threshold)}" for threshold in thresholds],
        "links": [f"?threshold={threshold!r}" for threshold in thresholds],
        "mode": "lines" if len(x) > 30 else "lines+markers",
        "line": {"color": charts.ACCENT, "width": 2},
        "marker": {"size": 5},
        "hovertemplate": f"%{{text}}: {hover}<extra></extra>",
        "showlegend": False,
    }


def _mark(name: str, x: float, y: float | None, symbol: str, colour: str) -> dict[str, Any]:
    marker = {"symbol": symbol, "size": 17, "color": colour, "line": {"width": 2}}
    return {"x": [x], "y": [y], "name": name, "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def _chosen(x: float, y: float | None) -> dict[str, Any]:
    marker = {"size": 11, "color": charts.ACCENT, "line": {"width": 2, "color": "var(--surface)"}}
    return {"x": [x], "y": [y], "name": "This gate", "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def _goal_line(target: float | None) -> dict[str, Any]:
    return charts.level(target or 0, f"Goal {wording.target(target)}") | {"visible": target is not None}


def _upright(x: float) -> dict[str, Any]:
    line = {"type": "line", "yref": "paper", "x0": x, "x1": x, "y0": 0, "y1": 1, "layer": "below"}
    return line | {"line": {"color": charts.ACCENT, "width": 1}, "opacity": 0.5}
