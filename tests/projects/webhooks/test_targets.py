import logging
import socket
import ssl
from base64 import b64encode
from ipaddress import ip_address

import httpx
import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.accounts import ActivityEntry
from app.core.settings import Settings, configure
from app.projects.webhooks import addresses, sending
from tests.databases import one_database
from tests.projects.webhooks.steps import deliveries, happen, let_time_pass
from tests.proxy import self_signed
from tests.receiver import LOOPBACK, Proxy, Receiver, Reply

PRIVATE = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255
:: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203:: 2001::1"""
PUBLIC = "11.22.33.44 2a00::1 ::ffff:11.22.33.44 64:ff9b::11.22.33.44"


def permitted(allow):
    """Arithmetic on addresses alone: nothing is resolved or connected to."""
    configure(Settings(webhook_allow=allow))
    return {text for text in f"{PRIVATE} {PUBLIC}".split() if addresses.is_permitted(ip_address(text))}


def test_only_public_addresses_are_permitted_by_default():
    assert permitted("") == set(PUBLIC.split())


def test_an_allowed_network_permits_itself_and_no_other():
    inside = {"10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::", "fd00::1"}
    assert permitted("10.1.0.0/16, fd00::/8") == set(PUBLIC.split()) | inside


def test_of_a_name_with_several_addresses_only_the_permitted_are_kept(names):
    configure(Settings(webhook_allow=LOOPBACK))
    names["hooks.test"] = ["::1", "127.0.0.1"]
    assert addresses.permitted_addresses(httpx.URL("http://hooks.test")) == [ip_address("127.0.0.1")]


@one_database
def test_loopback_is_refused_at_creation_however_it_is_written(site, receiver, names):
    names["hooks.test"] = ["127.0.0.1"]
    for host in ("127.0.0.1", "hooks.test", "HOOKS.test", "127.1", "2130706433", "[::ffff:127.0.0.1]"):
        url = receiver.url.replace("127.0.0.1", host)
        detail = site.post(site.project() + "/webhooks", {"url": url}, 422)["detail"]
        assert "JEVBOARD_WEBHOOK_ALLOW" in detail
        assert "private-path" not in detail


@one_database
def test_what_is_no_http_url_is_refused(site):
    hosts = ["", "a b.test", "a.test:0", "a.test:99999", "[::1", "a\x00.test", "xn--.test", "%41.test", "a.test/\ud800"]
    for url in ["", "hooks.test/a", "ftp://hooks.test", *(f"http://{host}" for host in hosts)]:
        body = ('{"url": "%s"}' % url.encode("unicode_escape").decode().replace("\\x", "\\u00")).encode()  # noqa: UP031
        request = {"content": body, "headers": {"Content-Type": "application/json"}}
        assert site.call("POST", site.project() + "/webhooks", 422, **request)["detail"].startswith("url: "), url


@one_database
def test_every_attempt_judges_the_address_anew(site, receiver, names):
    hook = site.post(site.project() + "/webhooks", {"url": receiver.url.replace("127.0.0.1", "hooks.test")})
    happen()
    site.work()
    names["hooks.test"] = ["127.0.0.1"]
    receiver.reply = 500
    for allow in ("", LOOPBACK, ""):
        site.set(webhook_allow=allow)
        let_time_pass()
        site.work()
    errors = [attempt["error"] for attempt in deliveries(site, hook)[0]["attempts"]]
    for error, expected in zip(errors, ["could not be resolved", "private", "500", "private"], strict=True):
        assert expected in error
    [request] = receiver.requests
    assert request.headers["host"] == f"hooks.test:{receiver.port}"


@one_database
def test_a_proxy_in_the_environment_is_not_used(site, hook, receiver, monkeypatch):
    with Receiver() as proxy:
        for name in ("http_proxy", "all_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, "" if name == "no_proxy" else f"http://127.0.0.1:{proxy.port}")
        happen()
        site.work()
    assert (len(receiver.requests), len(proxy.requests)) == (1, 0)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    self_signed(folder, "DNS:hooks.test")
    return folder


@pytest.fixture
def https_receiver(certificate, names, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
    monkeypatch.setattr(sending, "trusted_certificates", sending.trusted_certificates.__wrapped__)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate / "cert.pem"))
    names["hooks.test"] = names["other.test"] = ["127.0.0.1"]
    with Receiver(tls=tls) as receiver:
        yield receiver


def error_at(receiver, host="hooks.test"):
    return sending.send(receiver.url.replace("127.0.0.1", host), ["whsec_AAAA"], "msg_1", b"{}").error


@one_database
def test_an_event_reaches_an_https_receiver(site, https_receiver):
    site.set(webhook_allow=LOOPBACK)
    hook = site.post(site.project() + "/webhooks", {"url": https_receiver.url.replace("127.0.0.1", "hooks.test")})
    happen()
    site.work()
    assert [request.verified(hook["secret"])["type"] for request in https_receiver.requests] == ["check.failed"]


@pytest.mark.parametrize("proxied", [False, True])
def test_https_needs_a_trusted_certificate_for_the_name(https_receiver, monkeypatch, proxied):
    with Proxy() as proxy:
        configure(Settings(webhook_allow=LOOPBACK, webhook_proxy=proxy.url if proxied else None))
        assert error_at(https_receiver) is None
        assert "certificate" in error_at(https_receiver, "other.test")
        monkeypatch.delenv("SSL_CERT_FILE")
        assert "certificate" in error_at(https_receiver)
    assert len(https_receiver.requests) == 1
    assert [request.path for request in proxy.requests] == [f"127.0.0.1:{https_receiver.port}"] * 3 * proxied


def test_the_proxy_is_given_only_an_address_that_was_judged(receiver, names):
    names["hooks.test"] = ["127.0.0.1"]
    with Proxy() as proxy:
        with_password = proxy.url.replace("//", "//bot:pass@")
        configure(Settings(webhook_proxy=with_password))
        assert "private address" in error_at(receiver)
        assert "could not be resolved" in error_at(receiver, "unknown.test")
        configure(Settings(webhook_proxy=with_password, webhook_allow=LOOPBACK))
        assert error_at(receiver) is None
    [relayed], [arrived] = proxy.requests, receiver.requests
    assert (relayed.path, relayed.headers["proxy-authorization"]) == (receiver.url, "Basic Ym90OnBhc3M=")
    assert arrived.headers["host"] == f"hooks.test:{receiver.port}"


def test_a_proxy_that_refuses_or_is_away_is_named_as_the_cause(https_receiver):
    with Proxy() as proxy:
        proxy.reply = 407
        configure(Settings(webhook_proxy=proxy.url, webhook_allow=LOOPBACK))
        assert error_at(https_receiver) == "The proxy would not connect to the receiver: it answered 407."
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        configure(Settings(webhook_proxy=f"http://127.0.0.1:{closed.getsockname()[1]}", webhook_allow=LOOPBACK))
        assert "JEVBOARD_WEBHOOK_PROXY" in error_at(https_receiver)
    with pytest.raises(ValueError, match="must be like http://"):
        Settings(webhook_proxy="socks5://127.0.0.1:1")


@one_database
def test_neither_the_secret_nor_the_url_is_shown_or_logged_after_creation(site, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    site.set(webhook_allow=LOOPBACK)
    url = receiver.url.replace("//", "//bot:pass-word@") + "?sig=query%2Ftoken"
    hook = site.post(site.project() + "/webhooks", {"url": url})
    basic = b64encode(b"bot:pass-word").decode()
    receiver.reply = Reply(404, f"Cannot POST {url}, query/token, {basic} or {hook['secret']}".encode())
    happen()
    site.work()
    [request], [delivery] = receiver.requests, deliveries(site, hook)
    assert (request.path, request.headers["authorization"]) == (
        "/hooks/private-path?sig=query%2Ftoken",
        f"Basic {basic}",
    )
    own = f"/webhooks/{hook['id']}"
    paths = ["/projects/desk/webhooks", "/projects/desk/events", own, f"/deliveries/{delivery['id']}"]
    shown = [site.page(prefix + path) for path in paths for prefix in ("", "/api/v1")]
    shown.append(site.http.post(own, data={"url": url, "format": "fax", "run.failed": "true"}).text)
    with transaction() as session:
        shown += session.scalars(select(ActivityEntry.detail))
    everything = "".join(shown) + caplog.text
    assert "Cannot POST" in everything
    assert "404 Not Found" in caplog.text
    for credential in ("private-path", "pass-word", "2Ftoken", "query/token", basic, hook["secret"][6:]):
        assert credential not in everything
