"""Chromium, watched for console errors and for requests to any other origin."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.shared import missing

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def chromium_path():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("JEVBOARD_TEST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


def violations(page):
    """What axe-core finds serious or critical, outside Swagger UI, whose markup is not ours."""
    found = Axe().run(page, context={"exclude": ["#reference"]}).response["violations"]
    return [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]


def assert_accessible(page):
    assert violations(page) == [], page.url


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        missing("Chromium is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """The test fails at its end if `page.trouble` holds anything; one that provokes a refusal clears it."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, ignore_https_errors=True)
    page = context.new_page()
    page.trouble = []
    origins = set()
    page.on("console", lambda message: message.type == "error" and page.trouble.append(f"{page.url}: {message.text}"))
    page.on("pageerror", lambda error: page.trouble.append(f"{page.url}: {error}"))
    page.on("request", lambda request: request.url.startswith("http") and origins.add(urlsplit(request.url).netloc))
    yield page
    context.close()
    assert page.trouble == []
    assert len(origins) <= 1, origins
