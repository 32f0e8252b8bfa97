"""Fixed obstacles, as OBSTACLE_DISTANCE."""

import math

import pytest
from flying import Space, aircraft
from jink.runtime.perception.threat import Threat

UNKNOWN = 65535


def approach(flight, span_s, north_m, closing_mps=0.0, fixed=True, inhibit_reason=None, tracked=True):
    """Flies north at something. Returns each ring that was sent, as centimetres by sector."""
    start_s = flight.time_s
    while flight.time_s < start_s + span_s:
        state = flight.autopilot.copter.state
        range_m = north_m - closing_mps * (flight.time_s - start_s) - state.position_m[0]
        yaw_rad = flight.autopilot.copter.yaw_rad
        velocity_mps = (-3 * math.cos(yaw_rad), 3 * math.sin(yaw_rad), 0)
        threat = Threat(False, None, range_m, range_m / 3, None, fixed, (0, 0, 0), velocity_mps)
        flight.interface.react(
            flight.time_s, threat if tracked else None, Space(lambda _, m=range_m: m), inhibit_reason
        )
        flight.coast(0.02)
    rings = [sent.distances for sent in flight.received("OBSTACLE_DISTANCE", start_s)]
    return [{sector: cm for sector, cm in enumerate(ring) if cm != UNKNOWN} for ring in rings]


@pytest.fixture
def sending(take_off):
    return take_off(aircraft("copter-stock", cruise_mps=3.0), send_obstacles=True)


def test_nothing_is_sent_unless_asked(cruise):
    assert approach(cruise, 1, 14) == []


def test_an_obstacle_is_reported_at_its_bearing_while_it_is_seen(sending):
    sending.autopilot.copter.yaw_rad = math.radians(20)
    rings = approach(sending, 1, 14)
    assert len(rings) == pytest.approx(10, abs=1)
    assert rings[-1] == pytest.approx(dict.fromkeys((67, 68, 69), 815), abs=30)
    assert approach(sending, 1, 14, tracked=False)[-1][68] == pytest.approx(515, abs=30)
    sending.fly(0.3)
    assert set(sending.received("OBSTACLE_DISTANCE")[-1].distances) == {UNKNOWN}


@pytest.mark.parametrize(
    "seen",
    [{"fixed": False}, {"closing_mps": 3.0}, {"inhibit_reason": "askew"}],
    ids=["thrown", "mistaken", "doubted"],
)
def test_a_thrown_object_is_never_reported(sending, seen):
    assert not any(approach(sending, 1, 12, **seen))
