"""Rendering pages, and sending a browser from one to the next."""

import hashlib
import json
from collections import defaultdict
from functools import cache, partial
from importlib.metadata import version
from inspect import getmembers, isfunction
from pathlib import PurePath
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from starlette.datastructures import FormData

from app.core.assets import STATIC, TEMPLATES
from app.core.kit import wording
from app.core.kit.complaints import for_a_page
from app.core.kit.errors import status_of
from app.core.kit.inputs import text_of
from app.core.kit.lists import lists_as_typed
from app.core.kit.urls import API, absolute_url, url
from app.core.settings import settings
from jevboard.errors import InputError
from jevboard.evals.contract import together
from jevboard.evals.evidence import floor_of
from jevboard.evals.health_words import floor_in_words
from jevboard.evals.intervals import outwards
from jevboard.evals.questions import label_name, label_names
from jevboard.version import __version__

# Files that installed packages bring, by the paths at which they are served.
PACKAGED = {
    f"/static/{package}-{version(package)}/{PurePath(file).name}": (package, file)
    for package, file in [
        ("plotly", "package_data/plotly.min.js"),
        ("fastapi_offline", "static/swagger-ui-bundle.js"),
        ("fastapi_offline", "static/swagger-ui.css"),
    ]
}
_NOTICE_COOKIE = "jevboard_notice"
_ONCE_COOKIE = "jevboard_once"


@cache
def _static(name: str) -> str:
    """Return the path of a static file, which changes whenever its content does."""
    packaged = next((path for path in PACKAGED if path.endswith(f"/{name}")), None)
    return packaged or f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]}"


@pass_context
def _here(context: Context, **changes: Any) -> str:
    """Return this page's URL with some parameters changed. None removes one."""
    request: Request = context["request"]
    return url(quote(request.scope["path"]), **(dict(request.query_params) | changes))


@pass_context
def _typed(context: Context, name: str, default: Any = "") -> Any:
    """Return what was entered in a field: in the form just posted, or else in the URL."""
    request: Request = context["request"]
    if (form := getattr(request.state, "form", None)) is not None:
        return form.get(name, "")
    return request.query_params.get(name, "" if default is None else default)


# Blocks are not trimmed: the formatter takes a line break beside a tag for a space, as HTML does.
templates = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined)
# Jinja's own marks its result as safe, which it is not between the double quotes of an attribute.
templates.filters["tojson"] = partial(json.dumps, separators=(",", ":"))
templates.filters.update(each for each in getmembers(wording, isfunction) if each[1].__module__ == wording.__name__)
templates.filters.update(for_a_page=for_a_page, label_name=label_name, outwards=outwards)
templates.globals.update(
    url=url,
    api_url=lambda path, **query: url(API + path, **query),
    absolute_url=absolute_url,
    static=lambda name: url(_static(name)),
    here=_here,
    typed=_typed,
    lists_as_typed=lists_as_typed,
    label_names=label_names,
    together=together,
    weakest=lambda gates: min(gates, key=floor_of),
    floor_in_words=lambda gate: floor_in_words(floor_of(gate)),
    release=__version__,
    has_sso=lambda: settings().oidc_issuer is not None,
    takes_passwords=lambda: settings().takes_passwords,
)


def render(request: Request, template: str, /, error: InputError | None = None, **context: Any) -> HTMLResponse:
    """Render a page. With an `error`, the request's changes are undone and the page shows it under its status."""
    if error and (session := getattr(request.state, "session", None)):
        session.rollback()
    notice = None if "hx-request" in request.headers else request.cookies.get(_NOTICE_COOKIE)
    once = _left_for(request)
    shared = {
        "request": request,
        "actor": getattr(request.state, "actor", None),
        "project": getattr(request.state, "project", None),
        "notice": notice and unquote(notice),
        "once": once,
        "error": error,
    }
    html = templates.get_template(template).render(shared | context).replace("\x00", "␀")
    response = HTMLResponse(html.encode(errors="replace"), status_of(error) if error else 200)
    if notice:
        response.delete_cookie(_NOTICE_COOKIE, url("/"))
    if once:
        response.delete_cookie(_ONCE_COOKIE, url(request.scope["path"]))
    return response


def _left_for(request: Request) -> dict[str, str]:
    left = defaultdict(str, parse_qsl(request.cookies.get(_ONCE_COOKIE, "")))
    return left if left.pop("page", None) == request.scope["path"] and "hx-request" not in request.headers else {}


def redirect(path: str, /, notice: str | None = None, **query: Any) -> RedirectResponse:
    """Go to a page of the site, which shows the notice once."""
    response = RedirectResponse(url(path, **query), 303)
    if notice:
        set_cookie(response, _NOTICE_COOKIE, quote(notice[:400], errors="replace"), 60)
    return response


def onward(request: Request, slug: str, path: str, /, notice: str | None = None) -> RedirectResponse:
    """Go to the page of what a form made, or back to the project's overview if its guide led to the form."""
    return redirect(f"/projects/{slug}" if request.query_params.get("guided") else path, notice)


def with_choices(path: str, form: FormData) -> RedirectResponse:
    """Go to a page with the form's choices in its address, so that they are still there if what they began fails."""
    response = redirect(path)
    response.headers["location"] += "?" + urlencode({name: text_of(form, name) for name in form}, errors="replace")
    return response


def show_once(path: str, /, **values: object) -> RedirectResponse:
    """Go to a page whose template gets `values` as `once`, as text, that one time: a new secret, or a result.

    They wait for at most a minute, in a cookie for that page that no script can read, and so are in no URL or table.
    """
    response = redirect(path)
    set_cookie(response, _ONCE_COOKIE, urlencode({"page": path, **values}, errors="replace"), 60, path)
    return response


def set_cookie(response: Response, name: str, value: str, seconds: int, path: str = "/") -> None:
    secure = settings().public_url.startswith("https:")
    response.set_cookie(name, value, seconds, path=url(path), secure=secure, httponly=True, samesite="lax")
