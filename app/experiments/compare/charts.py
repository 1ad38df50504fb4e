"""Both runs' risk-coverage curves on one chart."""

from typing import Any

from app.core.kit import charts
from app.core.kit.wording import cut, target
from app.experiments.compare.service import RunPair
from jevboard.evals.curves import Curve, Point

_POINTS = 120
_STYLES = (("A", charts.ACCENT, "solid"), ("B", charts.SECOND, "dash"))
_FEWEST_FOR_SCALE = 10  # a gate that covers fewer rows may be anywhere, and would flatten the rest


def curves(comparison: RunPair, qid: str) -> charts.Figure:
    """Draw both runs' curves on the paired rows. A large marker is each run's gate at the common target."""
    terms, pairing = comparison.terms, comparison.pairing(qid)
    traces, accuracies = [], [terms.target]
    for sample, gate, (name, colour, dash) in zip(pairing.samples, pairing.gates, _STYLES, strict=True):
        curve = Curve(sample.merged(), terms.tolerance)
        points = [curve.point(index) for index in curve.spread(_POINTS)]
        steady = [point for point in points if point.covered >= _FEWEST_FOR_SCALE] or points
        accuracies += [point.accuracy or 0.0 for point in steady]
        line = {"mode": "lines+markers", "line": {"color": colour, "dash": dash}, "marker": {"size": 4}}
        traces.append(_trace(name, points) | line)
        if gate:
            marker = {"mode": "markers", "marker": {"color": colour, "size": 11}, "showlegend": False}
            traces.append(_trace(name, [gate]) | marker)
    margin = max(0.01, (1 - min(accuracies)) / 12)
    return charts.figure(
        traces,
        charts.axis("Share handled", percent=True, range=[0, 1.02]),
        charts.axis("Accuracy on the handled rows", percent=True, range=[min(accuracies) - margin, 1 + margin / 2]),
        showlegend=True,
        shapes=[charts.level(terms.target, f"Goal {target(terms.target)}")],
    )


def _trace(name: str, points: list[Point]) -> dict[str, Any]:
    return {
        "name": name,
        "x": [round(point.coverage, 5) for point in points],
        "y": [round(point.accuracy or 0.0, 5) for point in points],
        "text": [f"gate {cut(point.cut)}, {point.covered:,} rows" for point in points],
        "hovertemplate": name + ": %{text}<br>handles %{x:.1%} at %{y:.1%}<extra></extra>",
    }
