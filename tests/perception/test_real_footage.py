"""The default detector on real stereo recordings. `pytest -s` prints the figures that the docs give."""

import cv2
import numpy as np
import pytest
from jink.kernels.program import CpuRunner
from jink.kernels.records import BASELINE, FOCAL
from jink.kernels.stereo.disparity import (
    FIRST,
    LAST,
    ROW,
    background_disparity,
    find_disparity,
    refine_disparity,
)
from jink.kernels.stereo.roi import roi_around
from jink.runtime.camera.files.source import open_source
from jink.runtime.camera.frame import Frame, Rig
from jink.runtime.camera.mask import load_mask
from jink.runtime.camera.rectify import load_rig
from jink.runtime.perception.detectors.stereo import StereoDetector
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings

HALF_WINDOW_PX = 5  # as wide as a ball at its first alarm, and as high as SGBM's block


def replay(folder, calibration, *assignments):
    settings = load_settings(None, ["detector.backend=cpu", *assignments])
    with open_source([folder / "left", folder / "right"], settings.camera) as source:
        files = [folder / name for name in calibration]
        rig = load_rig(files, source.width, source.height, source.grey, settings.camera)
        reflex = Reflex(rig, settings, load_mask(settings.camera, rig))
        return [(reflex.step(frame), reflex.evidence.motion.copy()) for frame in source]


def test_a_car_in_a_bend_raises_no_alarm_and_its_motion_is_measured(data):
    folder = data / "stereo" / "kitti_turn"
    threats, motions = zip(*replay(folder, ["calib.txt"], "camera.fps=10"))
    assert len(threats) == 20
    assert not any(threat and threat.alarm for threat in threats)
    poses = np.loadtxt(folder / "poses.txt").reshape(-1, 3, 4)[:20]
    errors = []
    for before, now, motion in zip(poses, poses[1:], motions[1:]):
        turn = cv2.Rodrigues(before[:, :3].T @ now[:, :3])[0].ravel()
        travel_m = before[:, :3].T @ (now[:, 3] - before[:, 3])
        errors.append((np.degrees(np.linalg.norm(motion[:3] - turn)), np.linalg.norm(motion[3:6] - travel_m)))
    turn_deg, travel_m = np.median(errors, axis=0)
    print(f"kitti_turn: median error a frame {turn_deg:.3f} degrees, {travel_m:.3f} m")
    assert turn_deg < 0.15  # of 2.5
    assert travel_m < 0.1  # of 1


def test_a_drone_on_the_floor_raises_no_alarm(data):
    steps = replay(data / "stereo" / "euroc_still", ["left_sensor.yaml", "right_sensor.yaml"])
    assert len(steps) == 20
    assert not any(threat and threat.alarm for threat, _ in steps)


def our_disparities(left, right, focal_px, points):
    """What the detector measures when a small patch at each point is taken for a moving object, or NaN."""
    height, width = left.shape[:2]
    detector = StereoDetector(Rig(width, height, focal_px, width / 2, height / 2, 0.2), None, CpuRunner)
    plan = detector.plan
    for _ in range(2):  # the second look has the eyes' gains matched
        detector.detect(Frame(0.0, left, right), plan.expected)
    to_pixels, scale = plan.optics[FOCAL] * plan.optics[BASELINE], int(plan.scale)
    view = plan.left, plan.right, np.full_like(plan.change, 255), plan.inverse_depth, to_pixels
    rows, spans = (left.reshape(height, -1), right.reshape(height, -1)), plan.spans[0]
    offsets, found = np.arange(-2, 3), np.full(len(points), np.nan)
    for number, (y, x) in enumerate(points):
        roi = roi_around(*np.float32([x // scale, y // scale, 4]), plan.left)
        whole = find_disparity(
            view, roi, background_disparity(view, roi), np.float32(0), len(plan.costs) - 3, plan.samples[0]
        )
        count = 2 * len(offsets)
        spans[:count, ROW] = np.repeat(y + offsets, 2)
        spans[0:count:2, FIRST], spans[0:count:2, LAST] = x - HALF_WINDOW_PX, x - 1
        spans[1:count:2, FIRST], spans[1:count:2, LAST] = x, x + HALF_WINDOW_PX - 1
        if whole > 0:
            found[number] = (
                refine_disparity(*rows, spans, count, np.float32(whole * scale), max(scale // 2, 1))[0]
                or np.nan
            )
    return found


def sgbm_disparities(left, right):
    matcher = cv2.StereoSGBM.create(
        0, 128, 5, 200, 800, uniquenessRatio=10, speckleWindowSize=100, speckleRange=2
    )
    return matcher.compute(*(cv2.cvtColor(eye, cv2.COLOR_BGR2GRAY) for eye in (left, right))) / 16


@pytest.mark.parametrize(
    ("folder", "index", "truth", "per_px", "focal_px"),
    [
        *(("kitti_lidar", index, f"disparity/{index:010}.png", 256, 721.5) for index in range(3)),
        ("middlebury_motorcycle", 0, "disp0GT.pfm", 255, 999.4),
        ("middlebury_cones", 0, "disp2.png", 4, 450.0),
    ],
)
def test_disparity_beside_sgbms(data, folder, index, truth, per_px, focal_px):
    path = data / "stereo" / folder
    left, right = (cv2.imread(str(sorted((path / eye).iterdir())[index])) for eye in ("left", "right"))
    true_px = np.nan_to_num(
        np.atleast_3d(cv2.imread(str(path / truth), cv2.IMREAD_UNCHANGED))[..., 0] / per_px, posinf=0
    )
    theirs = sgbm_disparities(left, right)
    margin = 24  # the search image drops a few rows and columns
    points = np.argwhere(((true_px > 0) & (theirs > 0))[margin:-margin, margin:-margin]) + margin
    points = np.random.default_rng(0).choice(points, 4000, replace=False)
    ours = our_disparities(left, right, focal_px, points)
    both = tuple(points[np.isfinite(ours)].T)
    our_errors, their_errors = (
        np.abs(ours[np.isfinite(ours)] - true_px[both]),
        np.abs(theirs[both] - true_px[both]),
    )
    print(
        f"{folder} {index}: at {np.isfinite(ours).mean():.0%} of SGBM's points, median error "
        f"{np.median(our_errors):.3f} px against {np.median(their_errors):.3f}; "
        f"over 3 px {np.mean(our_errors > 3):.1%} against {np.mean(their_errors > 3):.1%}"
    )
    assert np.isfinite(ours).mean() > 0.4
    # The aim is to be no worse. On KITTI's slanted roads it is not met; this keeps the gap from growing.
    assert np.median(our_errors) <= np.median(their_errors) + (0.1 if folder == "kitti_lidar" else 0)
