import math
import random

import pytest
from flying import WALL, Flight, aircraft, throw
from jink.runtime.flight.firmware import ASSUMED
from jink.runtime.flight.mavlink.parameters import Parameters
from jink.runtime.flight.status_text import PREFIX, StatusTexts, lines_of
from jink.runtime.flight.vehicle import Say


@pytest.mark.parametrize(
    "lines",
    [
        ["not acting: no valid position"],
        ["not acting: GUID_TIMEOUT is 10;", "set it to 3 or less"],
        ["not acting: cannot read COM_OBL_RC_ACT;", "it must be 5 (Hold)"],
        ["Object 5 m ahead left, 0.9 s;", "no dodge: landed, taking off or landing"],
        ["plan: only 1.5 m/s,", "since PX4 is set to stop gently"],
        ["plan paused before item 12:", "camera is not as [mount] says"],
    ],
)
def test_a_long_text_is_broken_between_phrases(lines):
    assert lines_of(" ".join(lines)) == lines


def test_any_text_fits_and_keeps_its_letters():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(
            rng.choices("ab \n;:,-", (30, 30, rng.randrange(20), 1, 1, 1, 1, 1), k=rng.randrange(200))
        )
        lines = lines_of(text)
        assert all(len(PREFIX + line) <= 50 for line in lines)
        assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(len((PREFIX + line).encode()) <= 50 for line in lines_of("/home/žofie/" * 9))


def test_the_pilot_hears_of_assumed_values_as_soon_as_they_count():
    autopilot = aircraft("copter-stock")
    withheld = autopilot.parameters.pop("RCMAP_THROTTLE")
    with Flight(autopilot) as flight:
        flight.coast(1.0)
        assert "cannot read RCMAP_THROTTLE; assuming stock values" in flight.said
        flight.coast(4)
        autopilot.parameters["RCMAP_THROTTLE"] = withheld
        flight.coast(30)
        assert flight.said.count("assuming") == flight.said.count("all parameters are read now") == 1


def test_nothing_is_assumed_of_an_autopilot_that_answers(hover):
    hover.coast(3)
    assert "assuming" not in hover.said


def test_a_text_waits_until_the_autopilot_is_heard():
    with Flight(aircraft("px4")) as flight:
        flight.port.connected = False
        flight.interface.link.untold.append(Say("good morning"))
        flight.coast(1)
        flight.port.connected = True
        flight.coast(2)
        assert flight.said.count("good morning") == 1


def test_parameters_are_given_up_after_seven_rounds_of_asking_however_long_those_take():
    parameters = Parameters(ASSUMED)
    assert [bool(parameters.notice()) for _ in range(10)] == [False] * 7 + [True, False, False]


@pytest.mark.parametrize(
    ("threat", "would", "text"),
    [
        (throw(miss_m=(0, 0, 0), velocity_mps=(-4, 2, 0)), "dodge", "Object 4 m ahead left, 1.0 s; no dodge"),
        (throw(miss_m=(0, 0.3, 0), velocity_mps=(-4, 0, 0)), "none", "Object 4 m ahead, 1.0 s; no dodge"),
        (throw(miss_m=(0, 0, 0), velocity_mps=(0, -4, 0)), "dodge", "Object 4 m right, 1.0 s; no dodge"),
        (throw(ttc_s=math.nan)._replace(depth_m=None), "dodge", "Object; no dodge"),
        (WALL, "brake", "Obstacle 4 m, 1.0 s; no brake"),
    ],
)
def test_a_warning_says_where_the_object_is_and_what_is_not_done(threat, would, text):
    (say,) = StatusTexts().threat(0, threat, would, "set to warn only")
    assert say.text == f"{text}: set to warn only"
