"""The manual stays short, in the pages' words, and every link in it leads somewhere."""

import re

from tests.manual import DOCS, FENCED, GUIDES, REFERENCE, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("clients/*/README.md"), *DOCS.rglob("*.md")]
# The API, the files and the reference use these. The pages and the guides have a plainer word for each.
NOT_FOR_GUIDES = r"thresholds?|cut-point|policy|floor|coverage|composite|question set|meta|gold|noul|tick|ECE|audit log"


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def links_in(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(folder, link):
    path, _, anchor = link.partition("#")
    return (folder / path).is_file() and (not anchor or anchor in anchors_in(folder / path))


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, page.name * link.startswith("#") + link) for page in PAGES for link in links_in(page)]
    assert [(page.name, link) for page, link in links if not leads_somewhere(page.parent, link)] == []


def test_every_page_that_the_source_names_exists():
    files = [ROOT / "Makefile", ROOT / "pyproject.toml", *ROOT.glob("clients/*/README.md")]
    files += [*ROOT.glob("app/**/*.py"), *ROOT.glob("jevboard/**/*.py"), *ROOT.glob("templates/**/*.html")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md[#\w-]*", file.read_text("utf-8"))}
    assert named
    assert [name for name in named if not leads_somewhere(ROOT, name)] == []


def test_the_readme_lists_every_guide_and_the_references_index_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(links_in(ROOT / "README.md"))
    assert {page.name for page in REFERENCE.glob("*.md")} <= {"README.md", *links_in(REFERENCE / "README.md")}


def test_there_are_at_most_twelve_guides_of_14000_words_together():
    assert 0 < len(GUIDES) <= 12
    assert sum(len(guide.read_text("utf-8").split()) for guide in GUIDES) <= 14_000


def test_the_guides_use_the_pages_words_and_keep_commands_in_snippets_that_are_run():
    for guide in GUIDES:
        words = re.sub(r"`[^`]+`|\]\([^)]+\)", "", prose(guide))
        assert re.findall(rf"\b(?:{NOT_FOR_GUIDES})\b", words, re.IGNORECASE) == [], guide.name
        assert re.findall(r"`(?:jevboard|make|pip|curl|GET|POST|PUT|PATCH|DELETE) [^`]+`", prose(guide)) == []


def test_every_picture_is_shown_and_is_small():
    shown = {(page.parent / link).resolve() for page in PAGES for link in links_in(page) if link.endswith(".png")}
    assert shown == set(DOCS.resolve().rglob("*.png"))
    assert [picture.name for picture in shown if picture.stat().st_size > 150_000] == []
