"""`jink dehaze`, `jink score haze` and `jink bench haze`, as a user runs them."""

import errno
import json
import os
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import films
import numpy as np
import pytest
from jink.runtime.apps.haze.dehazer import Dehazer
from jink.runtime.common.video_writer import CODECS, VideoFile
from jink.runtime.errors import InputError
from PIL import Image, ImageOps
from reference.haze import landscape, under_haze

CLEAR = landscape(0, 96, 64)
HAZY = under_haze(CLEAR)


def save(path, image=HAZY):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return path


def load(path):
    return cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)


def film(path, frames=6):
    with VideoFile(path, []).writing(24, 96, 64) as write:
        for _ in range(frames):
            write(HAZY)
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def records(out):
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize("method", ["veil", "published", "dark-channel"])
def test_a_picture(jink, tmp_path, method):
    status, out, _ = jink(
        "dehaze", save(tmp_path / "a.png"), tmp_path / "b.png", "--method", method, "--json"
    )
    assert status == 0 and json.loads(out)["pictures"] == 1
    assert np.array_equal(load(tmp_path / "b.png"), Dehazer(96, 64, method)(HAZY))


def test_a_folder_keeps_its_names_and_each_picture_its_kind(jink, tmp_path):
    alpha = np.arange(96 * 64, dtype=np.uint8).reshape(64, 96)
    pictures = {
        "1.png": CLEAR,
        "2.png": HAZY,
        "Été 3.JPG": HAZY[:41, :53],
        "grey.pgm": HAZY[..., 1],
        "alpha.png": np.dstack([HAZY, alpha]),
        "deep.tif": HAZY.astype(np.uint16) * 257,
    }
    for name, picture in pictures.items():
        save(tmp_path / "in" / name, picture)
    (tmp_path / "in" / "notes.txt").write_text("no picture")
    assert jink("dehaze", tmp_path / "in", tmp_path / "new" / "out")[0] == 0
    results = {path.name: load(path) for path in (tmp_path / "new" / "out").iterdir()}
    assert {name: each.shape for name, each in results.items()} == {n: e.shape for n, e in pictures.items()}
    wanted = Dehazer(96, 64)(HAZY)
    assert np.array_equal(results["2.png"], wanted)
    assert np.array_equal(results["deep.tif"], wanted.astype(np.uint16) * 257)
    assert np.array_equal(results["alpha.png"], np.dstack([wanted, alpha]))


def test_a_palette_keeps_its_transparent_colour(jink, tmp_path):
    Image.fromarray(HAZY).quantize(16).save(tmp_path / "a.png", transparency=0)
    assert jink("dehaze", tmp_path / "a.png", tmp_path / "b.png")[0] == 0
    assert np.array_equal(load(tmp_path / "b.png")[..., 3], load(tmp_path / "a.png")[..., 3])


def test_a_folder_with_a_rate_is_corrected_smoothly_and_in_order(jink, tmp_path):
    frames, dehazer = [under_haze(CLEAR, each, each) for each in np.linspace(0.55, 0.45, 12)], Dehazer(96, 64)
    for number, frame in enumerate(frames):
        save(tmp_path / "in" / f"{number}.png", frame)
    assert jink("dehaze", tmp_path / "in", tmp_path / "out", "--fps", 30)[0] == 0
    for number, frame in enumerate(frames):
        assert np.array_equal(load(tmp_path / "out" / f"{number}.png"), dehazer(frame, number / 30))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_every_orientation_comes_out_upright_with_its_alpha(jink, tmp_path, name):
    alpha = np.arange(96 * 64).reshape(64, 96) % 200 + 50
    photo = Image.fromarray(HAZY if name == "a.jpg" else np.dstack([HAZY, alpha.astype(np.uint8)]))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        photo.save(tmp_path / name, exif=exif, lossless=True)
        assert jink("dehaze", tmp_path / name, tmp_path / "b.png", "--overwrite")[0] == 0
        with Image.open(tmp_path / name) as saved:
            upright, found = np.array(ImageOps.exif_transpose(saved)), load(tmp_path / "b.png")
        assert cv2.PSNR(found[..., :3].copy(), Dehazer(*upright.shape[1::-1])(upright[..., 2::-1])) > 45
        assert np.array_equal(found[..., 3:], upright[..., 3:])


def test_a_dark_picture_of_16_bits_is_not_brightened(jink, tmp_path):
    dark = HAZY // 5
    wanted, source = Dehazer(96, 64)(dark), save(tmp_path / "a.png", dark.astype(np.uint16) * 257 + 100)
    for name in ("b.png", "b.bmp"):
        assert jink("dehaze", source, tmp_path / name)[0] == 0
    assert np.array_equal(load(tmp_path / "b.png"), wanted.astype(np.uint16) * 257 + 100)
    assert np.array_equal(load(tmp_path / "b.bmp"), wanted)


def test_a_sensors_ten_bits_keep_their_scale_where_the_output_can(jink, tmp_path, caplog):
    step, wanted = 1023 / 255, Dehazer(96, 64)(HAZY)
    opaque = np.full((64, 96), 65535)
    source = save(tmp_path / "a.png", np.dstack([np.rint(HAZY * step), opaque]).astype(np.uint16))
    assert jink("dehaze", source, tmp_path / "b.png")[0] == 0 and not caplog.text
    np.testing.assert_allclose(load(tmp_path / "b.png"), np.dstack([wanted * step, opaque]), atol=1.01)
    assert jink("dehaze", source, tmp_path / "b.bmp")[0] == 0 and "only 10 of its 16 bits" in caplog.text
    assert np.array_equal(load(tmp_path / "b.bmp"), wanted)


def test_every_page_of_a_tiff(jink, tmp_path):
    pages = [HAZY, CLEAR[:40], HAZY[..., 1].astype(np.uint16) * 257]
    cv2.imwritemulti(str(tmp_path / "a.tif"), pages)
    assert jink("dehaze", tmp_path / "a.tif", tmp_path / "b.tif")[0] == 0
    found = cv2.imreadmulti(str(tmp_path / "b.tif"), flags=cv2.IMREAD_UNCHANGED)[1]
    assert [(page.shape, page.dtype) for page in found] == [(page.shape, page.dtype) for page in pages]
    assert np.array_equal(found[1], Dehazer(96, 40)(CLEAR[:40]))
    status, _, err = jink("dehaze", tmp_path / "a.tif", tmp_path / "b.png")
    assert status == 2 and "holds 3 pages" in err and not (tmp_path / "b.png").exists()
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-2000])
    assert "cut off" in jink("dehaze", tmp_path / "a.tif", tmp_path / "c.tif")[2]


def test_a_bad_picture_is_named_and_the_rest_are_written(jink, tmp_path):
    save(tmp_path / "in" / "b.png")
    (tmp_path / "in" / "a.png").write_bytes(b"\x89PNG")
    status, _, err = jink("dehaze", tmp_path / "in", tmp_path / "out")
    assert status == 2 and "a.png: the file is cut off" in err and "1 of the 2" in err
    assert os.listdir(tmp_path / "out") == ["b.png"]


@pytest.mark.parametrize("suffix", CODECS)
def test_a_video_keeps_its_frames_and_rate(jink, tmp_path, suffix):
    output = tmp_path / f"out{suffix.upper()}"
    assert jink("dehaze", film(tmp_path / "in.mkv"), output)[0] == 0
    capture = cv2.VideoCapture(str(output))
    frames = [capture.retrieve()[1] for _ in iter(capture.grab, False)]
    assert len(frames) == 6 and capture.get(cv2.CAP_PROP_FPS) == 24
    assert cv2.PSNR(frames[-1], Dehazer(96, 64)(HAZY)) > (100 if suffix == ".mkv" else 24)


def shown(path):
    """When each frame is shown, and how long the video is."""
    with av.open(str(path)) as video:
        return [frame.time for frame in video.decode(video=0)], video.duration / av.time_base


@pytest.mark.parametrize("suffix", CODECS)
def test_a_variable_rate_is_kept(jink, tmp_path, suffix):
    times_s = np.cumsum([0, *[1 / 60] * 9, *[0.1] * 9, *[1 / 30] * 11])
    source = films.film(tmp_path / "in.mp4", [HAZY] * 30, times_s, options={"bf": "0"})
    assert jink("dehaze", source, tmp_path / f"out{suffix}")[0] == 0
    found_s, length_s = shown(tmp_path / f"out{suffix}")
    np.testing.assert_allclose([*found_s, length_s], [*times_s, 1.45], atol=0.002)


def test_a_folders_own_times_and_gaps_are_kept(jink, tmp_path):
    for number in (1, 2, 3, 7):
        save(tmp_path / "in" / f"{number}.png")
    assert jink("dehaze", tmp_path / "in", tmp_path / "a.avi", "--fps", 10)[0] == 0
    assert shown(tmp_path / "a.avi")[0] == pytest.approx([0, 0.1, 0.2, 0.6])
    (tmp_path / "times.txt").write_text("5\n5.1\n5.25\n5.3")
    assert jink("dehaze", tmp_path / "in", tmp_path / "b.mp4")[0] == 0
    assert shown(tmp_path / "b.mp4")[0] == pytest.approx([0, 0.1, 0.25, 0.3])


def test_an_avi_refuses_times_that_it_cannot_hold(tmp_path):
    with pytest.raises(InputError, match="uneven"), VideoFile(tmp_path / "a.avi", []).writing(
        10, 96, 64
    ) as add:
        for time_s in (0, 0.01, 0.02, 0.03):
            add(HAZY, time_s)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_phones_slow_motion_stays_slow_upright_and_in_shape(jink, tmp_path, suffix):
    tags, aspect = {"com.android.capture.fps": "240"}, Fraction(4, 3)
    source = films.film(tmp_path / "in.mp4", [HAZY] * 6, tags=tags, sample_aspect_ratio=aspect)
    output = tmp_path / f"out{suffix}"
    assert jink("dehaze", films.with_display_matrix(source, 0, 1, -1, 0), output)[0] == 0
    assert shown(output)[1] == pytest.approx(0.2, abs=0.001)
    np.testing.assert_allclose(films.read(output)[:, 0], np.arange(6) / 240, atol=1e-4)
    with av.open(str(output)) as video:
        frame, stream = next(video.decode(video=0)), video.streams.video[0]
        assert (frame.width, frame.height) == (64, 96)
        assert suffix == ".mkv" or stream.sample_aspect_ratio == 1 / aspect


def test_an_mp4_plays_in_a_browser_in_its_own_colours(browser, tmp_path):
    colour = (40, 160, 210)
    with VideoFile(tmp_path / "a.mp4", []).writing(30, 1280, 721) as write:
        for _ in range(6):
            write(np.full((721, 1280, 3), colour, np.uint8))
    (tmp_path / "a.html").write_text("<video src=a.mp4 width=200 autoplay muted></video>")
    browser.open((tmp_path / "a.html").as_uri())
    browser.until("(v => v.ended || v.error)(document.querySelector('video'))")
    state = "(v => [v.error, v.videoWidth, v.duration])(document.querySelector('video'))"
    assert browser.value(state) == [None, 1280, pytest.approx(0.2)]
    np.testing.assert_allclose(browser.look("video")[50, 100], colour, atol=6)


def test_a_full_disk_is_an_error(tmp_path):
    script = f"""if True:
        import numpy as np, pathlib, resource
        from jink.runtime.common.video_writer import VideoFile
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
        with VideoFile(pathlib.Path({str(tmp_path / "a.mkv")!r}), []).writing(30, 96, 64) as write:
            for _ in range(3):
                write(np.random.randint(0, 255, (64, 96, 3), np.uint8))
    """
    ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert "a.mkv could not be written: File too large" in ended.stderr and not os.listdir(tmp_path)


def test_a_folder_becomes_a_video(jink, tmp_path):
    for name, picture in (("3.png", HAZY[..., 1]), ("1.png", HAZY), ("2.tif", HAZY.astype(np.uint16) * 257)):
        save(tmp_path / "in" / name, picture)
    assert jink("dehaze", tmp_path / "in", tmp_path / "out.mkv", "--fps", 12)[0] == 0
    capture = cv2.VideoCapture(str(tmp_path / "out.mkv"))
    frames = [capture.retrieve()[1] for _ in iter(capture.grab, False)]
    assert len(frames) == 3 and capture.get(cv2.CAP_PROP_FPS) == 12
    assert all(cv2.PSNR(frame, Dehazer(96, 64)(HAZY)) > 100 for frame in frames[:2])


def test_a_video_that_fails_leaves_nothing_and_an_odd_one_loses_no_pixel(tmp_path):
    with pytest.raises(KeyboardInterrupt), VideoFile(tmp_path / "a.mp4", []).writing(30, 96, 64) as write:
        write(HAZY)
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)
    with VideoFile(tmp_path / "a.mkv", []).writing(30, 95, 63) as write:
        write(HAZY[:63, :95])
    assert np.array_equal(cv2.VideoCapture(str(tmp_path / "a.mkv")).read()[1], HAZY[:63, :95])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in/a.png in/a.png --overwrite", "is the input"),
        ("in/a.png in --overwrite", "is the input"),
        ("in/a.png hard.png --overwrite", "is the input"),
        ("in in/../in --overwrite", "is the input"),
        ("in linked --overwrite", "is the input"),
        ("crossed out --overwrite", "is the input"),
        ("in.avi in.avi --overwrite", "is the input"),
        ("in/a.png out/b.png", "exists already"),
        ("in out", "add --overwrite"),
        ("in.avi out/old.avi", "add --overwrite"),
        ("in/a.png new/", "no such folder"),
        ("in new.png", "names one picture"),
        ("in new.mp4", "give their rate with --fps"),
        ("mixed new.mp4 --fps 5", "b.png: not the size of a.png"),
        ("films new", "such as films/a.avi"),
        ("in hard.png", "not a folder"),
        ("in/a.png c.mp4", "not the name of a picture"),
        ("in.avi c.png", "not a video that jink writes"),
        ("in/a.png nowhere/c.png", "folder is missing"),
        ("nothing.png c.png", "no such file"),
        ("notes.txt c.mp4", "not a video"),
        ("tiny.png c.png", "tiny.png: veil dehazes from 8 pixels"),
        ("in new --fps nan", "not a frame rate"),
    ],
)
def test_bad_input_is_refused_and_nothing_changes(jink, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a.png", "in/b.png", "out/b.png", "crossed/b.png", "mixed/a.png"):
        save(tmp_path / name)
    save(tmp_path / "mixed" / "b.png", HAZY[:32])
    (tmp_path / "films").mkdir()
    for name in ("films/a.avi", "out/old.avi"):
        (tmp_path / name).touch()
    save(tmp_path / "tiny.png", HAZY[:4])
    film(tmp_path / "in.avi", frames=1)
    (tmp_path / "notes.txt").write_text("no video\n" * 100)
    os.link("in/a.png", "hard.png")
    os.symlink("in", "linked")
    os.symlink("../out/b.png", "crossed/a.png")
    before = contents(tmp_path)
    status, out, err = jink("dehaze", *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
    assert contents(tmp_path) == before


def test_an_output_is_replaced_when_asked(jink, tmp_path):
    assert jink("dehaze", save(tmp_path / "a.png"), save(tmp_path / "b.png"), "--overwrite")[0] == 0
    assert cv2.PSNR(load(tmp_path / "b.png"), CLEAR) > 22


def test_the_score_on_real_pairs(jink, data):
    found = {
        r["method"]: r
        for r in records(jink("score", "haze", data / "haze", "--json")[1])
        if r["group"] == "all"
    }
    # These are scikit-image's figures for the same pairs.
    for name, psnr_db, ssim in (
        ("untouched", 16.59, 0.816),
        ("opencv", 23.14, 0.92),
        ("dark-channel", 23.14, 0.92),
    ):
        assert found[name]["psnr_db"] == pytest.approx(psnr_db, abs=0.01)
        assert found[name]["ssim"] == pytest.approx(ssim, abs=0.001)
    assert found["veil"]["psnr_db"] > 23.14 + 2 and found["veil"]["worst_clear_db"] > 25


def test_the_score_needs_no_files_and_names_a_lone_picture(jink, tmp_path):
    status, out, _ = jink("score", "haze", "--seeds", 1, "--first-seed", 0)
    assert status == 0 and "even" in out and "dark-channel" in out
    save(tmp_path / "hazy" / "a.png")
    save(tmp_path / "clear" / "b.png")
    status, _, err = jink("score", "haze", tmp_path)
    assert status == 2 and "a.png: no picture of this name" in err


def test_the_reflex_warns_in_haze_with_dehazing_and_without(jink):
    out = jink("score", "haze", "--visibility", 40, "--seeds", 1, "--first-seed", 0, "--json")[1]
    assert [(r["dehaze"], r["in_time"], r["false_alarm_scenes"]) for r in records(out)] == [
        (False, 1, 0),
        (True, 1, 0),
    ]


def test_the_benchmark_times_each_method_beside_opencv(jink):
    found = {
        r["name"]: r for r in records(jink("bench", "haze", "--size", "96x64", "--frames", 3, "--json")[1])
    }
    assert found.keys() >= {"veil", "published", "dark-channel", "opencv"}
    assert found["veil"]["speedup"] == pytest.approx(found["opencv"]["p50_ms"] / found["veil"]["p50_ms"])
    assert jink("bench", "haze", "--size", "99999x99999")[0] == 2


def test_a_full_disk_is_reported_with_the_outputs_name(jink, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    source, output = save(tmp_path / "in.png"), tmp_path / "out.png"
    monkeypatch.setattr(os, "fsync", fail)
    status, _, err = jink("dehaze", source, output)
    assert (status, err) == (1, f"jink: {output} could not be written: No space left on device\n")
    assert list(tmp_path.iterdir()) == [source]
