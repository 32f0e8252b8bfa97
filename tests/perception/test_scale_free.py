"""The tracker on evidence that has no depth, worked out from known paths."""

import numpy as np
import pytest
from jink.kernels import records
from jink.runtime.flight.aim import predict_pass
from jink.runtime.perception.evidence import Evidence
from jink.runtime.perception.reflex import camera_to_body
from jink.runtime.perception.settings import AlarmSettings, MountSettings
from jink.runtime.perception.tracking.tracker import Tracker
from perception.staged import RIG, Ball

STILL = np.float32([0, 0, 0, 0, 0, 0, 1, 60])
TIMES_S = np.arange(0, 2, 1 / 30)


def seen(ball, time_s):
    forward, right, down = ball.position(time_s)
    zoom = RIG.focal_px / forward
    return RIG.centre_x_px + right * zoom, RIG.centre_y_px + down * zoom, ball.radius_m * zoom


def blob_evidence(ball, time_s, contrast=6.0, parallax_px=0.0):
    x, y, radius = seen(ball, time_s)
    row = np.float32(
        [[x, y, radius, radius, radius, 0.3 + 0.05 * radius, 0, 0, 0, radius**2, 0.4, parallax_px, contrast]]
    )
    assert row.shape[1] == records.BLOB_FIELDS and row[0, records.DISPARITY] > 0
    return Evidence(STILL, blobs=row)


def spotted(ball, time_s):
    x, y, radius = seen(ball, time_s)
    return Evidence(
        STILL, uav_boxes=np.float32([[x - radius, y - radius / 2, 2 * radius, radius, 0.9], [0] * 5])
    )


def first_alarm(evidence_at, until_s):
    tracker = Tracker(RIG, AlarmSettings(), camera_to_body(MountSettings()))
    for time_s in TIMES_S[until_s > TIMES_S]:
        tracker.expect(time_s, None)
        threat = tracker.update(evidence_at(time_s))
        if threat and threat.alarm:
            return time_s, threat
    return None, None


# The small ball's wide bound is a limit that docs/researcher/one-camera.md gives, and only stops it growing.
@pytest.mark.parametrize(("radius_m", "within_s"), [(0.035, 0.17), (0.12, 0.1)])
def test_falling_gives_the_scale_so_a_ball_of_any_size_alarms_only_if_it_will_hit(radius_m, within_s):
    ball = Ball((6, 1, 0), (0, 0.3, 0), radius_m=radius_m)
    time_s, threat = first_alarm(lambda t: blob_evidence(ball, t), 0.6)
    assert time_s < 0.45 and threat.ttc_s == pytest.approx(0.8 - time_s, abs=within_s)
    assert threat.escape[1] < -0.5
    assert np.dot(predict_pass(threat, np.eye(3).tolist()).path, ball.velocity(0.8)) > 0.95 * np.linalg.norm(
        ball.velocity(0.8)
    )
    assert first_alarm(lambda t: blob_evidence(ball._replace(end=(0, 1.5, 0)), t), 0.6) == (None, None)


def test_a_spotted_drone_alarms_on_a_collision_course_and_not_alongside_or_passing():
    drone = Ball((16, 3, -1), flight_s=2, falls=False, radius_m=0.2)
    time_s, threat = first_alarm(lambda t: spotted(drone, t), 1.8)
    assert 0.8 <= time_s < 1.5 and threat.ttc_s == pytest.approx(2 - time_s, rel=0.25)
    for end in ((16, -3, -1), (0, 1.5, 0)):
        assert first_alarm(lambda t, end=end: spotted(drone._replace(end=end), t), 1.7) == (None, None)


def test_growth_beside_a_sliding_edge_is_no_proof():
    bird = Ball((8, 0, 0), flight_s=1, falls=False, radius_m=0.15)
    assert first_alarm(lambda t: blob_evidence(bird, t), 0.7)[1]
    assert not first_alarm(lambda t: blob_evidence(bird, t, parallax_px=1.5), 0.7)[1]


def test_the_network_vouches_only_for_what_it_attends_to_and_never_alarms_alone():
    bird = Ball((8, 0, 0), flight_s=1, falls=False, radius_m=0.15)

    def faint(chance, x):
        box = np.float32([x - 10, 230, 20, 20])
        return first_alarm(
            lambda t: blob_evidence(bird, t, 3.0)._replace(network=chance, network_box=box), 0.8
        )[1]

    assert faint(0.99, 320) and not faint(0.5, 320) and not faint(0.99, 60)
    nothing = Evidence(STILL, blobs=np.zeros((1, records.BLOB_FIELDS), np.float32), network=1.0)
    assert not first_alarm(lambda _: nothing, 1)[1]


def looming(offsets, ttc_s, half_px=40.0, uneven=0.1):
    """Patches whose middles lie so many half sides to the right of their focus."""
    rows = [
        [320 + half_px * off, 240, half_px, 320, 240, -2 * off, 0, 1 / ttc_s, 1.4, uneven, 0.05, 0.95]
        for off in offsets
    ]
    return lambda _: Evidence(STILL, looms=np.float32(rows))


def test_a_surface_alarms_when_it_grows_evenly_on_both_sides_of_its_focus():
    _, car = first_alarm(looming([-0.2, 0.2, 0.4, 0.5, 0.6], 0.4), 1)
    assert not car.fixed and car.ttc_s == pytest.approx(0.4) and car.escape[1] < -0.5
    _, wall = first_alarm(looming([-1, -0.5, 0.5, 1], 1.4, 120.0), 1)
    assert wall.fixed and wall.escape[0] < -0.99
    hedge, road = looming([0.9, 1, 1, 1.1, 1.2], 0.4), looming([-0.2, 0.2, 0.4, 0.5, 0.6], 0.4, uneven=1.3)
    for harmless in (hedge, road, looming([-0.2, 0.2, 0.4, 0.5, 0.6], 2.0)):
        assert not first_alarm(harmless, 1)[1]
