import json
import time
from email.utils import formatdate

import pytest

from jevboard.jev.faults import LONGEST_HOLD, PassingFault, RequestRejected, RunFault, fault_for, retry_after


def fault(status, detail=None, *, body=None, headers=None):
    return fault_for(status, headers or {}, json.dumps({"detail": detail}).encode() if body is None else body, "jev-x")


def at(*place):
    return [{"loc": ["body", *place], "msg": "is wrong", "input": "the customer's text"}]


@pytest.mark.parametrize("status", [408, 429, 500, 502, 529])
def test_a_timeout_a_rate_limit_or_a_server_fault_passes(status):
    found = fault(status, body=b"<html>", headers={"retry-after": "2"})
    assert (type(found), found.throttled, found.wait) == (PassingFault, status == 429, 2)


@pytest.mark.parametrize(
    ("found", "doubtful"),
    [
        (fault(400, {"error_type": "max_tokens_exceeded"}), False),
        (fault(400, "The body is nested too deep"), False),
        (fault(413), False),
        (fault(422, at("state")), False),
        (fault(403, body=b"\n<!DOCTYPE html>"), True),
        (fault(400, body=b"Bad Request"), True),
        (fault(400, "Too many tokens for this model"), True),
        (fault(422, [7]), True),
    ],
    ids=str,
)
def test_a_refusal_of_one_row_lets_the_run_carry_on(found, doubtful):
    assert (type(found), found.doubtful) == (RequestRejected, doubtful)


@pytest.mark.parametrize(
    ("found", "advice"),
    [
        (fault(401, {"error_type": "authentication_error"}), "JEV_API_KEY"),
        (fault(403, "Not authenticated"), "JEV_API_KEY"),
        (fault(402, {"error_type": "billing_error"}), "credit"),
        (fault(400, {"error_type": "api_usage_error", "message": "Unknown name"}), "jev-x"),
        (fault(400, "Too many options"), "questions"),
        (fault(422, at("questions", "team") + at("state")), "questions"),
        (fault(404), "TYPESAFE_AI_BASE_URL"),
        (fault(302, body=b""), "TYPESAFE_AI_BASE_URL"),
    ],
    ids=str,
)
def test_a_refusal_of_every_row_stops_the_run_and_says_what_to_do(found, advice):
    assert isinstance(found, RunFault)
    assert advice in str(found)


def test_a_message_is_one_short_line_of_ascii_without_the_users_text():
    assert str(fault(422, at("state"))) == "HTTP 422: state: is wrong"
    message = str(fault(500, "a\0\ud800\né" + "x" * 5000))
    assert (message.isascii(), message.isprintable(), len(message) < 400) == (True, True, True)


@pytest.mark.parametrize("body", [b"", b"\xff\xfe\x00", b"[" * 100_000, b"7", b'{"detail": [{"loc": 1}]}'], ids=len)
def test_a_body_of_any_shape_still_gives_a_fault(body):
    assert isinstance(fault(400, body=body), RequestRejected)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "9", "retry-after-ms": "nan"}, 9),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "1e9"}, LONGEST_HOLD),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
    ],
)
def test_retry_after_is_read_in_each_form_and_bounded(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_may_be_a_date():
    assert retry_after({"retry-after": formatdate(time.time() + 1800, usegmt=True)}) == pytest.approx(1800, abs=600)
