from bisect import bisect_left

import pytest

from jevboard.jev.pacing import Pacer


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def send(pacer, clock, calls):
    """Send as soon as allowed, and give the times."""
    times = []
    for _ in range(calls):
        clock.now += pacer.delay()
        pacer.sent()
        times.append(clock.now)
    return times


def second_of_replies(pacer, clock, throttled, of=100):
    for reply in range(of):
        clock.now += 1.001 * (reply == of - 1)
        pacer.replied(throttled=reply < throttled)


def test_calls_come_close_to_the_limit_and_no_ten_seconds_pass_it_even_after_a_pause(clock):
    pacer = Pacer(20, clock=clock)
    clock.now += 3600
    times = send(pacer, clock, 1000)
    assert max(bisect_left(times, start + 10) - index for index, start in enumerate(times)) <= 200
    assert len(times) / (times[-1] - times[0]) > 19.5


def test_the_longest_hold_wins_and_no_burst_follows_it(clock):
    pacer = Pacer(10, clock=clock)
    pacer.hold(5)
    pacer.hold(1)
    first, second = send(pacer, clock, 2)
    assert first == 1005
    assert second - first >= 0.1


def test_a_rate_and_a_hold_carry_over_to_a_new_pacer_within_its_limit(clock):
    assert Pacer(20, 4, clock.now + 3, clock).delay() == 3
    assert (Pacer(20, 4, clock=clock).rate, Pacer(2, 4, clock=clock).rate) == (4, 2)


@pytest.mark.parametrize(("throttled", "rate"), [(0, 20), (5, 20), (20, 14.4), (100, 9)])
def test_the_rate_falls_by_the_share_of_429s_unless_they_are_few(clock, throttled, rate):
    pacer = Pacer(20, clock=clock)
    second_of_replies(pacer, clock, throttled)
    assert pacer.rate == pytest.approx(rate)


def test_the_rate_has_a_floor_and_climbs_back_to_the_limit(clock):
    pacer = Pacer(20, clock=clock)
    for throttled, rate in ((100, 0.5), (0, 20)):
        for _ in range(30):
            second_of_replies(pacer, clock, throttled)
        assert pacer.rate == rate


def test_a_limit_under_the_floor_is_still_kept(clock):
    pacer = Pacer(0.1, clock=clock)
    second_of_replies(pacer, clock, 100)
    assert pacer.rate == 0.1
