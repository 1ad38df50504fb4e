"""The manual's pages and their snippets, for the tests that hold them to the code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference"
GUIDES = sorted(page for page in DOCS.glob("*.md") if page.name != "architecture.md")
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def reference(name):
    """Return the text of a page of the reference."""
    return (REFERENCE / name).read_text("utf-8")


def snippet(page, having):
    """Return the one snippet on a page under docs/ that has these words."""
    (found,) = [code for _, code in FENCED.findall((DOCS / page).read_text("utf-8")) if having in code]
    return found
