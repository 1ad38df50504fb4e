"""The look that every Plotly figure shares. Colours are the stylesheet's variables, which the page fills in."""

from html import escape
from typing import Any

Figure = dict[str, Any]

ACCENT, SECOND, MUTED, GOOD, BAD = (f"var(--{name})" for name in ("accent", "second", "muted", "good", "bad"))
BAND = "var(--band)"
SERIES = [ACCENT, SECOND, "var(--third)", "var(--fourth)", "var(--fifth)", MUTED]


def label(text: str) -> str:
    """Escape users' text for a legend, tick or hover label. Plotly reads tags there, and `%{…}` in templates."""
    return escape(text, quote=False).replace("%{", "%&#123;")


def axis(title: str | None, *, percent: bool = False, **settings: Any) -> dict[str, Any]:
    base = {"gridcolor": "var(--line)", "zeroline": False, "fixedrange": True, "automargin": True}
    base["ticklabelstandoff"] = 4  # keeps the two axes' labels apart at their corner
    titled = {"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}
    return base | titled | ({"tickformat": ".1~%"} if percent else {}) | settings


def figure(traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    """Make a figure. A trace may carry `links`, a URL for each point, which a click on the point opens."""
    base = {
        "xaxis": x,
        "yaxis": y,
        "margin": {"l": 8, "r": 14, "t": 8, "b": 8},
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": MUTED},
        "paper_bgcolor": "var(--surface)",
        "plot_bgcolor": "var(--surface)",
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "var(--surface)", "bordercolor": MUTED, "font": {"color": "var(--text)"}},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "dragmode": False,
    }
    return {"data": traces, "layout": base | layout}


def band(x: list[Any], low: list[float], high: list[float]) -> dict[str, Any]:
    """Make the trace of a shaded range."""
    outline = {"x": x + x[::-1], "y": high + low[::-1], "mode": "lines", "line": {"width": 0}}
    return outline | {"fill": "toself", "fillcolor": BAND, "hoverinfo": "skip", "showlegend": False}


def level(y: float, text: str) -> dict[str, Any]:
    """Make a dotted line across the plot, for `shapes`. The legend names it, since a curve may cross it anywhere."""
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
    return line | {"line": {"color": MUTED, "width": 1, "dash": "dot"}, "name": text, "showlegend": True}
