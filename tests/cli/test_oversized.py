"""Small files that stand for something huge are refused, by every command, before that is built."""

import struct
import zlib

import cv2
import numpy as np
import pytest


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def claiming(suffix, side):
    """An image whose header says that it is `side` pixels square."""
    content = bytearray(cv2.imencode(suffix, np.zeros((77, 77, 3), np.uint8))[1])
    if suffix == ".png":
        content[8:33] = chunk(b"IHDR", struct.pack(">II", side, side) + content[24:29])
        return content
    if suffix == ".ppm":
        return content.replace(b"77 77", b"%d %d" % (side, side))
    form = ">H" if suffix == ".jpg" else "<H"
    return content.replace(struct.pack(form, 77), struct.pack(form, side), 2)


@pytest.fixture
def undecoded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("small.png", np.zeros((64, 64), np.uint8))
    decode = cv2.imdecode

    def only_small(encoded, flags):
        assert encoded.tobytes() == (tmp_path / "small.png").read_bytes()
        return decode(encoded, flags)

    monkeypatch.setattr(cv2, "imdecode", only_small)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp", ".ppm"])
@pytest.mark.parametrize(
    ("words", "side"),
    [
        ("replay BIG", 20000),
        ("replay BIG", 9000),
        ("replay small.png --set camera.mask=BIG", 20000),
        ("dehaze BIG out.png", 20000),
        ("dehaze BIG out.png --method published", 9000),
        ("uav find BIG", 15000),
        ("sim scenes --backdrop BIG", 20000),
    ],
)
def test_an_image(jink, tmp_path, undecoded, suffix, words, side):
    (tmp_path / f"big{suffix}").write_bytes(claiming(suffix, side))
    status, _, err = jink(*words.replace("BIG", f"big{suffix}").split())
    assert status == 2 and f"big{suffix}" in err and f"{side}x{side}" in err


DEEP = 5000
LISTS, TABLES = "[" * DEEP + "]" * DEEP, '{"a":' * DEEP + "1" + "}" * DEEP


@pytest.mark.parametrize(
    "text",
    [
        f"a = {LISTS}",
        "a = " + "{a=" * DEEP + "1" + "}" * DEEP,
        "a." * 20 * DEEP + "a = 1",
        "[" + "a." * DEEP + "a]\nb = 1",
        "a = {" + "a." * DEEP + "a = 1}",
        "camera.fps = " + "9" * DEEP,
    ],
    ids=["lists", "tables", "key", "section", "inline", "number"],
)
def test_settings(jink, tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    status, _, err = jink("replay", "a.mp4", "--config", tmp_path / "deep.toml")
    assert status == 2 and "deep.toml" in err and err.count("\n") == 1


def test_a_setting_on_the_command_line(jink):
    status, _, err = jink("replay", "a.mp4", "--set", f"camera.size_px={LISTS}")
    assert status == 2 and "camera.size_px" in err


@pytest.mark.parametrize(
    "text",
    [
        f"M1: {LISTS}",
        "M1: " + "[" * 150 + "1" + "]" * 150,
        TABLES,
        "a: &a [*a]",
        "<a>" * 20 * DEEP + "</a>" * 20 * DEEP,
    ],
    ids=["yaml", "shallower", "json", "cycle", "xml"],
)
def test_a_calibration(jink, tmp_path, text):
    (tmp_path / "deep.yml").write_text(text)
    status, _, err = jink("calib", "show", tmp_path / "deep.yml")
    assert status == 2 and "deep.yml" in err and err.count("\n") == 1
