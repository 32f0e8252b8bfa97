"""The soak's short form, and its verdict."""

import json

import pytest
from jink.benchmarks import soak
from jink.benchmarks.soak import Tenth, growth

LEVEL = Tenth(0, 0, 0, 300.0, 13, 3, 80.0, 7, 4, 0.5, 1.0, 0.0)


def test_a_short_soak_dodges_rotates_and_holds_no_more(jink, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A second's samples cannot tell a leak from a busy computer; the command itself takes hours of flight.
    monkeypatch.setattr(soak, "_SLACK_LATENCY", 100)
    monkeypatch.setattr(soak, "_SLACK_MB", 30)
    small = "--size", "192x144", "--set", "record.quota_mb=10", "--set", "record.lossless=never"
    status, out, err = jink("bench", "soak", "--frames", 2400, *small, "--json")
    tenths = [json.loads(line) for line in out.splitlines()]
    assert status == 0, err
    assert (len(tenths), tenths[-1]["frames"], tenths[-1]["dodges"]) == (10, 2400, 3)
    assert 0 < tenths[-1]["disk_mb"] <= 10 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", Tenth._fields[3:-1])
def test_growth_is_named_and_a_spike_is_not(name):
    def run(*rises):
        return [LEVEL._replace(**{name: getattr(LEVEL, name) + rise}) for rise in rises]

    assert [fault.split()[0] for fault in growth(run(*range(10)))] == [name]
    assert not growth(run(-50, 0, 0, 0, 0, 50, 0, 0, 50, 0))
