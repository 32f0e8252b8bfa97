"""`jink calib make`, on drawn views of a board through known lenses."""

import functools
import itertools
import json
import time
from pathlib import Path

import calibrations as made
import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from jink.runtime.camera.addresses import DRIVERS
from jink.runtime.camera.calibration import chessboard as collect
from jink.runtime.camera.calibration.chessboard import BoardViews, Chessboard
from jink.runtime.camera.calibration.model import CalibrationFault
from jink.runtime.camera.calibration.solve import solve
from jink.runtime.camera.live.device import Driver
from jink.runtime.camera.rectify import load_rig
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.cli.main import cli


def show(folder, texts, *options):
    result = CliRunner().invoke(cli, ["calib", "show", *map(str, made.save(folder, texts)), *options])
    assert result.exit_code == 0
    return result.output


@pytest.mark.parametrize(("texts", "baseline_m"), [(made.ros()[::-1], 0.12), (made.ros()[:1], None)])
def test_json(tmp_path, texts, baseline_m):
    shown = json.loads(show(tmp_path, texts, "--json"))
    assert (shown["focal_px"], shown["baseline_m"]) == (260, pytest.approx(baseline_m))


def test_table(tmp_path):
    lines = show(tmp_path, made.opencv(T=made.SHIFT * 1000), "--set", "camera.baseline_unit=mm").splitlines()
    assert lines[3].split() == ["raw", "320x240", "pinhole", "260.000", "0.12000"]
    assert lines[-1].startswith("Next: jink replay") and lines[-1].endswith("baseline_unit=mm")


BOARD = Chessboard(6, 4, 0.06)  # the same when it is turned, which makes pairing its corners hard
OPTIONS = ("--board", "6x4", "--square-mm", 60)
STORED = Path(__file__).parents[1] / "stored" / "calibration-1.yaml"


def poses(tilt=0.45, reach=1.0, count=12):
    """(turn, shift) of the board before the left camera."""
    rng, places = (
        np.random.default_rng(1),
        itertools.cycle(itertools.product((-0.1, 0.06, 0.22), (-0.15, 0, 0.15))),
    )
    for index, (x, y) in enumerate(itertools.islice(places, count)):
        turn = rng.uniform(-1, 1, 3) * (tilt, tilt, 0.2)
        middle = np.array([(x + index // 9 * 0.08) * reach, y * reach, rng.uniform(0.78, 0.9)])
        yield turn, middle - cv2.Rodrigues(turn)[0] @ BOARD.points_m.mean(axis=0)


def in_each_eye(turn, shift):
    rotation = cv2.Rodrigues(turn)[0]
    return (rotation, shift), (made.ROTATION @ rotation, made.ROTATION @ shift + made.SHIFT.ravel())


@functools.lru_cache
def rays(eye):
    y, x = (np.mgrid[:720, :960] - 1) / 3  # nine samples to a pixel
    ideal = cv2.undistortPoints(
        np.dstack([x, y]).reshape(-1, 1, 2), made.MATRICES[eye], made.DISTORTIONS[eye]
    )
    return np.float32(ideal.reshape(720, 960, 2))


@functools.lru_cache
def pictures():
    squares = np.pad(30 + 190 * (np.indices((5, 7)).sum(axis=0) % 2), 1, constant_values=220).astype(np.uint8)
    pairs = []
    for pose in poses():
        pairs.append([])
        for eye, (rotation, shift) in enumerate(in_each_eye(*pose)):
            to_board = np.linalg.inv(np.column_stack([rotation[:, :2] * BOARD.square_m, shift]))
            at = cv2.perspectiveTransform(rays(eye), to_board) + 1.5
            fine = cv2.remap(squares, at, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            small = cv2.GaussianBlur(cv2.resize(fine, made.SIZE, interpolation=cv2.INTER_AREA), None, 0.7)
            pairs[-1].append(cv2.cvtColor(small, cv2.COLOR_GRAY2BGR))
    return np.array(pairs)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folders = [tmp_path_factory.mktemp(name) for name in ("left", "right")]
    for (index, pair), eye in itertools.product(enumerate(pictures()), (0, 1)):
        cv2.imwrite(str(folders[eye] / f"{index}.bmp"), pair[eye])
    return folders


def views_of(poses, noise_px=0.05, fisheye=False):
    views, rng = BoardViews(BOARD, made.SIZE), np.random.default_rng(0)
    project, terms = (
        (cv2.fisheye.projectPoints, made.FISHEYES) if fisheye else (cv2.projectPoints, made.DISTORTIONS)
    )
    for pose in poses:
        seen = [
            project(np.float64(BOARD.points_m[None]), cv2.Rodrigues(rotation)[0], shift, matrix, distortion)[
                0
            ]
            for (rotation, shift), matrix, distortion in zip(in_each_eye(*pose), made.MATRICES, terms)
        ]
        views.add(np.float32(rng.normal(np.reshape(seen, (2, -1, 2)), noise_px)))
    return views


@pytest.mark.parametrize("eyes", [1, 2])
def test_the_true_lenses_are_found_and_the_file_loads(jink, folders, tmp_path, eyes):
    status, out, _ = jink("calib", "make", *folders[:eyes], *OPTIONS, "-o", tmp_path / "c.yaml", "--json")
    told = json.loads(out)
    assert status == 0 and told["focal_px"] == pytest.approx(260, rel=0.01) and told["rms_px"] < 0.2
    assert told["baseline_m"] == (pytest.approx(0.12, rel=0.02) if eyes == 2 else None)
    shown = json.loads(jink("calib", "show", tmp_path / "c.yaml", "--json")[1])
    assert (shown["focal_px"], shown["baseline_m"]) == pytest.approx((told["focal_px"], told["baseline_m"]))


def test_live_it_guides_and_takes_only_a_still_board(jink, tmp_path, monkeypatch):
    """The camera shows each pose for three searches."""
    searched, find = [], Chessboard.find

    class Camera:
        granted, count = None, 0

        def read(self):
            time.sleep(0.01)
            self.count += 1
            return time.monotonic(), np.hstack(pictures()[(len(searched) + 1) // 3 % 12]) + np.uint8(
                self.count % 2
            )

        def close(self):
            pass

    monkeypatch.setitem(DRIVERS, "made", Driver("made://NAME", lambda *_: Camera()))
    (tmp_path / "my rig.toml").write_text("[camera]\nsources = ['made://up']\nside_by_side = true")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Chessboard, "find", lambda *given: searched.append(0) or find(*given))
    monkeypatch.setattr(collect, "LIVE_VIEWS", 12)
    monkeypatch.setattr(collect, "_STILL_S", 0)
    status, out, err = jink("calib", "make", "--config", "my rig.toml", "--seconds", 40, *OPTIONS, "-o", "c")
    assert status == 0 and "12 views of 320x240" in out
    assert out.endswith("Next: jink run --config 'my rig.toml' --calib c\n")
    assert " 0 views: show the whole board, and hold it still" in err and "move the board to the" in err


@pytest.mark.parametrize(
    ("order", "options", "message"),
    [
        (-1, OPTIONS, "cameras were swapped"),
        (1, OPTIONS[:2], "--square-mm"),
        (1, (*OPTIONS[:3], 0.06), "in millimetres"),
        (1, ("--board", "7x5", *OPTIONS[2:]), "where four squares meet"),
        (1, ("--board", "nine"), "as 9x6"),
    ],
)
def test_mistakes_leave_no_file(jink, folders, tmp_path, order, options, message):
    status, _, err = jink("calib", "make", *folders[::order], *options, "-o", tmp_path / "c.yaml")
    assert status == 2 and message in err and err.count("\n") == 1 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["c.json", "c.xml", "c.txt"])
def test_yaml_is_not_written_under_another_formats_name(jink, folders, tmp_path, name):
    status, _, err = jink("calib", "make", folders[0], *OPTIONS, "-o", tmp_path / name)
    assert status == 2 and ".yaml" in err and not list(tmp_path.iterdir())


def test_nothing_is_overwritten(jink, folders, tmp_path):
    (tmp_path / "c.yaml").write_text("mine")
    assert jink("calib", "make", folders[0], *OPTIONS, "-o", tmp_path / "c.yaml")[0] == 2
    assert (tmp_path / "c.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (lambda: views_of(poses(count=9)), "1 more poses"),
        (lambda: views_of([*poses(count=1)] * 20), "the 1 different views"),
        (lambda: views_of(poses(reach=0.05)), "move the board to the"),
        (lambda: views_of(poses(tilt=0.03)), "tilt the board"),
        (lambda: views_of(poses(), noise_px=0.6), "misses the corners by"),
    ],
)
def test_a_poor_set_is_refused(views, message):
    with pytest.raises(CalibrationFault, match=message):
        solve(views(), None)


def test_one_pair_taken_at_two_times_is_dropped():
    views = views_of(poses())
    views.corners[3][1] += 4
    fit = solve(views, None)
    assert len(fit.errors_px) == 11 and np.linalg.norm(fit.translation_m) == pytest.approx(0.12, rel=0.005)


def test_a_fisheye():
    fit = solve(views_of(poses(), fisheye=True), "fisheye")
    assert fit.cameras[1].fisheye and fit.cameras[1].matrix == pytest.approx(made.MATRICES[1], abs=2)
    assert fit.translation_m == pytest.approx(made.SHIFT, abs=0.003)


def test_the_stored_file_opens_and_a_later_version_does_not(jink, tmp_path):
    assert load_rig([STORED], *made.SIZE, False, CameraSettings()).baseline_m == pytest.approx(0.12, rel=0.02)
    (tmp_path / "c").write_text(STORED.read_text().replace("version: 1", "version: 2"))
    assert "upgrade jink" in jink("calib", "show", tmp_path / "c")[2]


def test_opencvs_own_sample(jink, data, tmp_path):
    folders = [data / "calibration" / "chessboard" / eye for eye in ("left", "right")]
    told = json.loads(jink("calib", "make", *folders, "--square-mm", 25, "-o", tmp_path / "c", "--json")[1])
    figures = told["focal_px"], told["right_focal_px"], told["baseline_m"] / 0.025
    assert figures == pytest.approx((532.8, 537.5, 3.328), rel=0.002)
    assert told["rms_px"] <= 0.22 and told["views"] == 13
