import threading
import time

import cv2
import numpy as np
import pytest
from films import TEXTURE, check, folder, picture, pictures, read, refused
from jink.runtime.camera.files.source import open_source
from jink.runtime.camera.settings import CameraSettings
from PIL import Image

CODECS = {".avi": "MJPG", ".mp4": "mp4v", ".mkv": "FFV1", ".mjpeg": "MJPG"}


def video(path, frames=None, fps=25):
    """As OpenCV writes it, and so as jink 0.1.0 did."""
    frames = frames or pictures()
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter_fourcc(*CODECS[path.suffix]), fps, frames[0].shape[1::-1]
    )
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kind", ["", ".avi", ".mp4", ".mkv"])
@pytest.mark.parametrize("side_by_side", [False, True])
def test_stereo(tmp_path, kind, side_by_side, threads):
    eyes = [pictures(), pictures(start=120)]
    streams = [[np.hstack(pair) for pair in zip(*eyes)]] if side_by_side else eyes
    paths = [
        (video if kind else folder)(tmp_path / f"{eye}{kind}", frames) for eye, frames in enumerate(streams)
    ]
    rows = read(*paths, threads=threads, side_by_side=side_by_side, fps=None if kind else 25)
    np.testing.assert_allclose(rows[:, 0], np.arange(5) / 25, atol=1e-9)
    np.testing.assert_allclose(rows[:, 1:], [(20 + 20 * n, 120 + 20 * n) for n in range(5)], atol=5)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("jink-decode")]


def test_a_video_reuses_a_few_buffers_and_never_the_frame_in_use(tmp_path):
    with open_source([video(tmp_path / "a.avi", pictures(11))], CameraSettings(), 2) as source:
        blocks = set()
        for index, frame in enumerate(source):
            time.sleep(0.01)  # the decoder runs as far ahead as it may
            assert frame.left.mean() - TEXTURE.mean() == pytest.approx(20 + 20 * index, abs=5)
            blocks.add(frame.left.ctypes.data)
    assert len(blocks) <= 7


def test_natural_order_and_stray_files(tmp_path):
    path = folder(tmp_path / "a", names=["f1.png", "F2.PNG", "f03.jpg", "f10.png", "f10_2.Png"])
    for stray in ("Thumbs.db", "._f1.png", ".DS_Store", "timestamps.txt"):
        (path / stray).write_text("x")
    np.testing.assert_allclose(read(path, fps=10)[:, 1], [20, 40, 60, 80, 100])


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_and_transparent_images(tmp_path, bits):
    deep = np.rint(picture(200)[..., 0] * ((2**bits - 1) / 255)).astype(np.uint16)
    transparent = np.dstack([picture(50), np.zeros_like(TEXTURE)])
    rows = read(folder(tmp_path / "a", [deep, deep // 8]), folder(tmp_path / "b", [transparent] * 2), fps=10)
    np.testing.assert_allclose(rows[:, 1:], [(200, 50), (21.5, 50)], atol=0.6)


@pytest.mark.parametrize("stuck", [np.s_[20, 30], np.s_[20:22, 30:32], np.s_[:, 30], np.s_[0, :12]])
def test_stuck_pixels_do_not_darken_a_sensors_ten_bits(tmp_path, stuck):
    deep = picture(200)[..., 0].astype(np.uint16) * 4
    deep[stuck] = 65535
    check(read(folder(tmp_path / "a", [deep])), [0], [200])


def test_an_image_with_several_pictures_is_not_taken_for_its_first(tmp_path):
    first, *rest = map(Image.fromarray, pictures())
    for name, cause in (("a.tif", "holds 5 pages"), ("a.png", "an animation"), ("a.webp", "an animation")):
        first.save(tmp_path / name, save_all=True, append_images=rest)
        refused(cause, tmp_path / name)


def test_one_image_needs_no_rate(tmp_path):
    path = folder(tmp_path / "a", pictures(1))
    np.testing.assert_allclose(read(path, path / "0.png"), [(0, 20, 20)])


@pytest.mark.parametrize("grey", [True, False])
def test_grey(tmp_path, grey):
    frames = [picture(100) + np.uint8([0, 0, 0 if grey else 30])] * 2
    for path in (folder(tmp_path / "a", frames), video(tmp_path / "a.mp4", frames)):
        with open_source([path], CameraSettings(fps=10)) as source:
            assert source.grey == grey


@pytest.mark.parametrize("name", ["1403715273{:03}000001.png", "1403715273.{:03}001.png"])
def test_times_from_names(tmp_path, name):
    path = folder(tmp_path / "a", pictures(3), [name.format(ms) for ms in (100, 150, 230)])
    assert read(path)[:, 0].tolist() == [0, 0.05, 0.13]
    assert read(path, fps=10)[:, 0].tolist() == [0, 0.1, 0.2]
    late = folder(tmp_path / "b", pictures(3, 40), [name.format(ms) for ms in (151, 231, 281)])
    check(read(path, late), [0, 0.08], [40, 60], [40, 60])


@pytest.mark.parametrize(
    "names",
    [
        ["1700000000.0", "1700000000.05", "1700000000.1", "1700000000.15", "1700000000.2"],
        ["1699999999.9", "1699999999.95", "1700000000", "1700000000.05", "1700000000.10"],
        [f"cam0_{1700000000 + n / 20}_mono8" for n in range(5)],
        [f"left-{1700000000_000 + 50 * n}" for n in range(5)],
        [f"{1700000000_000_000 + 50_000 * n}" for n in range(5)],
    ],
)
def test_unix_times_however_they_are_written(tmp_path, names):
    path = folder(tmp_path / "a", names=[f"{name}.png" for name in names])
    check(read(path), np.arange(5) / 20, [20, 40, 60, 80, 100])
    check(read(path, fps=10), np.arange(5) / 10, [20, 40, 60, 80, 100])


@pytest.mark.parametrize(
    ("names", "frames", "hint"),
    [
        ("0 1 2 5 6", (0, 1, 2, 5, 6), ""),
        ("f007 f008 f010 f012 f013", (0, 1, 3, 5, 6), ""),
        ("01_cam0 02_cam0 04_cam0 05_cam0 06_cam0", (0, 1, 3, 4, 5), ""),
        ("0 2 4 6 8", range(5), "steps of 2, and taken as 30 files a second; if they were picked"),
        ("0 5 10 20 25", (0, 1, 2, 4, 5), "give --fps 6"),
        ("t0 t33 t67 t133 t167", (0, 1, 2, 4, 5), ""),
        ("0.05 0.1 0.15 0.2 0.25", range(5), ""),
        ("1.8 1.9 1.10 1.11 1.12", range(5), ""),
        ("20240101235958 20240101235959 20240102000000 20240102000001 20240102000002", range(5), ""),
        ("a b c d e", range(5), ""),
    ],
)
def test_numbered_frames(tmp_path, caplog, names, frames, hint):
    path = folder(tmp_path / "a", names=[f"{name}.png" for name in names.split()])
    check(read(path, fps=30), np.array(frames) / 30, [20, 40, 60, 80, 100])
    assert hint in caplog.text and bool(hint) == bool(caplog.text)
    refused("no times", path)


def test_folders_are_paired_by_number(tmp_path, caplog):
    def numbered(name, numbers):
        return folder(
            tmp_path / name, [picture(20 * n) for n in numbers], [f"{name}{n}.png" for n in numbers]
        )

    left = numbered("left", (0, 1, 2, 3, 4, 6))
    levels = [0, 20, 60, 80, 120]
    check(
        read(left, numbered("right", (0, 1, 3, 4, 5, 6, 7)), fps=10), [0, 0.1, 0.3, 0.4, 0.6], levels, levels
    )
    assert "only one eye has are passed over (3)" in caplog.text
    eyes = numbered("zero", range(5)), numbered("one", range(1, 6))
    refused("numbered from 0, but .* from 1", *eyes, fps=10)
    check(read(*eyes, fps=10, right_start_s=0), np.arange(5) / 10, range(0, 100, 20), range(20, 120, 20))


@pytest.mark.parametrize(
    "text", ["5\n5.05\n5.13", "\ufefftime, s\r\n# a note\r\n0.0e+00 \r\n\r\n5e-2\r\n.13\r\n\r\n"]
)
def test_times_from_a_file(tmp_path, text):
    (tmp_path / "times.txt").write_bytes(text.encode())
    assert read(folder(tmp_path / "a", pictures(3)))[:, 0].tolist() == [0, 0.05, 0.13]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n0.1", "2 times for the 3 images"),
        ("0\n0.1\n0.1", "line 3: this time is not after"),
        ("0\n0,1\n0,2", "line 2: '0,1' is no time"),
        ("0\nnan\n0.2", "line 2: 'nan' is no time"),
        ("0\n50\n100", "0.02 frames a second"),
        ("0\n1e-4\n2e-4", "outside 1 to 1000"),
    ],
)
def test_bad_times(tmp_path, text, cause):
    (tmp_path / "times.txt").write_text(text)
    refused(cause, folder(tmp_path / "a", pictures(3)))


def test_a_rate_is_never_guessed(tmp_path):
    for path in (folder(tmp_path / "a"), video(tmp_path / "a.mjpeg")):
        refused("no times.*--fps", path)
        assert read(path, fps=50)[-1, 0] == 0.08


@pytest.mark.parametrize("share", [0, 0.3, 0.9])
@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv", ".png", ".jpg"])
def test_cut_off_files(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    whole = (
        video(path).read_bytes() if suffix in CODECS else cv2.imencode(suffix, picture(9) * 9)[1].tobytes()
    )
    path.write_bytes(whole[: int(len(whole) * share)])
    refused(f"cut{suffix}.*{'cut off' if share else 'empty'}", path)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_bad_frame_in_mid_stream(tmp_path, threads):
    path = folder(tmp_path / "a", [*pictures(2), np.vstack(pictures(2))])
    refused(r"2\.png: 64x96, but .*0\.png is 64x48", path, fps=10, threads=threads)
    (path / "1.png").write_text("x")
    refused(r"1\.png.*damaged", path, fps=10, threads=threads)


def test_a_damaged_frame_is_not_the_end_of_a_video(tmp_path):
    path = video(tmp_path / "a.avi")
    content = bytearray(path.read_bytes())
    start = content.index(b"\xff\xd8", content.index(b"\xff\xd9", content.index(b"movi")))
    end = content.index(b"\xff\xd9", start)
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    refused("frame 1: cut off or damaged", path)


def test_unlike_eyes(tmp_path):
    left = video(tmp_path / "left.avi")
    refused("5 frames, but .* has 4", left, video(tmp_path / "short.avi", pictures(4)))
    refused("5 frames, but .* has 4", left, video(tmp_path / "short.mkv", pictures(4)))
    refused("ends after 4 frames", left, tmp_path / "short.mkv", fps=25)
    refused("25 frames a second, but .* has 30", left, video(tmp_path / "quick.avi", fps=30))
    refused("64x96, but .* is 64x48", left, video(tmp_path / "tall.avi", [np.vstack(pictures(2))] * 5))
    refused("both eyes", left, left)


def test_eyes_are_compared_by_the_frames_they_show(tmp_path):
    left, right = video(tmp_path / "left.mp4", pictures(4)), video(tmp_path / "right.mp4")
    content = bytearray(right.read_bytes())
    duration = content.index(b"elst") + 12  # the edit list, in milliseconds
    content[duration : duration + 4] = (160).to_bytes(4, "big")
    right.write_bytes(content)
    assert len(read(left, right)) == 4


def test_what_is_no_source(tmp_path):
    refused("absent: no such file", tmp_path / "absent")
    refused("no images", folder(tmp_path / "a", []))
    refused(f"such as {tmp_path / 'a'}", tmp_path)
    (tmp_path / "notes.txt").write_text("some words\n" * 500)
    refused("not a video", tmp_path / "notes.txt")
    refused("takes one source", tmp_path / "a", tmp_path / "b", side_by_side=True)
    refused("does not halve", folder(tmp_path / "odd", [np.zeros((48, 129), np.uint8)]), side_by_side=True)
    for height, width in ((47, 64), (48, 8193)):
        refused(
            "outside 64x48 to 8192x8192", folder(tmp_path / f"{width}", [np.zeros((height, width), np.uint8)])
        )


def test_real_footage(data):
    euroc = data / "stereo" / "euroc_still"
    np.testing.assert_allclose(read(euroc / "left", euroc / "right")[:, 0], np.arange(20) / 20, atol=1e-6)
    clips = [*(data / "clips").glob("*/*.mp4"), *(data / "clips").glob("*/*.avi")]
    assert clips
    for clip in clips:
        with open_source([clip], CameraSettings()) as source:
            assert next(source).time_s == 0 < next(source).time_s
