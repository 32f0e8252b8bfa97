"""Real JPEGs through the real decoder, whose behaviour on short data the check relies on."""

import itertools
import re

import cv2
import numpy as np
import pytest
from jink.runtime.camera.live.mjpeg import GreyFillCheck, decode_whole
from live_cameras import decoded, jpeg

GREY = np.full((240, 320, 3), 128, np.uint8)
SAMPLINGS = [getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}") for name in (420, 422, 444)]


def without_huffman_tables(data):
    while (at := data.find(b"\xff\xc4")) > 0:
        data = data[:at] + data[at + 2 + int.from_bytes(data[at + 2 : at + 4], "big") :]
    return data


QUIRKS = {
    "none": lambda data: data,
    "no Huffman tables": without_huffman_tables,
    "no end marker": lambda data: data[:-2],
    "zeros after the end": lambda data: data + bytes(5000),
    "an old frame after the end": lambda data: data + jpeg(5, 3)[2000:],
    "a stray byte in the header": lambda data: data.replace(b"\xff\xdb", b"\0\xff\xdb", 1),
    "stray bytes before markers": lambda data: re.sub(b"(?=\xff[\xd0-\xd7\xd9])", b"\0\0", data),
    "fill bytes before markers": lambda data: re.sub(b"(?=\xff[\xd0-\xd7\xd9\xda])", b"\xff", data),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_what_sound_cameras_send_is_decoded(quirk):
    for restart_blocks, picture in itertools.product((0, 7, 20), (None, GREY)):
        data = jpeg(0, restart_blocks, picture)
        assert np.array_equal(decode_whole(QUIRKS[quirk](data)), decoded(data))


def test_any_size_sampling_and_quality_is_decoded():
    rng = np.random.default_rng(0)
    for _ in range(300):
        picture = rng.integers(126, rng.choice([130, 255]), (*rng.integers(1, 90, 2), rng.choice([1, 3])))
        options = [cv2.IMWRITE_JPEG_QUALITY, rng.integers(5, 101), cv2.IMWRITE_JPEG_RST_INTERVAL]
        options += [rng.integers(9), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, rng.choice(SAMPLINGS)]
        data = cv2.imencode(".jpg", np.uint8(picture), list(map(int, options)))[1].tobytes()
        assert np.array_equal(decode_whole(data), decoded(data))


@pytest.mark.parametrize("restart_blocks", [0, 3, 20, 100])
def test_the_loss_of_a_usb_packet_is_noticed(restart_blocks):
    """After a small loss the decoder can, by chance, find just as many blocks as there should be."""
    rng, data = np.random.default_rng(0), jpeg(0, restart_blocks)
    for length, max_missed in ((500, 3), (1012, 0), (3060, 0)):
        places = rng.integers(700, len(data) - length, 100)
        assert sum(decode_whole(data[:at] + data[at + length :]) is not None for at in places) <= max_missed


def test_no_broken_header_raises():
    rng, data = np.random.default_rng(0), jpeg(0, 3, GREY[:32, :64])
    for length in range(len(data) - 20):
        assert decode_whole(data[:length]) is None
    for at in range(len(data)):
        decode_whole(data[:at] + bytes([rng.choice([0, 255, rng.integers(256)])]) + data[at + 1 :])


def test_grey_fill_is_told_from_a_grey_view():
    fill = GreyFillCheck()
    pictures = [GREY // 2, GREY, GREY, GREY + 3, GREY, GREY]
    assert list(map(fill.shows_in, pictures)) == [False, True, True, False, False, False]
