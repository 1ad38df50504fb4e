from sqlalchemy import update

from app.access.accounts.cookies import MARK_COOKIE
from app.access.accounts.throttle import PER_ACCOUNT, PER_ADDRESS, PER_VISITOR, WINDOW
from app.core.db.engine import transaction
from app.core.db.tables.accounts import PasswordAttempt
from app.core.db.tables.base import now
from tests.access.accounts.people import at_once, attempt, browser_at
from tests.signing_in import PASSWORD, add_user, key_of, signed_in


def guess(client, email, times=PER_VISITOR):
    return [attempt(client, email, f"guess {number}") for number in range(times)]


def test_guessing_is_stopped_for_a_while_even_at_the_right_password(site):
    email, stranger = add_user(site), browser_at(site, "203.0.113.9")
    assert guess(stranger, email) == [401] * PER_VISITOR
    refused = stranger.post("/sign-in", data={"email": email.upper(), "password": PASSWORD})
    assert refused.status_code == 429
    assert "Try again in 10 minutes" in refused.text
    with transaction() as session:
        session.execute(update(PasswordAttempt).values(created_at=now() - WINDOW))
    assert attempt(stranger, email, PASSWORD) == 303


def test_guesses_sent_at_once_get_no_more_tries(site):
    email = add_user(site)
    statuses = at_once(attempt, [(browser_at(site, "203.0.113.9"), email, "a guess") for _ in range(12)])
    assert sorted(statuses) == [401] * PER_VISITOR + [429] * (12 - PER_VISITOR)


def test_an_unknown_email_is_throttled_like_a_known_one(site):
    assert guess(site.client(), "nobody@example.com", PER_VISITOR + 1)[-2:] == [401, 429]


def test_one_stranger_however_persistent_shuts_out_no_other_address(site):
    email = add_user(site)
    guess(browser_at(site, "203.0.113.9"), email, PER_ACCOUNT + 5)
    assert attempt(browser_at(site, "198.51.100.1"), email, PASSWORD) == 303


def test_many_addresses_are_stopped_too_but_not_a_browser_that_has_signed_in_before(site):
    own, colleague = signed_in(site), signed_in(site, "viewer")
    own.post("/sign-out")
    for number in range(PER_ACCOUNT):
        assert attempt(browser_at(site, f"203.0.113.{number}"), "admin@example.com", "a guess") == 401
    assert MARK_COOKIE in colleague.cookies
    assert attempt(colleague, "admin@example.com", PASSWORD) == 429
    assert attempt(own, "admin@example.com", PASSWORD) == 303
    assert guess(own, "admin@example.com", PER_VISITOR + 1)[-2:] == [401, 429]


def test_one_address_cannot_try_every_account_nor_clear_its_count_by_signing_in(site):
    email, stranger = add_user(site), browser_at(site, "203.0.113.9")
    for number in range(PER_ADDRESS - 1):
        assert attempt(stranger, f"user{number}@example.com", "a guess") == 401
    assert attempt(stranger, email, PASSWORD) == 303
    assert guess(stranger, "another@example.com", 2) == [401, 429]


def test_an_ipv6_network_counts_as_one_address(site):
    statuses = [attempt(browser_at(site, f"2001:db8::{n}"), "ana@example.com", "x") for n in range(PER_VISITOR + 1)]
    assert statuses[-2:] == [401, 429]
    assert attempt(browser_at(site, "2001:db8:1::1"), "ana@example.com", "x") == 401


def test_the_right_password_forgives_earlier_slips(site):
    email = add_user(site)
    for _ in range(2):
        browser = site.client()
        assert guess(browser, email, PER_VISITOR - 1) == [401] * (PER_VISITOR - 1)
        assert attempt(browser, email, PASSWORD) == 303


def test_a_login_cannot_be_used_to_guess_its_password(site):
    browser, form = signed_in(site), {"current_password": "a guess", "new_password": PASSWORD}
    statuses = [browser.post("/account/password", data=form).status_code for _ in range(PER_VISITOR + 1)]
    assert statuses[-2:] == [422, 429]


def test_a_new_password_is_not_held_up_by_the_guesses_at_the_old_one(site):
    email, forgetful = add_user(site), browser_at(site, "203.0.113.9")
    assert guess(forgetful, email, PER_VISITOR + 1)[-1] == 429
    key = key_of(site.post("/password-resets", {"user_id": 1})["url"])
    browser_at(site, "198.51.100.1").post("/welcome", data={"key": key, "password": "another long password"})
    assert attempt(forgetful, email, "another long password") == 303
