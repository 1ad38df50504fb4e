"""Every page in Chromium, through nginx. Set JEVBOARD_TEST_SHOTS to a folder to keep a screenshot of each."""

import os
import re
from pathlib import Path

import pytest

from tests.browser import violations
from tests.databases import sqlite_only
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import sign_in
from tests.whole.routes import page_addresses

SHOTS = os.environ.get("JEVBOARD_TEST_SHOTS")
DRAWN = "[...document.querySelectorAll('jev-chart')].every(c => !c.clientWidth || c.querySelector('.main-svg'))"
LOADED = "!document.querySelector('.htmx-request')"


@sqlite_only
@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 390)])
def test_every_page_is_accessible_fits_the_screen_and_logs_no_error(app, live, page, receiver, theme, width):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    live.project("empty")
    full = page_addresses(app, fill(live, receiver))
    empty = [path.replace("/desk", "/empty") for path in full if re.fullmatch(r"/projects/desk\D*", path)]
    sign_in(page, live)
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 900})

    faults = {}
    for path in full + empty:
        assert page.goto(live.url + path).status == 200, path
        page.wait_for_function(f"() => {DRAWN} && {LOADED}")
        too_wide = page.evaluate("document.documentElement.scrollWidth") - width
        if found := violations(page) + [f"{too_wide} px too wide"] * (too_wide > 0):
            faults[path] = found
        if SHOTS:
            page.screenshot(path=Path(SHOTS, theme + re.sub(r"\W+", "-", path) + ".png"), full_page=True)
    assert faults == {}
    assert len(full) > 40
