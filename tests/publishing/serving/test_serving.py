import hashlib
from datetime import timedelta

import pytest
from sqlalchemy import make_url, select, update

from app.access.tokens import service as tokens
from app.access.tokens.schemas import NewToken
from app.core.db.engine import engine, transaction
from app.core.db.tables.accounts import Token
from app.core.db.tables.base import now
from app.core.db.tables.thresholds import Channel, Fetch
from app.core.kit import actors, mirror
from app.publishing.serving import service
from tests.databases import one_database, postgres_only
from tests.publishing.revisions.files import FILE, P, file_of, import_file
from tests.relay import Relay
from tests.team import eventually

ETAG = f'"{hashlib.sha256(file_of("team")).hexdigest()}"'
FIRST = f"/api/v1{P}/thresholds/1.json"


def test_a_reader_gets_the_bare_file_with_its_hash_and_how_long_it_keeps(site):
    import_file(site, file_of("team"))
    reader = site.client("reader")

    for path, caching in ((FILE, "private, no-cache"), (FIRST, "private, max-age=31536000, immutable")):
        got, head = reader.get(path), reader.head(path)
        assert (got.content, head.content, head.status_code) == (file_of("team"), b"", 200)
        assert got.headers == head.headers
        assert (got.headers["etag"], got.headers["cache-control"]) == (ETAG, caching)
        assert (got.headers["content-type"], got.headers["jevboard-revision"]) == ("application/json", "1")


@one_database
def test_if_none_match_is_compared_weakly_and_as_a_list(site):
    import_file(site, file_of("team"))

    for path in (FILE, FIRST):
        for held in (ETAG, f"W/{ETAG}", f'"other", W/{ETAG}', f'{ETAG},"other"', "*"):
            response = site.http.get(path, headers={"If-None-Match": held})
            assert (response.status_code, response.content, response.headers["etag"]) == (304, b"", ETAG)
        for held in ('"other"', ETAG[:-2] + '"', ""):
            assert site.http.get(path, headers={"If-None-Match": held}).status_code == 200


def test_the_very_next_request_sees_a_move(site):
    import_file(site, file_of("team"))
    assert site.http.get(FILE, headers={"If-None-Match": ETAG}).status_code == 304

    import_file(site, file_of("team", threshold=0.9))

    assert site.http.get(FILE, headers={"If-None-Match": ETAG}).content == file_of("team", threshold=0.9)
    assert site.http.get(FIRST).content == file_of("team")


def test_what_does_not_exist_is_a_404_and_never_another_file(site):
    import_file(site, file_of("team"))
    import_file(site, file_of("team"), slug="other", channel="staging")
    paths = [f"{FILE}?channel={name}" for name in ("staging", "", "Production", "%00", "1")]
    paths += [f"/api/v1{P}/thresholds/{number}.json" for number in (0, 2, -1, 10**30)]
    paths += ["/api/v1/projects/other/thresholds.json", "/api/v1/projects/none/thresholds.json"]

    for path in paths:
        response = site.http.get(path, headers={"If-None-Match": "*"})
        assert (response.status_code, response.headers["cache-control"]) == (404, "no-store"), path


def test_a_token_reaches_only_its_own_project_and_a_reader_only_the_files(site):
    import_file(site, file_of("team"))
    site.project("other")
    own, foreign = site.client("reader", "desk"), site.client("reader", "other")

    for path in (FILE, FIRST):
        assert [client.get(path).status_code for client in (own, foreign, site.client())] == [200, 404, 401]
    assert foreign.get(FILE, params={"channel": "none"}).json() == foreign.get(FILE).json()
    for path in ("thresholds", "thresholds/1", "channels", "channels/production/fetches"):
        assert own.get(f"/api/v1{P}/{path}").status_code == 403


def test_a_fetch_is_recorded_once_a_minute_for_each_token_and_at_once_after_a_move(site, monkeypatch):
    import_file(site, file_of("team"))
    reader, long_ago = site.client("reader"), now() - timedelta(days=1)

    def fetch_again(**headers):
        with transaction() as session:
            session.execute(update(Fetch).values(fetched_at=long_ago))
        reader.get(FILE, headers=headers)
        site.record_fetches()
        with transaction() as session:
            fetch = session.scalars(select(Fetch).filter_by(fetcher="reader (token)")).one()
        return fetch.revision if fetch.fetched_at > long_ago else None

    assert [fetch_again(), fetch_again()] == [1, None]
    import_file(site, file_of("team"))
    assert [fetch_again(), fetch_again()] == [2, None]
    monkeypatch.setattr(service, "RECORD_EVERY", 0)
    assert fetch_again(**{"If-None-Match": ETAG}) == 2

    site.http.get(FILE)
    site.record_fetches()
    fetches = site.get(f"{P}/channels/production/fetches")["items"]
    assert [fetch["fetcher"] for fetch in fetches] == ["admin (token)", "reader (token)"]
    assert site.get(f"{P}/channels/production")["last_fetch"] == fetches[0]


def change_elsewhere(statement):
    with transaction() as session:
        session.execute(statement)


@pytest.mark.slow
def test_a_change_shows_at_once_in_the_process_that_made_it_and_soon_in_the_others(site):
    import_file(site, file_of("team"))
    import_file(site, file_of("team", threshold=0.9))
    one, other = site.client("reader"), site.client("viewer")
    assert [client.get(FILE).content for client in (one, other)] == [file_of("team", threshold=0.9)] * 2

    site.post("/tokens/2/revoke", expect=200)
    assert one.get(FILE).status_code == 401

    change_elsewhere(update(Channel).values(revision_id=1))
    eventually(lambda: other.get(FILE).content == file_of("team"))
    change_elsewhere(update(Token).filter_by(name="viewer").values(revoked_at=now()))
    eventually(lambda: other.get(FILE).status_code == 401)


@postgres_only
@pytest.mark.parametrize("outage", ["refuse", "hang"])
def test_the_files_outlive_the_database_by_an_hour(site, database, monkeypatch, outage):
    monkeypatch.setattr(mirror, "PATIENCE_SECONDS", 1.5)
    for threshold in (0.8, 0.9):
        import_file(site, file_of("team", threshold=threshold))
    with transaction() as session:
        new = NewToken(name="brief", role="reader", expires_at=tokens.in_days(1))
        _, secret = tokens.issue_token(session, actors.COMMAND_LINE, new)
    brief, stranger = ({"Authorization": f"Bearer {token}"} for token in (secret, "jvb_unknown"))

    def statuses(*requests):
        return [site.http.get(path, headers=headers).status_code for path, headers in requests]

    address = make_url(database["JEVBOARD_DATABASE_URL"])
    with Relay(address.host, address.port) as relay:
        site.set(database_url=address.set(host="127.0.0.1", port=relay.port).render_as_string(hide_password=False))
        assert statuses((FILE, {}), (FIRST, {})) == [200, 200]
        with getattr(relay, outage)():
            eventually(lambda: service.served_files.failing)
            assert statuses((FILE, {}), (FIRST, {}), (FILE, brief), (FILE, stranger)) == [200, 200, 200, 503]
            site.record_fetches()
            assert statuses(("/healthz", {}), ("/readyz", {})) == [200, 503]
            with monkeypatch.context() as later:
                later.setattr(actors, "now", lambda: now() + timedelta(days=2))
                assert statuses((FILE, {}), (FILE, brief)) == [200, 401]
                later.setattr(mirror, "KEPT_SECONDS", 0)
                assert statuses((FILE, {})) == [503]
        eventually(lambda: not service.served_files.failing)
        assert statuses((FILE, {}), (FILE, stranger)) == [200, 401]
        site.record_fetches()
        fetches = site.get(f"{P}/channels/production/fetches")["items"]
        assert {fetch["fetcher"] for fetch in fetches} == {"admin (token)", "brief (token)"}
        engine().dispose()
