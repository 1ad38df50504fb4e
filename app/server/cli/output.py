"""What commands print. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

FAILED = 1
REFUSED = 2
STANDARD_OUTPUT = "-"


def say(*lines: str) -> None:
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))
    sys.stdout.flush()


def note(*lines: str) -> None:
    sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))


def warn(*messages: str) -> None:
    note(*(f"warning: {message}" for message in messages))


def say_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False, default=_plain) + "\n")


def write_out(out: str, content: bytes) -> None:
    """Write to a file, which is replaced in one step, or to standard output for `-`."""
    from jevboard.formats.files import replacing

    if out == STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        with replacing(out) as file:
            file.write(content)


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot move the cursor or recolour the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> list[str]:
    """Lay out a table as indented lines. The first `left` columns are text, and the rest are numbers."""
    lines = [[printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.ljust] * left + [str.rjust] * (len(widths) - left)
    return [
        "  " + "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
        for line in lines
    ]


def percent(share: float | None) -> str:
    """Write a share as a percentage. Only all is 100.0%, and only none is 0.0%."""
    if share is None:
        return "-"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def span(edges: tuple[float, float] | None) -> str:
    return "-" if edges is None else f"{percent(edges[0])[:-1]}-{percent(edges[1])}"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def dollars(cost: float) -> str:
    return f"${cost:,.{6 if 0 < cost < 0.0001 else 4 if 0 < cost < 1 else 2}f}"


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value.item()
