"""Every route of the app, and addresses for them."""

from collections import defaultdict

from app.core.kit.access import LazyRoute

# Routes that take more than their path to show anything.
_QUERIES = {
    "/runs/{run_id}/gates/details": "?target_accuracy=85",
    "/runs/{run_id}/publish": "?target_accuracy=85",
    "/api/v1/projects/{slug}/leaderboard": "?dataset_id={dataset_id}",
    "/api/v1/runs/{run_id}/workbench/mix-up": "?question=mood&gold=low&predicted=middle",
    "/api/v1/question-sets/{question_set_id}/diff": "?against={question_set_id}",
    "/compare": "?a={a}&b={b}",
    "/api/v1/compare": "?a={a}&b={b}",
    "/api/v1/compare/rows": "?a={a}&b={b}&question=mood",
}


def routes_of(app):
    """(method, path, route) for each. Anything else that is mounted fails the test."""
    found = []
    for route in app.routes:
        if isinstance(route, LazyRoute):
            found += [(method, route.built.path, route.built) for method in sorted(route.built.methods)]
        else:
            assert route.path == "/static", f"{route.path} declares no permission"
    return found


def address(path, ids):
    """A parameter that `ids` lacks names a record that does not exist."""
    return (path + _QUERIES.get(path, "")).format_map(defaultdict(lambda: 999_999, ids))


def page_addresses(app, ids):
    """Every whole page, and the further views of those that have some."""
    unlisted = ("/api/", "/static/", "/healthz", "/readyz", "/metrics", "/openapi.json", "/welcome", "/sign-in")
    fragments = ("/progress", "/summary", "/details", "/schedule", "/repeats", "/admin", "/candidates/overview")
    paths = [path for method, path, _ in routes_of(app) if method == "GET"]
    views = [
        "/runs/{run_id}?question=_row",
        "/runs/{run_id}/rows?question=mood&slice=length&row={position}",
        "/runs/{run_id}/gates?certify=95",
        "/runs/{b}/check",
    ]
    pages = [path for path in paths if not path.startswith(unlisted) and not path.endswith(fragments)]
    pages = [path.replace("{upload_id}/predictions", "{predictions_id}/predictions") for path in pages]
    return [address(path, ids) for path in pages + views]
