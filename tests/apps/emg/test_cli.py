import io
import json
import os
import signal
import threading

import numpy as np
import pytest
from bridging import GESTURES, arm, eventually, trained
from jink.models.gestures.model import to_bytes
from jink.runtime.apps.emg.cues import GestureCue, calibration_cues
from jink.runtime.apps.emg.emulators.simulation import EmulatedDevices, perform
from jink.runtime.apps.emg.files.reading import read_takes
from jink.runtime.apps.emg.files.writing import EmgWriter
from jink.runtime.apps.emg.settings import BridgeSettings, CommandSettings
from jink.runtime.settings import load_settings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """With a model, and a recording of rest and then a gesture that drives."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.json").write_bytes(to_bytes(trained()))
    take = perform(arm(1), [GestureCue("rest", 0, 1.6), GestureCue("radial", 0, 0.8)])
    with EmgWriter(tmp_path / "drive.csv", []) as writer:
        writer.write(take.times_s + 100, take.counts, [take.names[label] for label in take.labels])
    return tmp_path


def objects(result):
    status, out, err = result
    assert status == 0, err
    return [json.loads(line) for line in out.splitlines()]


def signal_when(condition, number):
    def wait():
        try:
            eventually(condition, timeout_s=60)
        finally:
            os.kill(os.getpid(), number)

    threading.Thread(target=wait, daemon=True).start()


def test_a_calibration_takes_about_two_minutes():
    cues = calibration_cues(["rest", *CommandSettings().by_gesture()], 4)
    assert sum(cue.samples for cue in cues) / 200 == pytest.approx(120, abs=5)


def test_record_train_classify_and_recalibrate_without_hardware(jink, folder):
    assert objects(jink("emg", "record", "--sim", "--speed", 100, "--series", 2, "-o", "a.csv", "--json"))
    status, out, _ = jink("emg", "train", "a.csv", "-o", "model.json")
    assert status == 0 and "Accuracy 100.0%" in out and " 9 " in out and "Next: jink emg drive --model" in out
    lines = objects(jink("emg", "classify", "--sim", "--model", "model.json", "--json"))
    assert len({line["label"] for line in lines if line["confident"]}) == 9
    again = "emg", "recalibrate", "--sim", "--speed", 100, "--model", "model.json", "-o", "new.json", "--json"
    assert objects(jink(*again))[-1]["turned_deg"] == 45
    assert len(list(folder.glob("new-*.csv"))) == 1


def test_classify_speaks_on_the_files_clock(jink):
    lines = objects(jink("emg", "classify", "drive.csv", "--model", "model.json", "--json"))
    assert lines[0] == {"t": 100.195, "label": "rest", "confident": True}
    assert lines[-1] == {"t": 102.395, "label": "radial", "confident": True}
    assert "radial" in jink("emg", "classify", "drive.csv", "--set", "bridge.model=model.json")[1]


def test_classify_says_when_the_bracelet_seems_to_have_moved(jink, folder):
    take = perform(arm(1), [GestureCue(name, 0, 2.0) for name in GESTURES])
    for pods in (0, 2):
        with EmgWriter(folder / f"{pods}.csv", []) as writer:
            writer.write(take.times_s, np.roll(take.counts, pods, 1), [None] * len(take.labels))
        result = jink("emg", "classify", f"{pods}.csv", "--model", "model.json", "--json")
        assert objects(result) and ("recalibrate" in result[2]) == bool(pods)


def test_the_published_method_trains_and_reports_in_json(jink):
    (report,) = objects(jink("emg", "train", "drive.csv", "-o", "s.json", "--method", "spiking", "--json"))
    assert (report["method"], report["gestures"], report["accuracy"]) == ("spiking", ["rest", "radial"], None)


def test_drive_plays_a_recording_and_records_what_it_saw(jink, folder):
    lines = objects(jink("emg", "drive", "--sim", "--play", "drive.csv", "--record", "run.mcap", "--json"))
    assert lines[0]["command"] is None and not lines[0]["unlocked"]
    assert {line["command"] for line in lines} <= {None, "drive"}
    seen = np.concatenate([take.counts for take in read_takes(folder / "run.mcap")])
    # The emulator plays round and round, and a late loop catches the start of the second round.
    played = read_takes(folder / "drive.csv")[0].counts
    assert 0 < len(seen) < 2 * len(played) and (seen == np.resize(played, seen.shape)).all()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_gesture_turns_the_wheels_and_a_signal_stops_and_frees_them(jink, folder, monkeypatch, number):
    monkeypatch.setattr("jink.runtime.apps.emg.driving.REST_S", 0.1)
    counts = perform(arm(1), [GestureCue("rest", 0, 0.6), GestureCue("ulnar", 0, 2)]).counts
    with EmulatedDevices(BridgeSettings(), counts) as emulated:
        devices = emulated.settings
        keys = [
            f"{name}.{key}={getattr(getattr(devices, name), key)}"
            for name in ("myo", "nxt")
            for key in ("address", "port")
        ]
        signal_when(lambda: emulated.nxt.firmware.powers == {"B": -50, "C": -50}, number)
        status, out, _ = jink(
            "emg", "drive", "--model", "model.json", *(f"--set=bridge.{key}" for key in keys)
        )
        assert status == 0 and "REVERSE" in out
        assert not any(motor.power or motor.braked for motor in emulated.nxt.firmware.motors.values())
        assert emulated.band.buzzes == emulated.nxt.firmware.beeps == 1


def test_an_interrupted_recording_is_kept(jink, folder):
    path = folder / "cut.csv"
    signal_when(lambda: path.exists() and path.stat().st_size > 1000, signal.SIGINT)
    status, _, err = jink("emg", "record", "--sim", "-o", path)
    assert status == 1 and "interrupted" in err and len(read_takes(path)[0].counts) > 20


def test_an_interrupted_save_leaves_the_old_model(jink, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupt)
    assert jink("emg", "train", "drive.csv", "-o", "model.json")[0] == 1
    assert (folder / "model.json").read_bytes() == to_bytes(trained())


def test_bind_keeps_the_devices_that_the_user_felt_and_heard(jink, folder, monkeypatch):
    monkeypatch.setattr("jink.runtime.apps.emg.myo.dongle.SCAN_S", 0.5)
    assert [line["kind"] for line in objects(jink("emg", "devices", "--sim", "--json"))] == [
        "myo",
        "myo",
        "nxt",
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\ny\n"))
    assert jink("emg", "bind", "--sim")[0] == 0
    bound = load_settings(folder / "bridge-sim.toml").bridge
    assert (bound.myo.address, bound.nxt.address) == ("C8:00:00:00:00:02", "00:16:53:00:00:01")


def test_bind_says_so_when_nobody_can_answer(jink, folder, monkeypatch):
    monkeypatch.setattr("jink.runtime.apps.emg.myo.dongle.SCAN_S", 0.5)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    status, _, errors = jink("emg", "bind", "--sim", "-o", "unanswered.toml")
    assert status == 2
    assert "the input ended before the question was answered" in errors
    assert not (folder / "unanswered.toml").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train drive.csv -o drive.csv", "is no gesture model"),
        ("train -o new.json", "no recording is named"),
        ("train drive.csv -o no/new.json", "folder is missing"),
        ("record --sim -o drive.csv", "exists already"),
        ("record --play drive.csv", "add --sim"),
        ("record", "no bracelet is bound"),
        ("bind --sim -o model.json", "exists already"),
        ("classify drive.csv", "no model is named"),
        ("classify drive.csv --model drive.csv", "not a whole gesture model"),
        ("recalibrate drive.csv --model model.json -o model.json", "at least 3"),
        (
            "drive --sim --model model.json "
            + " ".join(
                f"--set bridge.commands.{CommandSettings().by_gesture()[name]}=" for name in GESTURES[1:]
            ),
            "gives a command",
        ),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(jink, folder, arguments, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, _, err = jink("emg", *arguments.split())
    assert status == 2 and words in err and err.count("\n") == 1
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
