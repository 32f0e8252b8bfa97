import math

import numpy as np
import pytest
from jink.kernels import records
from jink.runtime.perception.reflex import camera_to_body
from jink.runtime.perception.settings import AlarmSettings, MountSettings
from jink.runtime.perception.tracking.danger import escape_from
from jink.runtime.perception.tracking.table import MAX_DETECTIONS
from jink.runtime.perception.tracking.tracker import LONGEST_GAP_S
from jink.runtime.sim.scenes.geometry import rotation_matrix, unit
from numpy.testing import assert_allclose
from perception.staged import Ball, Stage, alarms

LIMITS = AlarmSettings()
THROW = Ball((6, 0.5, 0.5))
FLYER = Ball((9, 1, 0), flight_s=1.8, falls=False, radius_m=0.18)
SIDES = {"right": (1, 0), "left": (-1, 0), "above": (0, 1), "below": (0, -1), "aslant": (-0.6, 0.8)}


def passing(ball, side, miss_m):
    """The ball, aimed to pass by this much when it is nearest."""
    for _ in range(5):
        heading = unit(ball.velocity(ball.launch_s + ball.flight_s))
        right = unit(np.cross(heading, (0, 0, 1)))
        ball = ball._replace(end=miss_m * (side[0] * right + side[1] * np.cross(heading, right)))
    return ball


def assert_warned(stage, ball, by_s=None, **how):
    """In time and from then on, with the truth about the ball. Returns the alarms."""
    contact_s = ball.launch_s + ball.flight_s
    frames = stage.play(contact_s - 0.2, **how)
    raised = alarms(frames)
    assert raised
    assert ball.launch_s < raised[0][0] <= (by_s or ball.launch_s + 0.2)
    assert raised == frames[-len(raised) :]
    for time_s, threat in raised:
        heading = unit(ball.velocity(contact_s) - stage.velocity) @ stage.attitude(time_s)
        assert not threat.fixed
        assert threat.ttc_s == pytest.approx(contact_s - time_s, abs=0.15)
        assert np.linalg.norm(threat.escape) == pytest.approx(1)
        assert np.dot(threat.escape, threat.velocity_mps) == pytest.approx(0, abs=1e-6)
        assert abs(np.dot(threat.escape, heading)) < math.sin(math.radians(15))
    miss = (ball.end - stage.velocity * contact_s) @ stage.attitude(time_s)
    assert threat.ttc_s == pytest.approx(contact_s - time_s, abs=0.03)
    assert_allclose(threat.miss_m, miss, atol=0.1)
    assert np.dot(unit(threat.velocity_mps), heading) > math.cos(math.radians(3))
    if np.linalg.norm(miss) > 0.1:
        assert np.dot(threat.escape, unit(miss)) < -0.9
    return raised


@pytest.mark.parametrize("side", SIDES)
def test_a_throw_is_escaped_away_from_its_pass(side):
    ball = passing(THROW, SIDES[side], 0.3)
    time_s, threat = assert_warned(Stage(ball), ball)[0]
    assert threat.depth_m == pytest.approx(ball.position(time_s)[0], rel=0.03)
    x, y, width, height = threat.box
    assert_allclose(
        [x + width / 2, y + height / 2], 420 * ball.position(time_s)[1:] / threat.depth_m + (320, 240), atol=3
    )


@pytest.mark.parametrize("side", SIDES)
def test_a_level_flyer_alarms_at_the_horizon(side):
    ball = passing(FLYER, SIDES[side], 0.3)
    due_s = ball.flight_s - LIMITS.horizon_s
    assert assert_warned(Stage(ball), ball, by_s=due_s + 0.1)[0][0] > due_s - 0.1


@pytest.mark.parametrize("ball", [THROW, FLYER], ids=["throw", "flyer"])
def test_dead_centre_is_escaped_upward(ball):
    for _, threat in assert_warned(Stage(ball), ball, by_s=ball.flight_s - 0.6):
        assert threat.escape[2] < -0.5


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("ball", [THROW, FLYER], ids=["throw", "flyer"])
def test_a_wide_miss_is_followed_and_does_not_alarm(ball, side):
    frames = Stage(passing(ball, SIDES[side], 1.5)).play(ball.flight_s + 0.5)
    assert not alarms(frames)
    assert any(threat and threat.ttc_s for _, threat in frames)


def test_a_wider_aircraft_fears_a_wider_pass():
    ball = passing(THROW, SIDES["right"], 1.0)
    assert alarms(Stage(ball, settings={"alarm.radius_m": 1.0}).play(0.6))


@pytest.mark.parametrize(
    "ball",
    [
        Ball((1.5, 0, 0), (8, 0.5, 0), 1),
        Ball((1.5, 0, 0), (6, 0, 0), 1, falls=False),
        Ball((2, -1.5, 0), (2, 1.5, 0), 0.6),
        Ball((1.5, 0, 0), launch_s=9),
        Ball((7, 0, 0), launch_s=9),
    ],
    ids=["thrown away", "flying away", "crossing", "still and near", "still and far"],
)
def test_what_is_not_coming_is_seen_and_does_not_alarm(ball):
    frames = Stage(ball).play(3)
    assert not alarms(frames)
    assert any(threat and threat.box and threat.escape is None for _, threat in frames)


def test_a_ball_lies_still_and_is_then_thrown():
    ball = passing(THROW._replace(launch_s=1.505), SIDES["left"], 0.25)
    assert_warned(Stage(ball), ball)


@pytest.mark.parametrize("colour", [THROW.colour, (230, 230, 230)])
def test_of_two_at_once_the_one_that_hits_first_is_reported(colour):
    ball = passing(THROW, SIDES["left"], 0.25)
    later = Ball((7, -1.5, 1), flight_s=1.0, colour=colour)
    sooner_but_wide = passing(Ball((5, -1, 0), flight_s=0.6, colour=colour), SIDES["right"], 1.5)
    assert_warned(Stage(later, ball), ball)
    assert_warned(Stage(ball, sooner_but_wide), ball)


def test_a_lob_that_leaves_the_view_alarms_at_the_horizon():
    ball = Ball((5, 0.5, 0.5), (0, 0.2, 0), flight_s=1.6)
    due_s = ball.flight_s - LIMITS.horizon_s
    raised = assert_warned(Stage(ball), ball, by_s=due_s + 0.1)
    assert raised[0][0] > due_s - 0.1
    assert raised[-1][1].box is None


def test_the_alarm_ends_once_the_ball_has_passed():
    frames = Stage(THROW).play(3.5)
    assert THROW.flight_s - 0.05 < alarms(frames)[-1][0] < THROW.flight_s + 0.05
    assert frames[-1][1] is None


@pytest.mark.parametrize("felt", [False, True], ids=["images alone", "with attitude"])
def test_a_turning_camera_tells_a_hit_from_a_miss(felt):
    def stage(ball):
        return Stage(ball, turn=lambda t: (0.01 * math.sin(15 * t), 0, math.radians(45) * (t - 0.3)))

    hit, miss = (passing(THROW, SIDES["right"], miss_m) for miss_m in (0.25, 1.5))
    attitude = stage(hit).attitude if felt else None
    assert_warned(stage(hit), hit, attitude=attitude)
    assert not alarms(stage(miss).play(1.2, attitude))


def test_the_attitude_tells_a_banked_aircraft_which_way_things_fall():
    ball = passing(THROW, SIDES["right"], 0.25)
    stage = Stage(ball, turn=lambda _: (math.radians(35), -0.15, 0))
    assert_warned(stage, ball, attitude=stage.attitude)


def test_a_flying_camera_meets_a_throw():
    ball = Ball((8, 0.5, 0.5), (2.4, 0.25, 0))
    assert_warned(Stage(ball, velocity=(3, 0, 0)), ball)


@pytest.mark.parametrize(
    ("mount", "ahead", "right"),
    [
        ({}, (1, 0, 0), (0, 1, 0)),
        ({"yaw_deg": 90}, (0, 1, 0), (-1, 0, 0)),
        ({"pitch_deg": 90}, (0, 0, -1), (0, 1, 0)),
        ({"roll_deg": 90}, (1, 0, 0), (0, 0, 1)),
        ({"yaw_deg": 90, "pitch_deg": 90, "roll_deg": 90}, (0, 0, -1), (0, 1, 0)),
    ],
)
def test_the_mount_angles_mean_what_the_settings_say(mount, ahead, right):
    assert_allclose(
        camera_to_body(MountSettings(**mount)).T, [right, np.cross(ahead, right), ahead], atol=1e-9
    )


@pytest.mark.parametrize(
    "mount",
    [{"pitch_deg": 20}, {"yaw_deg": 90}, {"roll_deg": 180}, {"yaw_deg": -150, "roll_deg": 90}],
    ids=str,
)
def test_escapes_are_in_the_body_frame_however_the_camera_sits(mount):
    start = rotation_matrix((0, 0, math.radians(mount.get("yaw_deg", 0)))) @ THROW.start
    ball = passing(Ball(start), SIDES["right"], 0.25)
    assert_warned(Stage(ball, mount=mount), ball)


def rocking(time_s):
    return 0.25 * math.sin(2.1 * time_s), 0.2 * math.sin(3.3 * time_s + 1), 0.3 * math.sin(1.3 * time_s)


@pytest.mark.parametrize(
    "mount", [{"yaw_deg": 90}, {"yaw_deg": 180}, {"roll_deg": 180}, {"pitch_deg": 30}], ids=str
)
@pytest.mark.parametrize("told", [False, True], ids=["untold", "told"])
def test_a_mount_that_the_settings_do_not_tell_of_inhibits_acting(mount, told):
    stage = Stage(turn=rocking, mount=mount, settings=None if told else {})
    assert stage.reflex.inhibit_reason is None
    stage.play(4, lambda time_s: stage.attitude(time_s - 0.03))  # an autopilot's attitude comes late
    assert stage.reflex.inhibit_reason == (None if told else "camera is not as [mount] says")


@pytest.mark.parametrize(
    ("seen", "felt"),
    [
        (rocking, lambda _: (0, 0, 0)),
        (None, rocking),
        (rocking, lambda t: (0.15 * math.sin(5 * t), 0.15 * math.sin(7.7 * t), 0)),
        (lambda t: (0, 0, 0.5 * t), lambda t: (0.4 * math.sin(4 * t), 0, 0)),
    ],
    ids=["aircraft still", "pictures still", "both rocking", "pictures turning"],
)
def test_an_attitude_unrelated_to_the_pictures_does_not_inhibit_acting(seen, felt):
    stage = Stage(turn=seen)
    for time_s in np.arange(0, 8, 1 / 30):
        stage.play(0, lambda t: rotation_matrix(felt(t)), [time_s])
        assert stage.reflex.inhibit_reason is None, time_s


@pytest.mark.parametrize("speed_mps", [1, 2, 4])
def test_a_wall_is_braked_for_at_stopping_distance(speed_mps):
    braking_m = speed_mps * LIMITS.brake_delay_s + speed_mps**2 / (2 * LIMITS.brake_mps2)
    stopping_m = braking_m + LIMITS.radius_m + LIMITS.standoff_m
    frames = Stage(velocity=(speed_mps, 0, 0), wall_m=stopping_m + 1.5 * speed_mps).play(2)
    raised = alarms(frames)
    assert raised == frames[-len(raised) :]
    time_s, threat = raised[0]
    assert time_s == pytest.approx(1.5, abs=0.05)
    assert threat.fixed
    assert (threat.depth_m, threat.ttc_s * speed_mps) == pytest.approx((stopping_m, stopping_m), rel=0.03)
    assert_allclose(threat.escape, (-1, 0, 0), atol=0.01)


@pytest.mark.parametrize("velocity", [(0, 0, 0), (-2, 0, 0), (0, 3, 0), (0, 0, -2)], ids=str)
def test_a_wall_that_is_not_in_the_path_does_not_alarm(velocity):
    assert not alarms(Stage(velocity=velocity, wall_m=1.5).play(2))


def test_a_still_object_in_the_path_is_braked_for():
    _, threat = alarms(Stage(Ball((6, 0.1, 0), launch_s=9), velocity=(2, 0, 0)).play(2.5))[0]
    assert threat.fixed
    assert threat.depth_m == pytest.approx(2.75, abs=0.2)
    assert_allclose(threat.escape, (-1, 0, 0), atol=0.05)


@pytest.mark.parametrize("yaw_deg", [0, 90])
def test_room_is_what_the_depth_map_shows(yaw_deg):
    stage = Stage(wall_m=3, mount={"yaw_deg": yaw_deg}, turn=lambda _: (0, 0, -math.radians(yaw_deg)))
    stage.play(0.1)
    for bearing_deg, free_m in ((0, 3), (-20, 3.19), (90, math.inf), (180, math.inf)):
        direction = rotation_matrix((0, 0, math.radians(yaw_deg + bearing_deg)))[:, 0]
        assert stage.reflex.free_space.distance_m(tuple(direction)) == pytest.approx(
            free_m - LIMITS.radius_m, rel=0.03
        )


def test_uneven_and_dropped_frames_change_nothing():
    times_s = np.cumsum([1, 1, 2, 1, 1, 3, 1, 1, 9, 1, 2, 1, 4, 1, 3, 3]) / 60
    ball = passing(THROW, SIDES["left"], 0.25)
    assert_warned(Stage(ball), ball, times_s=times_s)


@pytest.mark.parametrize("step_s", [LONGEST_GAP_S + 0.01, 0, -0.2])
def test_a_break_in_time_starts_afresh(step_s):
    stage = Stage(Ball((8, 0, 1), flight_s=1.3))
    time_s, _ = alarms(stage.play(0.3))[-1]
    frames = stage.play(0, times_s=time_s + step_s + np.arange(20) / 60)
    assert frames[0][1] is None
    assert frames[-1][1].alarm


@pytest.mark.parametrize("level", [math.nan, math.inf, 0, 1])
def test_an_attitude_that_is_no_rotation_is_ignored(level):
    assert_warned(Stage(THROW), THROW, attitude=lambda t: np.full((3, 3), level) if t < 0.3 else np.eye(3))


def test_a_throw_is_found_among_more_objects_than_there_are_tracks():
    places = np.random.default_rng(0).uniform((7, -4, -3), (9, 4, 3), (MAX_DETECTIONS - 2, 3))
    ball = THROW._replace(launch_s=0.305)
    clutter = [Ball(place, launch_s=9, colour=(200, 200, 40)) for place in places]
    assert alarms(Stage(ball, *clutter).play(0.7))[0][0] > ball.launch_s


def test_too_many_detections_are_refused():
    with pytest.raises(ValueError, match=f"may report {MAX_DETECTIONS} detections"):
        Stage(*[THROW] * MAX_DETECTIONS).play(0.1)


def test_a_detection_that_grows_to_hold_two_parting_objects_does_not_alarm():
    stage = Stage()
    for time_s in np.arange(15) / 60:
        stage.balls = [THROW._replace(radius_m=0.1 * math.exp(8 * time_s))]
        ((_, threat),) = stage.play(0, times_s=[time_s])
        assert not (threat and threat.alarm)
    assert threat.ttc_s


def test_no_alarm_starts_on_a_measurement_without_a_depth(monkeypatch):
    first_s = alarms(Stage(THROW).play(0.5))[0][0]
    stage = Stage(THROW)
    assert not alarms(stage.play(first_s - 0.001))
    sight = stage._sight

    def sight_a_level_line(ball, point, detection):
        sight(ball, point, detection)
        detection[records.DISPARITY_SIGMA] = 1.5

    monkeypatch.setattr(stage, "_sight", sight_a_level_line)
    assert not alarms(stage.play(0, times_s=first_s + np.arange(6) / 60))


@pytest.mark.parametrize("sigma_m", [0.02, 0.12, 0.5])
def test_uncertainty_never_sends_it_up_towards_a_pass_that_seems_well_above(sigma_m):
    axes = (0.0, 1.0, 0.0), (0.0, 0.0, -1.0)
    assert escape_from((0.02, 0.17), (sigma_m, sigma_m), *axes)[2] >= 0
    assert escape_from((0.0, 0.0), (sigma_m, sigma_m), *axes)[2] == -1
