from unittest.mock import Mock

import numpy as np
import pytest
from jink.runtime.camera.frame import Frame
from jink.runtime.camera.pacing import Slip
from jink.runtime.errors import InputError
from jink.runtime.loop import watch
from jink.runtime.sim.footage import centred_rig
from reference import drawn

PAIR = drawn.pair(drawn.wall(96, 128, 1), 5)


@pytest.fixture
def parts():
    parts = Mock()
    parts.reflex.rig, parts.reflex.doubt = centred_rig(128, 96, 84, 0.12), None
    return parts


def test_each_frame_is_reacted_to_before_the_next_is_taken(parts):
    reflex, copilot = parts.reflex, parts.copilot
    frames = iter([(number, Frame(number / 10, *PAIR)) for number in (0, 3, 4)])
    outcomes = watch(frames, reflex, copilot)
    for number in (0, 3):
        outcome = next(outcomes)
        assert (outcome.number, outcome.frame.time_s) == (number, number / 10)
        copilot.attitude.assert_called_with(number / 10)
        assert reflex.step.call_args.args[0] is outcome.frame
        assert reflex.step.call_args.args[1] is copilot.attitude.return_value
        assert copilot.react.call_args.args[:3] == (number / 10, reflex.step.return_value, reflex.room)
        assert (outcome.threat, outcome.reaction) == (reflex.step.return_value, copilot.react.return_value)
        assert np.isfinite(outcome.latency_ms) and outcome.latency_ms >= 0
    assert [number for number, _ in frames] == [4]


def test_the_copilot_gets_the_doubt_and_the_time_of_delivery(parts):
    slip, parts.reflex.doubt = Slip(), "askew"
    slip.late_s = 7.0
    next(watch([(0, Frame(1.0, *PAIR))], parts.reflex, parts.copilot, slip))
    assert parts.reflex.step.call_args.args[0].time_s == 1.0
    parts.copilot.attitude.assert_called_with(8.0)
    parts.copilot.react.assert_called_with(8.0, parts.reflex.step.return_value, parts.reflex.room, "askew")


def test_swapped_cameras_end_it_before_any_outcome(parts):
    with pytest.raises(InputError, match="swapped"):
        next(watch([(0, Frame(0.0, *PAIR[::-1]))], parts.reflex, parts.copilot))
