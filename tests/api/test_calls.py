import ast
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jink import api
from jink.api import Found, Frame, InputError, Reflex, Rig, add_detector, load_settings
from jink.runtime.sim.trials.scoring import score_alarms
from reference.lenses import Lenses

RIG = Rig(64, 48, 42.0, 31.5, 23.5, 0.12)
BLANK = np.zeros((48, 64, 3), np.uint8)


def using(name, *more):
    return load_settings(None, [f"detector.name={name}", "detector.backend=cpu", *more])


def test_every_name_is_there_is_typed_and_is_in_the_manual():
    tree = ast.parse(Path(api.__file__).read_text())
    (for_editors,) = (node for node in tree.body if isinstance(node, ast.If))
    assert sorted(alias.name for line in for_editors.body for alias in line.names) == api.__all__
    manual = (Path(__file__).parents[2] / "docs/researcher/python.md").read_text("utf-8")
    for name in api.__all__:
        assert getattr(api, name).__name__ == name and f"`{name}" in manual


def test_reading_a_recording_does_not_wait_for_numba():
    program = "import sys; from jink.api import load_settings, read_flight; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    "change",
    [
        *({"width": side} for side in (0, 8, 64.0, 100_000)),
        *({"focal_px": value} for value in (0, -42, math.nan, math.inf)),
        *({"baseline_m": value} for value in (-0.12, math.nan, 120)),
        {"centre_x_px": math.nan},
        {"source_px": np.zeros((1, 48, 64, 2), np.float32)},
        {"source_px": np.zeros((2, 64, 48, 2), np.float32)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_impossible_rig_is_refused(change):
    with pytest.raises(InputError, match=r"the (rig|source_px)"):
        Reflex(RIG._replace(**change))


def test_a_wrong_mask_or_attitude_is_refused():
    with pytest.raises(InputError, match=r"mask must have the shape \(2, 48, 64\)"):
        Reflex(RIG, mask=np.zeros((48, 64), np.uint8))
    with pytest.raises(InputError, match="3 x 3"):
        Reflex(RIG).step(Frame(0.0, BLANK, BLANK), [0.0, 0.0, 0.0])


def test_views_read_only_arrays_and_whole_seconds_compile_nothing():
    from numba.core import event

    reflex, frozen = Reflex(RIG), np.frombuffer(BLANK.tobytes(), np.uint8).reshape(BLANK.shape)
    with event.install_recorder("numba:compile") as compiled:
        for second in range(2):
            assert reflex.step(Frame(second, frozen, BLANK[..., ::-1])) is None
    assert not compiled.buffer


def test_a_replay_leaves_a_recording_that_needs_no_added_detector(footage, tmp_path):
    from jink.runtime.perception.detectors import DETECTORS
    from jink.runtime.record.flight.reading import open_flight
    from jink.runtime.record.flight.replay import Replay

    add_detector("fixed", lambda frame, rig: [Found((300, 200, 20, 20), 5 - 5 * frame.time_s + 0.5)], eyes=2)
    settings, file = using("fixed", f"camera.calibration={footage[2]}"), tmp_path / "own.mcap"
    with api.replay(*footage[:2], settings=settings, record=file) as outcomes:
        alarms = [bool(outcome.threat and outcome.threat.alarm) for outcome in outcomes]
    del DETECTORS["fixed"]
    assert any(alarms)
    flight = open_flight(file)
    again = Replay(flight, load_settings(base=flight.settings), detect=False)
    assert [bool(outcome.threat and outcome.threat.alarm) for outcome in again] == alarms
    with pytest.raises(InputError, match="'fixed', was added by a program"):
        Replay(flight, load_settings(base=flight.settings), detect=True)
    with pytest.raises(InputError, match="read_flight"):
        api.replay(file)


@pytest.mark.parametrize("eyes", [1, 2])
def test_true_boxes_give_a_true_alarm(scene, eyes):
    def truth(frame, rig):
        return [Found(each.box, each.depth_m) for each in scene.truth(frame.time_s) if each.box]

    add_detector("truth", truth, eyes)
    reflex = Reflex(scene.rig, using("truth"))
    threats = [(frame.time_s, reflex.step(frame)) for frame in scene.frames()]
    outcome = score_alarms(scene, [(time_s, threat) for time_s, threat in threats if threat and threat.alarm])
    assert outcome.warning_s > (0.25, 0.4)[eyes - 1] and not outcome.false_alarms


def test_an_added_detector_is_given_rectified_frames(scene):
    lenses, frame, given = Lenses(scene.rig), scene.render(0.0), []
    add_detector("peek", lambda frame, rig: given.append(frame) or [], eyes=2)
    captured = lenses.capture(frame)
    Reflex(lenses.rig, using("peek")).step(captured)
    (seen,) = given
    for eye in (1, 2):
        off = [np.abs(each[eye].astype(int) - frame[eye])[60:-60, 60:-60].mean() for each in (seen, captured)]
        assert off[0] < off[1] / 2


@pytest.mark.parametrize(
    "found",
    [
        (1, 2, 3, 4),
        Found((1, 2, 3)),
        Found((1, 2, math.nan, 4), 1.0),
        Found((1, 2, 3, 4)),
        Found((0.1, 0.1, 0.2, 0.2), 1.0),
    ],
)
def test_nonsense_from_an_added_detector_names_it(found):
    add_detector("mine", lambda frame, rig: [found], eyes=2)
    with pytest.raises(InputError, match="detector mine"):
        Reflex(RIG, using("mine")).step(Frame(0.0, BLANK, BLANK))


def test_an_added_detector_flies_only_if_its_maker_says_so():
    add_detector("mine", lambda frame, rig: [], eyes=2)
    with pytest.raises(InputError, match="may not fly"), api.run(settings=using("mine", "flight.act=true")):
        pass
    with pytest.raises(InputError, match="jink's own"):
        add_detector("stereo", lambda frame, rig: [], eyes=2)
    with pytest.raises(InputError, match=r"cannot be 'yours'; give auto or .* or mine"):
        using("yours")


def test_gestures_are_decided_on_every_tenth_sample():
    decoder = api.GestureDecoder(Path(__file__).parents[1] / "stored" / "gestures-1.json")
    samples = [decision.sample for _ in range(20) for decision in decoder.push(np.zeros((4, 8)))]
    assert samples == [39, 49, 59, 69, 79]
    with pytest.raises(InputError, match="a row of 8 counts"):
        decoder.push(np.zeros((8, 40)))


@pytest.mark.parametrize("found", [None, Found((9, 9, 5, 5), 2.0)])
def test_an_added_detector_may_give_nothing_or_one_object(found):
    add_detector("mine", lambda frame, rig: found, eyes=2)
    reflex = Reflex(RIG, using("mine"))
    reflex.step(Frame(0.0, BLANK, BLANK))
    assert np.count_nonzero(reflex.evidence.detections.any(axis=1)) == bool(found)


def test_settings_as_a_program_has_them():
    assert load_settings(flags={"alarm.radius_m": np.float32(0.5)}) == load_settings(
        None, "alarm.radius_m=0.5"
    )
    with pytest.raises(InputError, match=r"alarm is a section; .* alarm\.radius_m"):
        load_settings(flags={"alarm": {"radius_m": 0.5}})
    with pytest.raises(InputError, match="0x0"):
        api.read_rig(0, 0, 1)
