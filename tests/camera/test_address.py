import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.runtime.camera.addresses import DRIVERS, addresses_of
from jink.runtime.camera.files.source import open_source
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError
from jink.runtime.settings import load_settings

USUAL = CameraSettings()


@pytest.mark.parametrize(
    ("text", "kind", "target"),
    [
        ("/dev/video77", "v4l2", "/dev/video77"),
        ("/dev/v4l/by-id/usb-Maker:1-index0", "v4l2", "/dev/v4l/by-id/usb-Maker:1-index0"),
        ("/dev/shm/gone.mp4", "file", "/dev/shm/gone.mp4"),
        ("v4l2:///dev/video77", "v4l2", "/dev/video77"),
        ("csi://1", "csi", "1"),
        ("CSI:01", "csi", "1"),
        ("RTSP://127.0.0.1:8554/Main", "rtsp", "127.0.0.1:8554/Main"),
        ("gst:videotestsrc ! videoflip", "gst", "videotestsrc ! videoflip"),
        ("gst:videotestsrc !\r\nvideoflip\n", "gst", "videotestsrc !  videoflip"),
        ("flight 12:30.mp4", "file", "flight 12:30.mp4"),
    ],
)
def test_spellings(text, kind, target):
    assert addresses_of([text], USUAL)[0][:2] == (kind, target)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([], "set camera.sources"),
        (["0"], "/dev/video0 or csi://0"),
        (["cis://0"], "not a source; write /dev/video0"),
        (["csi://left"], "not a source"),
        (["rtsp://"], "not a source"),
        (["videotestsrc ! videoflip"], "put gst: before it"),
        (["gst:"], "without a sink"),
        (["gst:videotestsrc ! appsink drop=true"], "without a sink"),
        (["gst:videotestsrc name='a"], "quotes closed"),
        ([""], "0 characters"),
        (["://:" * 10**5], "400000 characters"),
        (["a\0b"], "control character"),
        (["a\nb"], "control character"),
        (["csi://0", "csi:0"], "given for both eyes"),
        (["csi://0", "right.mp4"], "two cameras or two files"),
    ],
)
def test_a_mistake_is_named(sources, message):
    with pytest.raises(InputError, match=message):
        addresses_of(sources, USUAL)


def test_a_replay_refuses_a_camera():
    with pytest.raises(InputError, match="jink run"):
        open_source(["csi://0"], USUAL)


def test_only_files_are_relative_to_the_settings(tmp_path):
    (tmp_path / "jink.toml").write_text(
        "[camera]\nsources = ['csi://0', 'gst:a ! b', '/dev/video0', 'a.mp4']"
    )
    sources = load_settings(tmp_path / "jink.toml").camera.sources
    assert sources == ("csi://0", "gst:a ! b", "/dev/video0", str(tmp_path / "a.mp4"))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["", "gst:", "csi:", "rtsp://", "/dev/"]), st.text("a0²!'\"\\/:@ -\0\n", max_size=12))
def test_any_text_is_a_source_or_a_clear_error(start, rest):
    try:
        (address,) = addresses_of([start + rest], USUAL)
    except InputError as refusal:
        assert str(refusal).isprintable()
    else:
        assert address.kind in ("file", *DRIVERS) and address.target and address.shown.isprintable()
