"""The table of routes in docs/api.md. `python -m app.reference.table docs/api.md` brings it up to date."""

import sys
from pathlib import Path

from app.reference.outline import sections

HEADING = "## Routes\n"
_LEGEND = """
Paths are under `/api/v1`. The role is the least that may call the route; with `*`, a token limited to a project may
not. `python -m app.reference.table docs/api.md` writes this section.
"""


def routes_section() -> str:
    lines = [HEADING + _LEGEND]
    for tag, operations in sections().items():
        lines += [f"### {tag}", "", "| Route | Role | Does |", "|---|---|---|"]
        for each in operations:
            does = each.sentence.replace("|", r"\|")
            lines.append(f"| `{each.method} {each.path}` | {each.role} | {does} |")
        lines.append("")
    return "\n".join(lines)


def rewrite(document: Path) -> None:
    """Replace everything from the heading on."""
    document.write_text(document.read_text("utf-8").partition(HEADING)[0] + routes_section(), "utf-8")


if __name__ == "__main__":
    rewrite(Path(sys.argv[1]))
