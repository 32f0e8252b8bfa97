from unittest.mock import Mock

import numpy as np
import pytest
from jink.runtime.camera.feed import replay_events
from jink.runtime.camera.frame import Frame, FrameEvent
from jink.runtime.errors import InputError
from jink.runtime.loop import run_loop
from jink.runtime.sim.scenes.geometry import centred_rig
from reference import drawn

PAIR = drawn.pair(drawn.wall(96, 128, 1), 5)


@pytest.fixture
def parts():
    parts = Mock()
    parts.reflex.rig, parts.reflex.inhibit_reason = centred_rig(128, 96, 84, 0.12), None
    return parts


def test_each_frame_is_reacted_to_before_the_next_is_taken(parts):
    reflex, interface = parts.reflex, parts.interface
    frames = iter([FrameEvent(number, number / 10, Frame(number / 10, *PAIR)) for number in (0, 3, 4)])
    outcomes = run_loop(frames, reflex, interface)
    for number in (0, 3):
        outcome = next(outcomes)
        assert (outcome.number, outcome.frame.time_s) == (number, number / 10)
        interface.attitude.assert_called_with(number / 10)
        assert reflex.step.call_args.args[0] is outcome.frame
        assert reflex.step.call_args.args[1] is interface.attitude.return_value
        assert interface.react.call_args.args[:3] == (
            number / 10,
            reflex.step.return_value,
            reflex.free_space,
        )
        assert (outcome.threat, outcome.reaction) == (reflex.step.return_value, interface.react.return_value)
        assert np.isfinite(outcome.latency_ms) and outcome.latency_ms >= 0
    assert [event.number for event in frames] == [4]


def test_the_flight_interface_gets_the_inhibit_reason_and_the_time_of_delivery(parts):
    parts.reflex.inhibit_reason = "askew"
    next(run_loop([FrameEvent(0, 8.0, Frame(1.0, *PAIR))], parts.reflex, parts.interface))
    assert parts.reflex.step.call_args.args[0].time_s == 1.0
    parts.interface.attitude.assert_called_with(8.0)
    parts.interface.react.assert_called_with(
        8.0, parts.reflex.step.return_value, parts.reflex.free_space, "askew"
    )


def test_without_a_frame_the_flight_interface_is_told_why_and_a_mere_pause_is_skipped(parts):
    events = [FrameEvent(0, 1.0, None), FrameEvent(0, 1.1, None, "left camera unplugged")]
    (outcome,) = run_loop(events, parts.reflex, parts.interface)
    parts.interface.react.assert_called_once_with(1.1, None, parts.reflex.free_space, "left camera unplugged")
    assert outcome.frame is None and not parts.reflex.step.called


def test_swapped_cameras_end_a_replay_before_any_outcome(parts):
    with pytest.raises(InputError, match="swapped"):
        next(
            run_loop(
                replay_events([Frame(0.0, *PAIR[::-1])], parts.reflex.rig), parts.reflex, parts.interface
            )
        )


def test_frames_too_far_apart_to_track_inhibit_and_one_pause_does_not(parts, caplog):
    times_s = (0.0, 1.0, 1.1, 1.6, 2.1, 2.6, 2.7)
    outcomes = run_loop([FrameEvent(0, t, Frame(t, *PAIR)) for t in times_s], parts.reflex, parts.interface)
    assert [outcome.event.inhibit_reason for outcome in outcomes] == [None] * 4 + [
        "frames are too far apart"
    ] * 2 + [None]
    assert caplog.text.count("at least 3 a second") == 1
