import json
import time
from dataclasses import asdict

import pytest

from jevboard.jev.faults import PassingFault, RequestRejected, RunFault
from jevboard.jev.health import ATTEMPTS, Health, backoff

DOWN, THROTTLED = PassingFault("HTTP 503"), PassingFault("HTTP 429", throttled=True)
DOUBTFUL = RequestRejected("HTTP 400", doubtful=True)


def failing_for(seconds, fault):
    health = Health()
    assert health.failed("1", fault, 60) and health.failed("2", fault, 60)  # noqa: PT018
    health.failing_since = time.time() - seconds
    return health


@pytest.mark.parametrize(("failures", "most"), [(1, 0.25), (2, 0.5), (5, 4), (10**6, 4)])
def test_backoff_doubles_up_to_a_ceiling_with_jitter(failures, most):
    waits = {backoff(failures) for _ in range(20)}
    assert len(waits) > 1
    assert all(most * 0.75 <= wait <= most for wait in waits)


def test_a_row_that_fails_while_others_are_answered_is_given_up_alone():
    health, retried = Health(proven=True), []
    for other in range(ATTEMPTS):
        retried.append(health.failed("bad", DOWN, 0))
        health.answered(str(other))
    assert (retried, health.attempts) == ([True] * (ATTEMPTS - 1) + [False], {})


def test_eight_different_rows_failing_is_an_outage_and_one_answer_ends_it():
    health, outages = Health(proven=True), []
    for row in range(8):
        health.failed(str(row), DOWN, 60)
        outages.append(health.outage)
    assert outages == [False] * 7 + [True]
    health.answered("0")
    assert (health.outage, health.warm, health.last_fault) == (False, True, None)


@pytest.mark.parametrize(("health", "fault"), [(Health(), DOWN), (Health(proven=True), THROTTLED)])
def test_an_outage_or_a_429_is_not_held_against_the_row(health, fault):
    assert all(health.failed("1", fault, 3600) for _ in range(3 * ATTEMPTS))


def test_a_long_outage_stops_the_run_but_a_throttling_server_is_waited_for_longer():
    with pytest.raises(RunFault, match=r"not answered for \d+ seconds \(HTTP 503\)"):
        failing_for(61, DOWN).failed("3", DOWN, 60)
    assert failing_for(61, THROTTLED).failed("3", THROTTLED, 60)
    with pytest.raises(RunFault):
        failing_for(601, THROTTLED).failed("3", THROTTLED, 60)


def test_25_doubtful_refusals_with_no_answer_stop_the_run():
    health = Health()
    for row in range(24):
        health.rejected(str(row), DOUBTFUL)
    with pytest.raises(RunFault, match="first 25 rows"):
        health.rejected("24", DOUBTFUL)


@pytest.mark.parametrize(("proven", "fault"), [(True, DOUBTFUL), (False, RequestRejected("HTTP 413"))])
def test_refusals_that_are_about_their_rows_never_stop_it(proven, fault):
    health = Health(proven=proven)
    for row in range(100):
        health.rejected(str(row), fault)
    assert (health.warm, health.outage) == (True, False)


def test_it_can_be_stored_as_json_and_picked_up_again():
    health = failing_for(5, DOWN)
    assert Health(**json.loads(json.dumps(asdict(health)))) == health
