"""What a flight's recording holds, and that a replay decides as the flight did."""

import json
import os
import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from flight.plans import waypoint_file
from flying import aircraft
from jink.runtime.camera.frame import Frame, FrameEvent, Rig
from jink.runtime.flight.vehicle import Order
from jink.runtime.record.flight import messages as m
from jink.runtime.record.flight.checkpoint import IncompatibleCheckpoint, restore_tracker, save_tracker
from jink.runtime.record.flight.frame_pool import (
    MAX_ALARM_S,
    FrameLease,
    FramePool,
    FrameSampler,
    shared_file,
)
from jink.runtime.record.flight.images import ImageEncoder
from jink.runtime.record.flight.reading import RecordedFlight
from jink.runtime.record.folder import parts_in
from jink.runtime.record.reading import read_recording
from jink.runtime.record.settings import RecordSettings
from mcap.reader import make_reader
from perception.staged import RIG, Ball, Stage
from record.flights import FPS, START_S, STORED, ask, is_exact, painted, recorded, replayed
from record.test_writer import until
from reference.lenses import Lenses


def test_a_replay_decides_exactly_as_the_flight_did(dodge):
    file, sortie = dodge
    replay, outcomes = replayed(file)
    assert sortie.world.modes == ["GUIDED", "LOITER"] and any(each.reaction.marked for each in outcomes)
    assert [each[1:3] for each in outcomes] == [each[1:3] for each in sortie.outcomes]
    assert is_exact(replay) and replay.steps > 2 * replay.frames - 60


def test_a_lost_eye_is_replayed_exactly(tmp_path):
    with recorded(tmp_path / "a.mcap", "record.lossless=always") as sortie:
        for eyes in ((0, 1), (1,), (0,), (0, 1)):
            sortie.fly(0.1, None if len(eyes) == 2 else "camera unplugged", eyes)
    replay, outcomes = replayed(tmp_path / "a.mcap")
    assert is_exact(replay) and [each.frame.left is None for each in outcomes[::3]] == [0, 1, 0, 0]
    assert sum(1 for _ in read_recording(tmp_path / "a.mcap", ["/camera/left"])) == 9


def test_other_settings_decide_otherwise(dodge):
    file, sortie = dodge
    replay, outcomes = replayed(file, "alarm.horizon_s=0.4")
    first = next(each for each in outcomes if each.threat and each.threat.alarm)
    assert first.threat.ttc_s <= 0.4 and replay.differing[0][0] == sortie.alarms[0] < first.number
    assert first.reaction.standing_down == "the recorded manoeuvre had begun"
    replay, outcomes = replayed(file, "flight.act=false")
    assert replay.differing_steps and not any(each.reaction.acted for each in outcomes)


def test_frames_are_lossless_around_alarms_and_marks_and_thinned_elsewhere(dodge):
    file, sortie = dodge
    flight, mark = RecordedFlight(file), next(each.number for each in sortie.outcomes if each.reaction.marked)
    left, right, preview = (
        {each.sequence for each in flight.entries([topic.name])} for topic in (*m.EYES, m.PREVIEW)
    )
    first, last = sortie.alarms[0], sortie.alarms[-1]
    assert {*range(first - 8, last + 3), *range(mark - 8, mark + 3)} <= set(left) == set(right)
    assert not {first - 11, last + 5, mark + 5} & set(left)
    assert all(np.array_equal(image, painted(number, 1)) for number, _, image in flight.lossless_frames(1))
    assert first in preview and 3 <= sum(number < FPS for number in preview) <= 5


def test_it_holds_the_tracks_the_commands_and_what_the_pilot_was_told(dodge):
    file, sortie = dodge
    held = {}
    for topic, _, fields in read_recording(
        file, [m.TRACKS.name, m.COMMANDS.name, m.LOG.name, m.DECISION.name]
    ):
        held.setdefault(topic, []).append(fields)
    track = next(track for each in held[m.TRACKS.name] for track in each["tracks"] if track["alarm"])
    threat = sortie.outcomes[sortie.alarms[0]].threat
    assert (track["position_m"][0], track["ttc_s"]) == pytest.approx((threat.depth_m, threat.ttc_s), abs=0.01)
    assert any("position_m" in command for each in held[m.COMMANDS.name] for command in each["commands"])
    assert [line["message"] for line in held[m.LOG.name]].count("dodging") == 1
    blind = [each for each in held[m.DECISION.name] if each["captured_s"] is None]
    assert len(blind) == 24 and all(each["camera_doubt"] for each in blind)
    assert held[m.DECISION.name][0]["age_ms"] == 10 and held[m.DECISION.name][0]["stage_ms"]["track"] > 0


def check_for_foxglove(schema, value):
    """Its reader takes only these types, and no list of lists."""
    kinds = {
        "boolean": bool,
        "string": str,
        "number": (int, float),
        "integer": int,
        "array": list,
        "object": dict,
    }
    assert value is None or isinstance(value, kinds[schema["type"]]) or value["_type"] == "float"
    if schema["type"] == "object":
        for name, each in schema["properties"].items():
            check_for_foxglove(each, (value or {}).get(name))
    elif schema["type"] == "array":
        assert schema["items"]["type"] != "array"
        for item in value or [None]:
            check_for_foxglove(schema["items"], item)


def test_every_message_is_indexed_and_fits_a_schema_that_foxglove_takes(dodge):
    kinds = {}
    with dodge[0].open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages():
            kinds[channel.topic] = schema.name
            if not channel.topic.endswith("setup"):
                check_for_foxglove(json.loads(schema.data), json.loads(message.data))
        assert reader.get_summary().chunk_indexes
    assert kinds["/camera/left"] == kinds["/camera/preview"] == "foxglove.CompressedImage"
    assert (kinds["/camera/marks"], kinds["/jink/log"]) == ("foxglove.ImageAnnotations", "foxglove.Log")


def test_each_part_replays_alone_in_the_middle_of_a_plan_and_a_dodge(tmp_path, short_parts):
    (tmp_path / "plan").write_text(waypoint_file([(16, 60, 0, 10)]))
    autopilot = aircraft("px4")
    autopilot.ground_m += 8
    settings = f"record.folder={tmp_path / 'runs'}", "record.lossless=never"
    with recorded(None, *settings, autopilot=autopilot, live=True, plan=str(tmp_path / "plan")) as sortie:
        sortie.paced = True
        sortie.fly(0.2)
        sortie.world.interface.link.orders.append(Order("run"))
        sortie.fly(2.2)
        assert sortie.world.interface.supervisor.in_control  # so that leaving hands back
    assert {"plan", "dodge"} <= {each.reaction.action for each in sortie.outcomes}
    parts = parts_in(tmp_path / "runs" / "000001")
    assert len(parts) > 6 and is_exact(replayed(tmp_path / "runs")[0])
    assert all(is_exact(replayed(part)[0]) for part in parts[:-1])
    parts[5].unlink()
    replay, outcomes = replayed(tmp_path / "runs")
    assert is_exact(replay) and len(outcomes) < len(sortie.outcomes)


def test_what_is_lost_is_named_and_the_replay_is_exact_again_after_a_checkpoint(tmp_path, monkeypatch):
    ball = Ball((8, 0.5, 0.3), flight_s=1.0, launch_s=START_S + 0.5)
    with recorded(
        tmp_path / "a.mcap",
        "record.lossless=never",
        "camera.sources=rtsp://me:secret@127.0.0.1/1",
        balls=[ball],
    ) as sortie:
        sortie.paced = True
        sortie.fly(0.7)
        with monkeypatch.context() as patch:
            patch.setattr(sortie.recorder.process, "send", lambda *_, **__: False)
            sortie.fly(0.1)
        sortie.fly(1)
    replay, _ = replayed(tmp_path / "a.mcap")
    ((first, last),) = replay.unsure
    assert (
        (first, last <= 25) == (24, True)
        and all(end <= last for _, end in replay.differing)
        and sortie.alarms[-1] > 35
    )
    assert "secret" not in repr(RecordedFlight(tmp_path / "a.mcap").setup)


def test_a_restarted_recorder_goes_on_with_the_run_the_pictures_and_the_view(tmp_path, monkeypatch):
    monkeypatch.setattr("jink.runtime.record.process.RESTART_DELAYS_S", (0.0,))
    settings = f"record.folder={tmp_path}", "record.lossless=always", "record.memory_mb=15"
    with recorded(None, *settings, "view.on=true", "view.port=0", balls=[], live=True) as sortie:
        sortie.fly(0.2)
        until(lambda: any(part.stat().st_size for part in tmp_path.glob("*/*.mcap")))
        first = sortie.recorder.process
        first._child.send_signal(signal.SIGSTOP)
        sortie.fly(0.5)  # by when it holds every slot
        first._child.kill()
        until(lambda: first.successor)
        sortie.paced = True
        sortie.fly(0.5)
        assert json.loads(ask(sortie.recorder.view_url)[1])["frame"] == sortie.number - 1
    run, flight = tmp_path / "000001", RecordedFlight(tmp_path)
    assert flight.parts == [run / "0000.mcap", run / "0001.mcap"] and len(flight.gaps()) == 2
    assert max(each.sequence for each in flight.entries([m.EYES[0].name])) > 21
    for path in (run, run / "0001.mcap"):
        replay, outcomes = replayed(path)
        assert replay.last["exact"] and replay.last["as_recorded"] and outcomes[-1].number == 35


def test_a_checkpoint_of_another_release_is_refused_whole():
    saved, tracker = save_tracker(Stage().reflex.tracker), Stage().reflex.tracker
    saved["time_s"], saved["arrays"]["boxes"] = 7.0, np.ones_like(saved["arrays"]["boxes"])
    shorter = {**saved["arrays"], "spotted": saved["arrays"]["spotted"][1:]}
    for other in ({**saved, "version": 3}, {**saved, "arrays": shorter}, {"_class": "Tracker"}):
        with pytest.raises(IncompatibleCheckpoint):
            restore_tracker(tracker, other)
        assert tracker.time_s != 7 and not tracker.arrays["boxes"].any()
    restore_tracker(tracker, saved)
    assert tracker.time_s == 7 and tracker.arrays["boxes"].all()


def test_the_calibration_is_kept_bit_for_bit_in_little_room():
    rig, mask = Lenses(RIG).rig, np.eye(RIG.height, RIG.width, dtype=np.uint8)[None].repeat(2, 0)
    calibration = m.CalibrationMessage.of(rig, mask, np.eye(3))
    again, mask_again = calibration.unpacked()
    assert again[:6] == rig[:6] and again.source_px.tobytes() == rig.source_px.tobytes()
    assert np.array_equal(mask, mask_again) and len(calibration.source_px) < rig.source_px.nbytes / 4


def offered(sampler, number, frame, alarm, marked=False):
    return [
        FrameLease(*lease)
        for lease in sampler.offer(FrameEvent(number, frame.time_s, frame), frame, alarm, marked)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_lent_frame_is_never_written_over_and_previews_outlast_a_slow_encoder(seed):
    rng, file, rig = np.random.default_rng(seed), shared_file(), Rig(4, 2, 1.0, 0, 0, 0.1)
    pool = FramePool(file, int(rng.integers(6, 40)), rig)
    os.close(file)
    lossless = ("alarms", "always", "never")[seed % 3]
    sampler, out, previews, alarm = FrameSampler(pool, RecordSettings(lossless=lossless), True), [], 0, False
    for number in range(600):
        alarm ^= rng.random() < 0.02
        image = np.full((2, 4, 3), number % 256, np.uint8)
        leases = offered(sampler, number, Frame(number / 60, image, image if number % 7 else None), alarm)
        sampler.sent(leases)
        out, previews = out + leases, previews + sum(lease.use == "preview" for lease in leases)
        assert all(
            (pool.images[lease.buffer][eye] == lease.number % 256).all()
            for lease in out
            for eye in lease.eyes
        )
        for lease in [lease for lease in out if lease.use != "lossless" or rng.random() < 0.002]:
            out.remove(lease)
            pool.released[lease.buffer] += 1
            pool.all_released[0] += 1
    assert previews >= 40


def test_an_endless_alarm_is_lossless_only_at_first():
    file, image, kept = shared_file(), np.zeros((2, 4, 3), np.uint8), []
    sampler = FrameSampler(FramePool(file, 8, Rig(4, 2, 1.0, 0, 0, 0.0)), RecordSettings(after_s=0), False)
    os.close(file)
    for number in range(200):
        leases = offered(sampler, number, Frame(number / 10, image, None), True, number == 150)
        kept += [lease.number for lease in leases if lease.use == "lossless"]
    assert [number for number in kept if number < 140] == list(
        range(int(10 * MAX_ALARM_S) + 1)
    ) and 150 in kept


def test_lossless_frames_that_wait_are_saved_sparsely_first():
    file, saved, moving = shared_file(), [], threading.Event()
    pool = FramePool(file, 20, Rig(4, 2, 1.0, 0, 0, 0.0))
    os.close(file)
    writer = SimpleNamespace(
        accepts_pictures=lambda wait: moving.wait(120), add_picture=lambda *fields: saved.append(fields[-1])
    )
    pictures = ImageEncoder(pool, writer, blocking=True)
    for number in range(20):
        pictures.handle(FrameLease(number, number, number / 60, [0], "lossless"))
    moving.set()
    pictures._waiting.join()
    assert saved[:5] == [0, 8, 16, 1, 2] and list(pool.released) == [1] * 20


def test_the_stored_sample_still_opens_and_replays():
    replay, outcomes = replayed(STORED)
    assert replay.frames == 40 and any(each.reaction.action == "dodge" for each in outcomes)
