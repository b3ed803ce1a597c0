"""The times at which a cron schedule ticks."""

from datetime import datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from falaj.definition.schedules import Cron


def ticks(cron, zone, after, count):
    found = islice(Cron(cron, zone).ticks_after(datetime.fromisoformat(after).timestamp()), count)
    return [datetime.fromtimestamp(at, ZoneInfo(zone)).isoformat("T", "minutes") for at in found]


def test_fixed_time_that_a_clock_change_skips_ticks_just_after_the_gap():
    assert ticks("30 2 * * *", "Europe/Berlin", "2030-03-30T12:00Z", 2) == [
        "2030-03-31T03:00+02:00",
        "2030-04-01T02:30+02:00",
    ]


@pytest.mark.parametrize("after", ["2030-10-27T02:30+02:00", "2030-10-27T02:10+01:00"])
def test_fixed_time_that_a_clock_change_repeats_ticks_only_the_first_time(after):
    assert ticks("30 2 * * *", "Europe/Berlin", "2030-10-26T12:00Z", 1) == [
        "2030-10-27T02:30+02:00"
    ]
    assert ticks("30 2 * * *", "Europe/Berlin", after, 1) == ["2030-10-28T02:30+01:00"]


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("cron", ["0 0 * * *", "30 1 * * *", "15 2 * * *", "30 23 * * *"])
def test_daily_time_ticks_once_on_every_local_day_of_a_year(zone, cron):
    schedule, start = Cron(cron, zone), datetime(2030, 1, 1, 12, tzinfo=ZoneInfo(zone))
    at, days = start.timestamp(), []
    for _ in range(365):  # Each from the one before, as a server works them out.
        at = next(schedule.ticks_after(at))
        days.append(datetime.fromtimestamp(at, ZoneInfo(zone)).date())

    assert days == [days[0] + timedelta(days=n) for n in range(365)]


def test_latest_tick_is_found_without_walking_through_an_outage():
    schedule, first = Cron("*/7 9-17 * * 1-5", "Asia/Muscat"), 1_900_000_000
    first = next(schedule.ticks_after(first))
    for now in (first, first + 1000, first + 9 * 86400):
        walked = [first, *takewhile(float(now).__ge__, schedule.ticks_after(first))]
        assert schedule.last_by(first, now) == walked[-1]
