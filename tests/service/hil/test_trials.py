import pytest
from jink.runtime.perception.settings import MountSettings
from jink.runtime.service.hil.link_monitor import judge_round_trips
from jink.runtime.service.hil.stimulus import LEFT, RIGHT, side_vector
from jink.runtime.service.hil.trials import Trial, describe, judge

PORT, STARBOARD, UP = (0.0, -1.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, -1.0)
GOOD = Trial(PORT, STARBOARD, STARBOARD, 0.15, 0.02, 0.8)


def levels(*trials):
    return [finding.level for finding in judge(trials)]


def test_prompt_dodges_away_pass_and_one_stray_in_six_is_borne():
    assert levels(*[GOOD] * 5, Trial(PORT)) == ["ok"] * 3
    assert levels(*[GOOD] * 5, GOOD._replace(escape=PORT, setpoint=PORT)) == ["ok"] * 3
    assert describe(GOOD) == "aimed left: dodged right, 150 ms after the stimulus and 20.0 ms after the frame"


@pytest.mark.parametrize(
    ("trial", "cause"),
    [
        (Trial(PORT), "no alarm"),
        (Trial(PORT, STARBOARD, standing_down="left camera frozen"), "stood down: left camera frozen"),
        (GOOD._replace(since_stimulus_s=-0.5), "false alarm"),
        (GOOD._replace(before_contact_s=-0.01), "after contact"),
        (GOOD._replace(setpoint=None), "braked"),
    ],
)
def test_a_failure_names_its_cause(trial, cause):
    (finding,) = judge([trial] * 6)
    assert finding.level == "fail" and cause in finding.text and cause in describe(trial)


@pytest.mark.parametrize(("escape", "setpoint"), [(PORT, PORT), (UP, UP), (STARBOARD, PORT)])
def test_a_camera_upside_down_or_on_its_side_fails(escape, setpoint):
    assert levels(*[GOOD._replace(escape=escape, setpoint=setpoint)] * 6) == ["ok", "fail", "ok"]


@pytest.mark.parametrize(("since_frame_s", "level"), [(0.049, "ok"), (0.06, "warn"), (0.11, "fail")])
def test_a_slow_board_is_told(since_frame_s, level):
    assert levels(GOOD._replace(since_frame_s=since_frame_s))[-1] == level


def test_the_cameras_delay_is_not_held_against_the_board():
    *_, finding = judge([GOOD._replace(since_frame_s=0.11)], camera_delay_ms=70)
    assert finding.level == "ok" and "110.0 ms" in finding.text and "70 ms" in finding.text


def test_one_false_alarm_fails():
    assert levels(*[GOOD] * 9, GOOD._replace(since_stimulus_s=-0.1))[0] == "fail"


@pytest.mark.parametrize(
    ("trips_ms", "level"),
    [([2] * 20, "ok"), ([40] * 20, "warn"), ([150] * 20, "fail"), ([2] * 17, "fail"), ([], "fail")],
)
def test_a_slow_lossy_or_one_way_link_is_told(trips_ms, level):
    assert judge_round_trips("PX4", trips_ms, 20).level == level


def test_sides_follow_the_cameras_yaw_and_not_their_roll():
    assert side_vector(MountSettings(roll_deg=180), LEFT) == pytest.approx(PORT)
    assert side_vector(MountSettings(yaw_deg=90), RIGHT) == pytest.approx((-1, 0, 0))
