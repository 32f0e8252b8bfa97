"""Videos as cameras, phones and other programs really write them."""

import subprocess
import sys
from fractions import Fraction

import cv2
import numpy as np
import pytest
from films import REORDERED, TEXTURE, check, film, picture, pictures, read, refused, with_display_matrix
from jink.runtime.camera.files.source import open_source
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError

FRAMES, LEVELS, TIMES_S = pictures(20, step=10), 20 + 10 * np.arange(20), np.arange(20) / 30
UNEVEN_S = np.cumsum([0, *[1 / 60] * 6, *[0.1] * 6, *[1 / 30] * 7])
IN_ORDER = {"bf": "0", "crf": "10", "g": "5", "sc_threshold": "0"}
NOISY = [frame * 9 for frame in FRAMES]


def first_picture(path):
    with open_source([path], CameraSettings()) as source:
        return next(source).left.copy()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv", ".ts"])
def test_reordered_frames(tmp_path, suffix, threads):
    check(read(film(tmp_path / f"a{suffix}", FRAMES), threads=threads), TIMES_S, LEVELS)


@pytest.mark.parametrize("run", [3, 15])
def test_reordered_frames_that_were_stamped_in_the_order_of_decoding(tmp_path, run):
    def restamp(number, packet):
        packet.pts = packet.dts = number

    path = film(tmp_path / "a.mp4", FRAMES, options={**REORDERED, "bf": str(run)}, restamp=restamp)
    check(read(path), TIMES_S, LEVELS)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_variable_rate(tmp_path, suffix):
    path = film(tmp_path / f"a{suffix}", FRAMES, UNEVEN_S)
    check(read(path), UNEVEN_S, LEVELS)
    check(read(path, fps=10), 3 * TIMES_S, LEVELS)


def test_a_repeated_stamp_is_spread_and_a_stopped_clock_refused(tmp_path):
    def repeating(last):
        def restamp(number, packet):
            packet.pts = packet.dts = 5 if 5 <= number <= last else number

        return film(tmp_path / f"{last}.mkv", FRAMES, options=IN_ORDER, restamp=restamp)

    check(read(repeating(6)), np.where(LEVELS == 80, 5.5 / 30, TIMES_S), LEVELS)
    refused("clock stops or goes back.*--fps", repeating(19))


def test_a_transport_stream_padded_to_a_block(tmp_path):
    path = film(tmp_path / "a.ts", FRAMES, options=IN_ORDER)
    path.write_bytes(path.read_bytes().ljust(2**17, b"\0"))
    check(read(path), TIMES_S, LEVELS)


def test_padding_after_the_last_box_and_a_tag_that_is_not_utf8(tmp_path):
    path = film(tmp_path / "a.mp4", FRAMES, tags={"title": "cafe"})
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9") + b"0" * 1000)
    check(read(path), TIMES_S, LEVELS)


@pytest.mark.parametrize("name", ["caf\udce9.mp4", "take %d.mp4", "pipe:1.mp4"])
def test_any_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    film(tmp_path / "a.mp4", FRAMES).rename(name)
    check(read(name), TIMES_S, LEVELS)


def test_a_stream_that_was_joined_between_key_frames(tmp_path):
    path = film(tmp_path / "a.ts", FRAMES, options=IN_ORDER, restamp=lambda number, _: number >= 2)
    check(read(path), TIMES_S[:15], LEVELS[5:])


@pytest.mark.parametrize(
    ("suffix", "codec", "more"),
    [
        (".mp4", "libx264", {}),
        (".mkv", "libx264", {}),
        (".avi", "libx264", {"options": IN_ORDER}),
        (".avi", "mjpeg", {"pix_fmt": "yuvj420p"}),
        (".mov", "mpeg4", {}),
    ],
)
def test_a_cut_never_loses_a_frame_in_silence(tmp_path, suffix, codec, more):
    path = film(tmp_path / f"a{suffix}", NOISY, codec=codec, **more)
    whole, clean = path.read_bytes(), read(path)
    for length in [*range(1, len(whole), len(whole) // 20), *range(len(whole) - 700, len(whole), 50)]:
        path.write_bytes(whole[:length])
        try:
            assert np.array_equal(read(path), clean)
        except InputError as error:
            assert "cut off" in str(error)


def test_a_transport_stream_that_ends_within_a_frame(tmp_path):
    path = film(tmp_path / "a.ts", NOISY, options=IN_ORDER)
    path.write_bytes(path.read_bytes()[:-500])
    refused("cut off", path)


def test_a_frame_that_the_decoder_patches_is_named(tmp_path, caplog):
    path = film(tmp_path / "a.ts", NOISY, options=IN_ORDER)
    content = path.read_bytes()
    lost = len(content) // 188 // 2 * 188
    path.write_bytes(content[:lost] + content[lost + 188 :])
    assert len(read(path)) == 20 and "damaged" in caplog.text


@pytest.mark.parametrize(("size", "cause"), [((128, 96), None), ((96, 48), "frame 10: the size changes")])
def test_a_size_change_in_mid_video(tmp_path, caplog, size, cause):
    later = [cv2.resize(frame, size) for frame in FRAMES[10:]]
    parts = [
        film(tmp_path / "a.ts", frames, times_s, options=IN_ORDER).read_bytes()
        for frames, times_s in ((FRAMES[:10], TIMES_S[:10]), (later, TIMES_S[10:]))
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    if cause:
        refused(f"{cause} from 64x48 to 96x48", tmp_path / "a.ts")
    else:
        check(read(tmp_path / "a.ts"), TIMES_S, LEVELS)
        assert "frame 10: the size changes from 64x48 to 128x96" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "stored_hz", "tag", "true_hz", "hint"),
    [
        (".mp4", 30, "240.000000", 240, ""),
        (".mkv", 30, "120", 120, ""),
        (".mp4", 240, "240.000000", 240, ""),
        (".mp4", 25, "30.000000", 25, ""),
        (".mp4", 30, "2.0", 2, ""),
        (".mp4", 30, "60.000000", 30, "if it is slow motion, give --fps 60"),
        (".mp4", 30, "nan", 30, ""),
        (".mp4", 30, "fast", 30, ""),
    ],
)
def test_slow_motion_and_time_lapse(tmp_path, caplog, suffix, stored_hz, tag, true_hz, hint):
    path = film(tmp_path / f"a{suffix}", FRAMES, fps=stored_hz, tags={"com.android.capture.fps": tag})
    check(read(path), np.arange(20) / true_hz, LEVELS)
    assert hint in caplog.text and bool(hint) == bool(caplog.text)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_a_phones_video_is_turned_upright(tmp_path, matrix, shown):
    image = cv2.resize(np.arange(20, 200, 10, np.uint8).reshape(2, 3, 3), (96, 64))
    path = film(tmp_path / "a.mp4", [image] * 2)
    stored = first_picture(path)
    assert np.array_equal(first_picture(with_display_matrix(path, *matrix)), shown(stored))


@pytest.mark.parametrize("matrix", ["smpte170m", "bt709"])
def test_colours_follow_the_files_own_matrix(tmp_path, matrix):
    red = np.full((48, 64, 3), (40, 40, 200), np.uint8)  # which `film` converts by BT.601
    path = film(tmp_path / "a.mp4", [red] * 2, options={"colorspace": matrix})
    wanted = (40, 40, 200) if matrix == "smpte170m" else (37, 54, 213)
    np.testing.assert_allclose(first_picture(path)[9, 9], wanted, atol=4)


def test_a_sensors_ten_bits_in_a_video_of_sixteen(tmp_path):
    frames = [picture(level)[..., 0].astype(np.uint16) * 4 for level in (200, 100)]
    check(read(film(tmp_path / "a.mkv", frames, codec="ffv1", pix_fmt="gray16le")), TIMES_S[:2], (200, 100))


@pytest.mark.parametrize("size", [(2160, 3840), (5312, 2988)])
def test_portrait_4k_and_5k(tmp_path, size):
    frame = np.full((*size[::-1], 3), 100 + int(TEXTURE.mean()), np.uint8)
    check(read(film(tmp_path / "a.avi", [frame], codec="mjpeg", pix_fmt="yuvj420p")), [0], [100])


def test_a_video_too_large_is_refused_by_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F30:1 Cmono\nFRAME\n")
    refused("16000x16000 is over 134 megapixels|not a video", tmp_path / "a.y4m")


def test_a_bare_stream_has_no_times_whatever_its_name(tmp_path):
    path = film(tmp_path / "a.h264", FRAMES).rename(tmp_path / "a.mp4")
    refused("no times.*--fps", path)
    check(read(path, fps=30), TIMES_S, LEVELS)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("threads", [1, 2])
def test_two_videos_are_paired_by_clocks_that_start_apart(tmp_path, caplog, suffix, threads):
    early = film(tmp_path / f"early{suffix}", FRAMES[:18], TIMES_S[:18], options=IN_ORDER)
    late = film(tmp_path / f"late{suffix}", FRAMES[2:], TIMES_S[:18] + 0.067, options=IN_ORDER)
    for eyes, word in (((early, late), "after"), ((late, early), "before")):
        check(read(*eyes, threads=threads), TIMES_S[:16], LEVELS[2:18], LEVELS[2:18])
        assert f"starts 0.067 s {word}" in caplog.text
    check(read(early, late, fps=240), TIMES_S[:16] / 8, LEVELS[2:18], LEVELS[2:18])
    check(read(early, late, right_start_s=0), TIMES_S[:18], LEVELS[:18], LEVELS[2:])
    assert "apart" not in caplog.text


def test_two_cameras_that_were_started_by_hand(tmp_path, caplog):
    left, right = film(tmp_path / "left.mp4", FRAMES), film(tmp_path / "right.mp4", FRAMES[6:])
    refused("20 frames, but .* has 14.*camera.right_start_s=SECONDS", left, right)
    check(read(left, right, right_start_s=0.2), TIMES_S[:14], LEVELS[6:], LEVELS[6:])
    assert not caplog.text
    check(read(left, right, right_start_s=0.21), TIMES_S[:14], LEVELS[6:], LEVELS[6:])
    assert caplog.text.count("taken 10 ms apart") == 1
    refused("share no moment", left, right, right_start_s=5)


def test_clocks_that_share_no_moment_are_each_files_own(tmp_path):
    left, right = film(tmp_path / "a.ts", FRAMES, TIMES_S + 5), film(tmp_path / "b.ts", FRAMES, TIMES_S + 900)
    check(read(left, right), TIMES_S, LEVELS, LEVELS)


def test_eyes_in_step_stay_so_in_different_codecs(tmp_path, caplog):
    right = film(tmp_path / "b.avi", FRAMES, codec="ffv1", pix_fmt="bgr0")
    check(read(film(tmp_path / "a.avi", FRAMES), right), TIMES_S, LEVELS, LEVELS)
    assert not caplog.text


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_frame_that_one_camera_dropped(tmp_path, suffix):
    kept = np.delete(np.arange(20), [7, 8])
    right = film(tmp_path / f"b{suffix}", [FRAMES[n] for n in kept], TIMES_S[kept], options=IN_ORDER)
    left = film(tmp_path / f"a{suffix}", FRAMES, options=IN_ORDER)
    check(read(left, right), TIMES_S[kept], LEVELS[kept], LEVELS[kept])


@pytest.mark.parametrize("pix_fmt", ["bgr24", "gray", "yuv444p10le"])
def test_any_width_and_pixel_format(tmp_path, pix_fmt):
    frames = [np.hstack([frame, frame[:, :7]]) for frame in FRAMES[:3]]
    path = film(tmp_path / "a.nut", frames, codec="rawvideo", pix_fmt=pix_fmt)
    np.testing.assert_allclose(first_picture(path), frames[0], atol=2)


def test_an_avi_that_is_stored_from_the_bottom_up(tmp_path):
    path = film(tmp_path / "a.avi", NOISY[:2], codec="rawvideo", pix_fmt="bgr24")
    top_down, bottom_up = (np.array([40, 64, height], "<i4").tobytes() for height in (-48, 48))
    path.write_bytes(path.read_bytes().replace(top_down, bottom_up))
    assert np.array_equal(first_picture(path), NOISY[0][::-1])


def test_pixels_that_are_not_square_are_left_as_stored(tmp_path):
    path = film(tmp_path / "a.mp4", FRAMES[:2], sample_aspect_ratio=Fraction(4, 3))
    assert first_picture(path).shape == (48, 64, 3)


def test_a_live_camera_needs_no_pyav():
    script = """if True:
        import sys
        sys.modules["av"] = None  # so that importing it fails
        from jink.runtime.cli.main import main
        import jink.api, jink.runtime.cli.service, jink.runtime.cli.outcomes, jink.runtime.loop
        import jink.runtime.perception.reflex
        main(["run", "/dev/video-that-is-absent"])
    """
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 2 and "video-that-is-absent" in ended.stderr, ended.stderr
