"""Small videos and folders whose frames can be told apart, made without jink's writer; and reading them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from jink.runtime.camera.files.source import open_source
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError

TEXTURE = np.random.default_rng(0).integers(0, 9, (48, 64, 1), np.uint8)
REORDERED = {"bf": "3", "b_strategy": "0", "sc_threshold": "0", "crf": "10"}


def picture(level):
    return np.repeat(TEXTURE + np.uint8(level), 3, axis=2)


def pictures(count=5, start=20, step=20):
    return [picture(start + step * index) for index in range(count)]


def folder(path, frames=None, names=None):
    frames = pictures() if frames is None else frames
    path.mkdir()
    for index, frame in enumerate(frames):
        (path / (names[index] if names else f"{index}.png")).write_bytes(cv2.imencode(".png", frame)[1])
    return path


def film(path, frames, times_s=None, fps=30, codec="libx264", options=None, tags=None, restamp=None, **more):
    """`restamp(number, packet)` may alter a packet, or return False to drop it. `more` is the encoder's."""
    flags = {"movflags": "faststart+use_metadata_tags"} if path.suffix == ".mp4" else {}
    tick_s = Fraction(1, fps if times_s is None or path.suffix == ".avi" else 30_000)
    with av.open(str(path), "w", container_options=flags) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(
            codec, fps, options=dict(options or REORDERED if codec == "libx264" else {})
        )
        height, width = frames[0].shape[:2]
        for key, value in {"width": width, "height": height, "time_base": tick_s, **more}.items():
            setattr(stream.codec_context, key, value)
        packets = []
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, format="bgr24" if image.ndim == 3 else "gray16le")
            frame.pts = round((index / fps if times_s is None else times_s[index]) / tick_s)
            frame.time_base = tick_s
            packets += stream.encode(frame)
        for number, packet in enumerate([*packets, *stream.encode(None)]):
            packet.duration = round(1 / (fps * packet.time_base))
            if not restamp or restamp(number, packet) is not False:
                output.mux(packet)
    return path


def with_display_matrix(path, xx, xy, yx, yy):
    """As a phone marks an MP4's track."""
    content = bytearray(path.read_bytes())
    start = content.index(b"tkhd") + 44
    content[start : start + 20] = (np.array([xx, xy, 0, yx, yy]) << 16).astype(">i4").tobytes()
    path.write_bytes(content)
    return path


def read(*paths, threads=1, **settings):
    """A row for each frame: its time, and each eye's level."""
    with open_source(paths, CameraSettings(**settings), threads) as source:
        rows = []
        for frame in source:
            eyes = [eye for eye in frame[1:] if eye is not None]
            assert len(eyes) == 1 + source.stereo
            for eye in eyes:
                assert eye.shape == (source.height, source.width, 3)
                assert eye.dtype == np.uint8 and eye.flags.c_contiguous
            rows.append([frame.time_s, *(eye.mean() - TEXTURE.mean() for eye in eyes)])
        assert source.frame_count is None or source.frame_count >= len(rows)
        return np.array(rows)


def check(rows, times_s, *levels):
    """Times to the millisecond that Matroska keeps, and levels as a codec leaves them."""
    np.testing.assert_allclose(rows[:, 0], times_s, atol=0.0011)
    np.testing.assert_allclose(rows[:, 1:].T, levels, atol=4)


def refused(cause, *paths, **settings):
    with pytest.raises(InputError, match=cause) as refusal:
        read(*paths, **settings)
    assert "\n" not in str(refusal.value)
