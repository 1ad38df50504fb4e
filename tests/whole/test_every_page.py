"""Every page in Chromium, through nginx. Set JEVBOARD_TEST_SHOTS to a folder to keep a screenshot of each."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.browser import violations
from tests.databases import one_database
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import sign_in
from tests.whole.routes import page_addresses

SHOTS = os.environ.get("JEVBOARD_TEST_SHOTS")
DRAWN = """[...document.querySelectorAll("jev-chart")]
  .every((one) => !one.checkVisibility() || !one.clientWidth || one.querySelector(".main-svg"))"""
LOADED = "!document.querySelector('.htmx-request')"

LONG_WORD = "_Kundenbetreuungsabteilungsleitungsvertretung_Nordrhein_Westfalen"
UNFOLD = "document.querySelectorAll('details').forEach(one => one.open = true)"
# The innermost elements that reach past the screen and are in nothing that scrolls or clips.
STICKING_OUT = """() => {
  const clips = (one) => getComputedStyle(one).overflowX !== "visible";
  const held = (one) => one !== document.body && (clips(one) || held(one.parentElement));
  const out = [...document.querySelectorAll("body *")].filter((one) => {
    const box = one.getBoundingClientRect(), spills = !clips(one);
    return Math.max(box.right, spills * (box.left + one.scrollWidth)) > innerWidth + 1 && !held(one.parentElement);
  });
  const innermost = out.filter((one) => !out.some((other) => other !== one && one.contains(other)));
  return innermost.slice(0, 3).map((one) => one.outerHTML.replace(/\\s+/g, " ").slice(0, 120));
}"""
# Buttons that a table's box cuts off on a wide screen, where nothing hints that it scrolls.
CUT_OFF = """() => [...document.querySelectorAll(".scroll:not(.grid) :is(button, .button)")]
  .filter((one) => innerWidth > 1000 && one.checkVisibility())
  .filter((one) => one.getBoundingClientRect().right > one.closest(".scroll").getBoundingClientRect().right + 1)
  .map((one) => `cut off: ${one.textContent.trim()}`)"""
OVERPRINTED = """() => [...document.querySelectorAll("jev-chart")].flatMap((chart) => {
  const texts = [...chart.querySelectorAll("text")].filter((one) => one.textContent.trim() && one.checkVisibility());
  const boxes = texts.map((one) => [one.textContent, one.getBoundingClientRect()]);
  const meet = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 3;
  return boxes.flatMap(([text, a], at) => boxes.slice(0, at)
    .filter(([, b]) => meet(a, b, "left", "right") && meet(a, b, "top", "bottom"))
    .map(([other]) => `${other} | ${text}`));
})"""


def every_page(app, live, page, receiver, look, width, mark=""):
    """Opens each in turn, full and empty, and gives its path."""
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    live.project("empty")
    full = page_addresses(app, fill(live, receiver, mark=mark))
    assert len(full) > 40
    empty = [path.replace("/desk", "/empty") for path in full if re.fullmatch(r"/projects/desk(?!/channels/)\D*", path)]
    sign_in(page, live)
    page.set_viewport_size({"width": width, "height": 900})
    for path in full + empty:
        assert page.goto(live.url + path).status == 200, path
        page.wait_for_function(f"() => {DRAWN} && {LOADED}")
        yield path
        if SHOTS:
            page.screenshot(path=Path(SHOTS, look + re.sub(r"\W+", "-", path) + ".png"), full_page=True)


def misfits(page):
    too_wide = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    sideways = [f"{too_wide} px too wide", *page.evaluate(STICKING_OUT)] if too_wide > 0 else []
    return sideways + page.evaluate(CUT_OFF) + page.evaluate(OVERPRINTED)


@one_database
@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 390)])
def test_every_page_is_accessible_fits_the_screen_and_logs_no_error(app, live, page, receiver, theme, width):
    page.emulate_media(color_scheme=theme)
    faults = {path: violations(page) + misfits(page) for path in every_page(app, live, page, receiver, theme, width)}
    assert {path: found for path, found in faults.items() if found} == {}


@one_database
def test_every_page_fits_a_phone_with_long_names_and_everything_unfolded(app, live, page, receiver):
    faults = {}
    for path in every_page(app, live, page, receiver, "long", 390, LONG_WORD):
        page.evaluate(UNFOLD)
        page.wait_for_function(f"() => {DRAWN} && {LOADED}")
        if found := misfits(page):
            faults[path] = found
    assert not faults, json.dumps(faults, indent=1)
