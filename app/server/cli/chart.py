"""The reliability chart of `report --svg`: one panel for each question, in a file that needs nothing else."""

from collections.abc import Mapping
from html import escape

from app.server.cli.output import decimal, percent, printable, span
from jevboard.evals.calibration import Bin
from jevboard.evals.report import QuestionReport

_SIDE, _LEFT, _TOP, _RIGHT, _BOTTOM = 240, 60, 56, 20, 52
_WIDTH, _HEIGHT = _LEFT + _SIDE + _RIGHT, _TOP + _SIDE + _BOTTOM
_ACROSS = 3
_TITLE_CHARS = 32
_INK, _FAINT, _BAR = "#1f2430", "#dde1e8", "#6b8fe8"


def reliability_svg(reports: Mapping[str, QuestionReport], basis: str) -> str:
    width, height = _WIDTH * min(len(reports), _ACROSS), _HEIGHT * -(-len(reports) // _ACROSS) + 40
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'role="img" font-family="system-ui, sans-serif" font-size="11" fill="{_INK}">',
        "<title>Reliability</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for index, (name, report) in enumerate(reports.items()):
        row, column = divmod(index, _ACROSS)
        parts.append(f'<g transform="translate({column * _WIDTH + _LEFT} {row * _HEIGHT + _TOP})">')
        parts += [*_axes(name, report, basis), *(_bar(one) for one in report.reliability or [] if one.count)]
        parts += [f'<path d="M0 {_SIDE}L{_SIDE} 0" stroke="{_INK}" stroke-dasharray="4 4"/>', "</g>"]
    parts.append(_text(20, height - 26, "A bar under the diagonal came true less than stated."))
    parts.append(_text(20, height - 12, "Whiskers are 95% ranges."))
    return "\n".join([*parts, "</svg>\n"])


def _axes(name: str, report: QuestionReport, basis: str) -> list[str]:
    title = name if len(name) <= _TITLE_CHARS else name[: _TITLE_CHARS - 1] + "…"
    yes = report.type == "noul" and basis == "confidence"
    parts = [
        _text(0, -32, title, 'font-size="14" font-weight="600"'),
        _text(0, -14, f"{report.type}, n = {report.n:,}, ECE {decimal(report.ece)}"),
        _text(_SIDE / 2, _SIDE + 34, "P(yes)" if yes else basis.capitalize(), 'text-anchor="middle"'),
        _text(-_SIDE / 2, -42, "Were yes" if yes else "Right", 'text-anchor="middle" transform="rotate(-90)"'),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M0 {_y(share)}H{_SIDE}" stroke="{_FAINT}"/>')
        parts.append(_text(-6, _y(share) + 4, f"{share:.0%}", 'text-anchor="end"'))
        parts.append(_text(share * _SIDE, _SIDE + 16, f"{share:g}", 'text-anchor="middle"'))
    return parts


def _bar(one: Bin) -> str:
    left, width, top = one.lo * _SIDE, (one.hi - one.lo) * _SIDE, _y(one.rate or 0)
    return (
        f"<g><title>{one.lo:g} to {one.hi:g}: {percent(one.rate)} ({span(one.range)}), n = {one.count:,}</title>"
        f'<rect x="{left + width * 0.05:.2f}" y="{top}" width="{width * 0.9:.2f}" height="{_SIDE - top:.1f}" '
        f'fill="{_BAR}"/><path d="M{left + width / 2:.2f} {_y(one.range[0])}V{_y(one.range[1])}" stroke="{_INK}"/></g>'
    )


def _y(share: float) -> float:
    return round((1 - share) * _SIDE, 1)


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(printable(words))}</text>'
