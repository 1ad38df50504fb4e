import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def links_in(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", page.read_text("utf-8")) if "://" not in link]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *PAGES]:
        for link in links_in(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.is_file(), (page.name, link)
            assert not anchor or anchor in anchors_in(target), (page.name, link)


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES} - set(links_in(ROOT / "README.md")) == set()
