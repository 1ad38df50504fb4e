"""The Production page's figures. A bar opens its decisions."""

from collections.abc import Callable
from datetime import date
from typing import Any

from app.core.kit import charts
from app.core.kit.charts import ACCENT, MUTED, SECOND, Figure
from app.monitoring.decisions.tallies import BINS
from app.monitoring.production.schemas import DayOut

Link = Callable[..., str]
_DAY = 86_400_000  # in a date axis's milliseconds


def daily(days: list[DayOut], first: date, last: date, link: Link) -> Figure:
    x = [each.day.isoformat() for each in days]
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": x,
            "y": [each.acted if act else each.decisions - each.acted for each in days],
            "width": 0.8 * _DAY,
            "marker": {"color": colour},
            "hovertemplate": f"%{{x|%d %b}}: %{{y:,}} {name.lower()}<extra></extra>",
            "links": [link(act=str(act).lower(), to=day, **{"from": day}) for day in x],
        }
        for name, act, colour in (("Handled", True, ACCENT), ("Escalated", False, SECOND))
    ]
    figure = charts.figure(traces, _days(first, last), charts.axis("Decisions"), barmode="stack", showlegend=True)
    figure["layout"]["legend"]["traceorder"] = "normal"
    return figure


def coverage(days: list[DayOut], first: date, last: date, link: Link) -> Figure:
    x = [each.day.isoformat() for each in days]
    published: dict[str, Any] = {"name": "Published", "y": [each.published_coverage for each in days], "mode": "lines"}
    published |= {"line": {"color": MUTED, "width": 1, "dash": "dot", "shape": "hvh"}, "hoverinfo": "skip"}
    acted = {
        "name": "Handled",
        "y": [each.coverage for each in days],
        "mode": "lines+markers",
        "line": {"color": ACCENT},
    }
    acted |= {
        "hovertemplate": "%{x|%d %b}: %{y:.1%}<extra></extra>",
        "links": [link(to=day, **{"from": day}) for day in x],
    }
    y = charts.axis("Share handled", percent=True, range=[0, 1.03])
    return charts.figure([published | {"x": x}, acted | {"x": x}], _days(first, last), y, showlegend=True)


def confidences(traffic: list[int], measured: list[int], link: Link) -> Figure:
    edges = [(at / BINS, (at + 1) / BINS) for at in range(BINS)]
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": [(low + high) / 2 for low, high in edges],
            "y": [count / sum(counts) for count in counts],
            "marker": {"color": colour},
            "hovertext": [
                f"{low:.2f} to {high:.2f}: {count:,}" for (low, high), count in zip(edges, counts, strict=True)
            ],
            "hoverinfo": "text",
        }
        for name, counts, colour in (("Traffic", traffic, ACCENT), ("Measured rows", measured, "var(--edge)"))
        if sum(counts)
    ]
    traces[0]["links"] = [link(min_confidence=low, below_confidence=high if high < 1 else None) for low, high in edges]
    x = charts.axis("Confidence", range=[0, 1], showgrid=False)
    return charts.figure(traces, x, charts.axis("Share", percent=True), bargap=0.15, showlegend=True)


def _days(first: date, last: date) -> dict[str, object]:
    """Make the axis of days. It runs to the period's end, so that traffic which has stopped shows as a gap."""
    limits = [f"{date.fromordinal(first.toordinal() - 1)} 12:00", f"{last} 12:00"]
    ticks: dict[str, Any] = {"dtick": _DAY} if (last - first).days < 6 else {"nticks": 6}
    return charts.axis(None, type="date", range=limits, showgrid=False, tickformat="%d %b", **ticks)
