"""A secret in a source or a setting is never shown or stored."""

import json
import shlex
import socket
from pathlib import Path

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.runtime import pipeline
from jink.runtime.cli.main import SUBCOMMANDS, cli
from jink.runtime.common.redaction import redact, redact_source
from jink.runtime.record.flight import messages as m
from jink.runtime.record.reading import Recording
from jink.runtime.record.settings import RecordSettings
from jink.runtime.record.topics import Topic
from jink.runtime.record.writer import LogWriter
from jink.runtime.settings import load_settings
from live_cameras import needs_gstreamer
from record.flights import STORED

SHOWN = {
    "rtsp://admin:SECRET@127.0.0.1:554/main": "rtsp://***@127.0.0.1:554/main",
    "rtsp://me@work:p@ss SECRET@[::1]/Streaming/Channels/101": "rtsp://***@[::1]/Streaming/Channels/101",
    "rtsp://admin:pa/SECRET@127.0.0.1/main": "rtsp://***",
    "rtsp://admin:SECRET": "rtsp://***",
    "rtsp://127.0.0.1/main?token=SECRET": "rtsp://127.0.0.1/main?***",
    "rtsp://127.0.0.1/main?pass=a@SECRET": "rtsp://***",
    "rtsps://127.0.0.1/SECRET": "rtsps://127.0.0.1/***",
    "rtsp://127.0.0.1/user=a_password=SECRET_channel=1": "rtsp://127.0.0.1/***",
    "srt://127.0.0.1:9?passphrase=SECRET": "srt://127.0.0.1:9?***",
    "admin:SECRET@127.0.0.1/main": "***@127.0.0.1/main",
    "127.0.0.1/main?token=SECRET": "127.0.0.1/main?***",
    "gst:rtspsrc user-pw = SECRET latency=0 ! decodebin": "gst:rtspsrc user-pw = *** latency=0 ! decodebin",
    "gst:srtsrc passphrase='a: ! SECRET' ! decodebin": "gst:srtsrc passphrase=*** ! decodebin",
    "gst:rtspsrc user-pw=my SECRET ! decodebin": "gst:rtspsrc user-pw=*** ! decodebin",
    "gst:srtsrc uri='srt://127.0.0.1:9?passphrase=SECRET'": "gst:srtsrc uri=srt://127.0.0.1:9?***",
    "gst:udpsrc port=9 ! application/x-srtp,srtp-key=SECRET ! srtpdec": "gst:udpsrc port=9 ! *** ! srtpdec",
    "rtspsrc user-pw=SECRET ! decodebin": "rtspsrc user-pw=*** ! decodebin",
}


@pytest.mark.parametrize("source", SHOWN)
def test_only_what_is_harmless_is_shown(source):
    assert redact_source(source) == redact_source(SHOWN[source]) == SHOWN[source]
    for spelt in (source, SHOWN[source]):
        assert (
            redact(f"left camera: {spelt}: failed; mend it")
            == f"left camera: {SHOWN[source]}: failed; mend it"
        )
    assert "SECRET" not in redact(f"{Path(source)}, {source!r}")


@pytest.mark.parametrize(
    "text",
    [
        "csi://0: not a source; write v4l2:///dev/video0, rtsp://HOST/PATH or 'gst:PIPELINE' (up to)",
        'gst:v4l2src device=/dev/video1 ! image/jpeg,width=640, height=480 ! jpegdec: no element "jpegdec"',
        "gst:filesrc location=/tmp/a.mp4 ! 'video/x-raw(memory:NVMM), format=NV12' ! queue!videoflip",
        "live view at http://127.0.0.1:8470/; no autopilot heard at udpin:127.0.0.1:14550",
        "runs/date=2024/flight 12:30.mp4: no such file; write `key = value`, or see icon@2x.png",
    ],
)
def test_what_is_harmless_stays_as_it_is(text):
    assert redact(text) == text


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("a1 @:/?#&=!,;\\'\"%é", max_size=5), min_size=2, max_size=2))
def test_no_punctuation_round_a_secret_uncovers_it(around):
    secret = "SECRET".join(around)
    for source in (
        f"rtsp://me:{secret}@127.0.0.1/main",
        f"rtsp://{secret}:a@127.0.0.1/main",
        f"rtsp://127.0.0.1/main?key={secret}",
        f"gst:rtspsrc any-name={shlex.quote(secret)} ! decodebin",
    ):
        shown = redact_source(source)
        assert "SECRET" not in shown and redact(shown) == shown


def test_long_text_is_redacted_whole():
    for piece in ("ab:/ ", "gst:", "a:@?", 'gst:a b="', "a=a,", "xsrc a=b: "):
        assert "SECRET" not in redact(piece * 2000 + " rtsp://me:SECRET@127.0.0.1")


def commands_with_arguments(group, words=()):
    for name in group.list_commands(None) if words else SUBCOMMANDS:
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands_with_arguments(command, (*words, name))
        elif arguments := [each for each in command.params if isinstance(each, click.Argument)]:
            yield (*words, name), len(arguments), command


@pytest.mark.parametrize(
    "source",
    ["none://me@work:pa SECRET@127.0.0.1/a.SECRET?token=SECRET", "gst:nonesuch key = SECRET ! fakesink"],
)
def test_no_commands_error_repeats_a_secret(jink, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = {"--output": "out", "--model": "model", "--square-mm": "25"}
    lines = [[source], ["replay", "a", "--calib", source], ["replay", "a", "--config", source]]
    lines += [["replay", "a", "--set", f"{key}={source}"] for key in ("camera.fps", "record.folder")]
    lines += [["run", "a", "--autopilot", source], ["report", "a", source], ["replay", "a", "--set", source]]
    for words, count, command in commands_with_arguments(cli):
        required = [each.opts[-1] for each in command.params if each.required and each.opts[-1] in values]
        if words not in (("sim",), ("hil",), ("doctor",)):  # the first makes a folder of any name
            lines.append([*words, *[source] * count, *(f"{name}={values[name]}" for name in required)])
    lines.append(["doctor", source, "--only", "cameras", "--json"])
    assert len(lines) > 18
    for line in lines:
        status, out, err = jink(*line)
        assert status and "secret" not in (out + err).lower(), line


@pytest.mark.parametrize("key", ["'SECRET'", "['SECRET']"])
def test_a_signing_key_in_place_of_its_file_is_not_repeated(jink, tmp_path, key):
    (tmp_path / "jink.toml").write_text(f"[flight]\nautopilot = '/dev/null'\nsigning_key_file = {key}")
    status, _, err = jink("service", "armed", "--config", tmp_path / "jink.toml")
    assert status == 2 and "flight.signing_key_file" in err and "SECRET" not in err


def test_what_an_old_recording_holds_is_not_shown(jink, tmp_path):
    old, file = Recording(STORED), tmp_path / "old.mcap"
    file.touch()
    writer = LogWriter(m.SUBJECT, RecordSettings(), file, blocking=True)
    lines = [f"camera failed: {source}: the stream ended" for source in SHOWN]
    lines.append('camera failed: gst:a key=SECRET: could not set property "key" in element "a0" to "SECRET"')
    for topic, time_s, sequence, data in old.entries():
        if topic == m.SETUP.name:
            setup = json.loads(data)
            setup["settings"]["camera.sources"] = list(SHOWN)
            setup["settings"].update({"flight.autopilot": None, "flight.signing_key_file": "SECRET"})
            data = json.dumps(setup).encode()
            for line in lines:
                writer.add(m.LOG, time_s, json.dumps({"message": line, "level": 3, "name": "jink"}).encode())
        writer.add(Topic.of(topic, {}, "old"), time_s, data, sequence)
    writer.close()
    said = [jink("report", file, "-o", tmp_path / "a.html"), jink("replay", file)]
    page = (tmp_path / "a.html").read_text()
    assert [each[0] for each in said] == [0, 0] and "SECRET" not in page + repr(said)
    assert page.count("rtsp://***@127.0.0.1:554/main") >= 2 and "could not set property" in page


@needs_gstreamer
def test_a_camera_that_fails_is_told_and_recorded_without_its_secrets(tmp_path, monkeypatch, caplog):
    def until_told(interface, time_s, why):
        inhibit(interface, time_s, why)
        if "camera failed: " in caplog.text:
            raise KeyboardInterrupt

    inhibit = pipeline._inhibit
    monkeypatch.setattr(pipeline, "_inhibit", until_told)
    with socket.socket() as closed:  # bound and not listening, so it refuses
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        flags = {"camera.sources": f"rtsp://me@SECRET:SECRET@{place}/SECRET?t=SECRET"}
        flags.update({"record.folder": tmp_path, "flight.signing_key_file": "SECRET"})
        with pytest.raises(KeyboardInterrupt), pipeline.open_run((), load_settings(flags=flags)):
            pass
    stored = b"".join(entry.data for entry in Recording(tmp_path).entries()).decode()
    assert stored.count(place) >= 2 and place in caplog.text and "SECRET" not in stored + caplog.text
