import random

import pytest
from flying import Flight, aircraft
from jink.runtime.flight.firmware import ASSUMED
from jink.runtime.flight.parameters import Parameters
from jink.runtime.flight.vehicle import Say
from jink.runtime.flight.voice import PREFIX, lines_of


@pytest.mark.parametrize(
    "lines",
    [
        ["not acting: no valid position"],
        ["not acting: GUID_TIMEOUT is 10;", "set it to 3 or less"],
        ["not acting: cannot read COM_OBL_RC_ACT;", "it must be 5 (Hold)"],
        ["THREAT, would dodge:", "landed, taking off or landing"],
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
