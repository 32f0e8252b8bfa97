"""Reading a flight from Python, and what the recorder does around the loop's start and under load."""

import json

import numpy as np
import pytest
from jink.runtime.perception.threat import UNSEEN
from jink.runtime.record import reading
from jink.runtime.record.flight.images import encode_png
from jink.runtime.record.flight.reading import read_flight
from jink.runtime.record.reading import read_recording
from record.flights import FPS, STORED, is_exact, painted, recorded, replayed, state_at


def test_each_frame_comes_back_as_it_was_flown(dodge):
    file, sortie = dodge
    moments, flown = list(read_flight(str(file))), [each for each in sortie.outcomes if each.frame]
    assert [(each.frame, each.threat, each.reaction) for each in moments] == [
        (each.number, each.threat, each.reaction) for each in flown
    ]
    alarm = moments[sortie.alarms[0]]
    assert alarm.time_s == pytest.approx(alarm.frame / FPS) and alarm.box == alarm.threat.box
    assert alarm.vehicle.armed and alarm.vehicle.firmware.mode_name(alarm.vehicle.mode) == "LOITER"
    assert all(np.array_equal(alarm.picture(eye), painted(alarm.frame, eye)) for eye in (0, 1))
    assert np.abs(moments[0].picture().astype(int) - painted(0, 0)).mean() < 2
    assert moments[0].picture(1) is None and moments[1].picture() is None


@pytest.mark.parametrize(
    ("name", "pictured"), [("recording-1.mcap", 15), ("recording-late-camera-1.mcap", 14)]
)
def test_the_stored_samples_give_their_frames_and_pictures(name, pictured):
    """The first has all topics in the same chunks, as the mcap library writes them."""
    moments = list(read_flight(STORED.with_name(name)))
    assert len(moments) == 40 and sum(each.picture() is not None for each in moments) == pictured
    assert moments[-1].vehicle.height_m > 1 and any(each.reaction.action == "dodge" for each in moments)
    assert any(each.threat and each.threat.alarm for each in replayed(STORED.with_name(name))[1])


def test_decisions_are_read_without_unpacking_evidence_or_pictures(dodge, monkeypatch):
    sizes, read_chunk = [], reading.read_chunk
    monkeypatch.setattr(reading, "read_chunk", lambda *place: sizes.append(len(r := read_chunk(*place))) or r)
    list(read_recording(dodge[0], ["/jink/decision"]))
    some, sizes[:] = len(sizes), []
    list(read_recording(dodge[0]))
    assert some < len(sizes) / 4


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (48, 64)])
def test_our_png_is_lossless_to_opencv(shape):
    import cv2

    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert np.array_equal(
        cv2.imdecode(np.frombuffer(encode_png(image), np.uint8), cv2.IMREAD_UNCHANGED), image
    )


def wait_for_cameras(sortie, span_s):
    for _ in range(round(10 * span_s)):
        sortie.world.advance(sortie.world.time_s + 0.1)
        sortie.world.interface.react(sortie.world.time_s, None, UNSEEN, "camera unplugged")


def test_a_camera_that_never_starts_leaves_a_view_and_a_recording_that_says_why(jink, tmp_path):
    runs = tmp_path / "runs"
    with recorded(None, f"record.folder={runs}", "view.on=true", "view.port=0", live=True) as sortie:
        wait_for_cameras(sortie, 1.1)
        state = state_at(sortie.recorder.view_url, lambda state: "banner" in state)
        assert state["banner"][1:] == ["Not watching yet", "camera unplugged"] and "eyes" not in state
    status, out, _ = jink("report", runs, "-o", tmp_path / "a.html", "--json")
    assert (status, json.loads(out)["frames"]) == (0, 0)
    assert json.loads(out)["camera_faults_s"] == {"camera unplugged": pytest.approx(1)}
    assert "To the pilot" in (tmp_path / "a.html").read_text() and not list(read_flight(runs))
    status, _, err = jink("replay", runs)
    assert status == 2 and "no frames" in err


def test_a_late_camera_is_replayed_exactly_and_paused_work_spares_the_evidence(tmp_path):
    file = tmp_path / "a.mcap"
    with recorded(file, "view.on=true", "view.port=0", "record.lossless=never", live=True) as sortie:
        recorder, sortie.paced = sortie.recorder, True
        wait_for_cameras(sortie, 0.3)
        assert recorder.optional_work == ["live pictures", "previews"]
        for work in recorder.optional_work:
            recorder.pause(work)
        sortie.fly(1.9)
        assert "pictures" not in state_at(recorder.view_url, lambda state: state.get("paused"))
        recorder.resume("live pictures")
        sortie.fly(0.2)
        state_at(recorder.view_url, lambda state: "pictures" in state)
    moments = list(read_flight(file))
    assert next(each.frame for each in moments if each.picture() is not None) == sortie.alarms[0] > 30
    assert len(moments) == 63 and moments[0].time_s == 0 and is_exact(replayed(file)[0])
