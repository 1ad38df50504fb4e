"""The report's figures."""

from collections.abc import Callable, Sequence

from app.core.kit import charts
from app.core.kit.charts import ACCENT, MUTED, Figure, axis
from app.core.kit.wording import count, cut, gist, percent, span
from jevboard.evals.calibration import Bin
from jevboard.evals.curves import Point
from jevboard.evals.mix import ConfidenceBin
from jevboard.evals.recalibration import Recalibration
from jevboard.evals.slices import Slice

_DIAGONAL = {
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": MUTED, "width": 1, "dash": "dot"},
    "hoverinfo": "skip",
}
_UNIT = [-0.02, 1.02]


def risk_coverage(curve: Sequence[Point], link: Callable[[Point], str] | None = None) -> Figure:
    """Draw accuracy against coverage, with its range. A click on a point opens that point's `link`."""
    x, y = [point.coverage for point in curve], [point.accuracy or 0.0 for point in curve]
    low, high = ([point.accuracy_range[edge] for point in curve] for edge in (0, 1))
    line = {
        "x": x,
        "y": y,
        "mode": "lines+markers",
        "line": {"color": ACCENT, "width": 2},
        "marker": {"size": 4 if len(curve) > 20 else 7},
        "hoverinfo": "text",
        "text": [
            f"Gate {cut(p.cut)}<br>handles {percent(p.coverage)}, {count(p.covered, 'row')}"
            f"<br>{percent(p.accuracy)} right ({span(p.accuracy_range)})"
            for p in curve
        ],
        "links": [link(point) for point in curve] if link else None,
    }
    # The first few rows have ranges so wide that they would flatten the rest.
    floor = min((edge for edge, share in zip(low, x, strict=True) if share >= 0.1), default=0.0)
    return charts.figure(
        [charts.band(x, low, high), line],
        axis("Share handled without a person", percent=True, range=_UNIT),
        axis("Accuracy on those rows", percent=True, range=[floor - (1 - floor) * 0.15, 1 + (1 - floor) * 0.04]),
    )


def reliability(bins: Sequence[Bin], stated: str, observed: str, link: Callable[[int], str]) -> Figure:
    """Draw each bin's observed rate with its range, over bars for its rows."""
    filled = [(index, bin_, bin_.rate or 0.0) for index, bin_ in enumerate(bins) if bin_.count]
    shared = {
        "hoverinfo": "text",
        "hovertext": [
            f"{b.lo:.3g} to {b.hi:.3g}: {count(b.count, 'row')}<br>{observed}: {percent(rate)} ({span(b.range)})"
            for _, b, rate in filled
        ],
        "links": [link(index) for index, _, _ in filled],
    }
    bars = {
        "type": "bar",
        "x": [(b.lo + b.hi) / 2 for _, b, _ in filled],
        "y": [b.count for _, b, _ in filled],
        "width": 0.92 / max(len(bins), 1),
        "yaxis": "y2",
        "marker": {"color": "var(--edge)"},
    }
    points = {
        "x": [b.mean_prob for _, b, _ in filled],
        "y": [rate for _, _, rate in filled],
        "mode": "markers",
        "marker": {"color": ACCENT, "size": 8},
        "error_y": _whiskers([(rate, b.range) for _, b, rate in filled]),
    }
    return charts.figure(
        [_DIAGONAL, bars | shared, points | shared],
        axis(stated, range=_UNIT, anchor="y2", dtick=0.2),
        axis(observed, percent=True, range=_UNIT, domain=[0.22, 1]),
        yaxis2=axis("Rows", domain=[0, 0.13], showticklabels=False, showgrid=False),
    )


def confidences(bins: Sequence[ConfidenceBin], link: Callable[[ConfidenceBin], str]) -> Figure:
    filled = [one for one in bins if one.count]
    bars = {
        "type": "bar",
        "x": [(one.lo + one.hi) / 2 for one in filled],
        "y": [one.count for one in filled],
        "width": 0.92 / len(bins),
        "marker": {"color": ACCENT},
        "hoverinfo": "text",
        "hovertext": [f"{one.lo:.3g} to {one.hi:.3g}: {count(one.count, 'row')}" for one in filled],
        "links": [link(one) for one in filled],
    }
    return charts.figure([bars], axis("Confidence", range=_UNIT, dtick=0.1), axis("Rows"))


def recalibration(fit: Recalibration, stated: str) -> Figure:
    steps = {
        "x": [edge for low, high, _ in fit.steps for edge in (low, high)],
        "y": [value for _, _, value in fit.steps for _ in range(2)],
        "mode": "lines",
        "line": {"color": ACCENT, "width": 2, "shape": "vh"},
        "hovertemplate": "%{x:.2f} is really %{y:.2f}<extra></extra>",
    }
    return charts.figure([_DIAGONAL, steps], axis(stated, range=_UNIT), axis("Calibrated", range=_UNIT))


def slices(shown: Sequence[Slice], overall: float, link: Callable[[Slice], str]) -> Figure:
    """Draw each slice's accuracy with its range, beside the accuracy of all rows."""
    places = list(range(len(shown)))
    points = {
        "x": [one.accuracy for one in shown],
        "y": places,
        "mode": "markers",
        "marker": {"color": ACCENT, "size": 8},
        "error_x": _whiskers([(one.accuracy, one.accuracy_range) for one in shown]),
        "hoverinfo": "text",
        "text": [f"{percent(one.accuracy)} ({span(one.accuracy_range)}), {count(one.n, 'row')}" for one in shown],
        "links": [link(one) for one in shown],
    }
    names = [charts.label(gist(one.slice, 24)) for one in shown]
    all_rows = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "x0": overall, "x1": overall}
    return charts.figure(
        [points],
        axis("Accuracy; the dotted line is all rows", percent=True),
        axis(None, tickvals=places, ticktext=names, range=[len(shown) - 0.5, -0.5]),
        shapes=[all_rows | {"line": _DIAGONAL["line"]}],
    )


def _whiskers(estimates: list[tuple[float, tuple[float, float]]]) -> dict[str, object]:
    above, below = [high - at for at, (_, high) in estimates], [at - low for at, (low, _) in estimates]
    return {"symmetric": False, "array": above, "arrayminus": below, "color": ACCENT, "thickness": 1, "width": 3}
