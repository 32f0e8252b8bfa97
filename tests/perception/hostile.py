"""Seeded hostile input for the default detector. `python -m perception.hostile N` tries N seeds."""

import math
import sys

import numpy as np
from jink.runtime.camera.frame import Frame, Rig
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.geometry import rotation_matrix
from perception.staged import RIG, Ball, Stage

SIZES = [(64, 48), (65, 49), (71, 55), (64, 333), (1003, 48), (161, 119), (323, 241), (607, 97), (911, 151)]
STEPS_S = [0, 1e-300, 1e-9, 1e-4, 0.34, 0.36, 1e6, -0.01, -1e6]
WILD = [0, 1e-30, 0.11, 1, -1, 1e3, -1e9, 1e30, math.inf, -math.inf, math.nan]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def make_rig(rng):
    width, height = pick(rng, SIZES)
    focal_px = pick(rng, [8, 0.3 * width, 0.7 * width, 0.7 * width, 420, 700, 20000])
    centre = np.array([width, height]) * (rng.uniform(-0.5, 1.5, 2) if rng.random() < 0.3 else 0.5)
    rig = Rig(width, height, float(focal_px), *centre, pick(rng, [0.01, 0.12, 0.12, 0.12, 1.0]))
    if rng.random() < 0.15:
        grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
        rig = rig._replace(source_px=np.float32([grid * rng.uniform(0.7, 1.4) - rng.uniform(-9, 9)] * 2))
    return rig


def make_mask(rng, rig):
    shape = 2, rig.height, rig.width
    return pick(rng, [None] * 6 + [np.uint8(rng.random(shape) < share) for share in (0.001, 0.02, 1)])


def make_pairs(rng, rig, count):
    """Blocks that slide behind objects, each of which grows as it crosses a border or a corner."""
    size = np.array([rig.width, rig.height])
    side, contrast = pick(rng, [1, 3, 8]), pick(rng, [0, 20, 60, 255])
    blocks = rng.integers(0, contrast + 1, (*size[::-1] // side + 1, 3), np.uint8)
    wall = blocks.repeat(side, 0).repeat(side, 1)[: rig.height, : rig.width]
    far_px, slide_px = rng.integers(0, 6), rng.integers(-3, 4, 2) * (rng.random() < 0.5)
    objects = [
        (
            rng.choice([0, 0.5, 1], 2) * size,
            rng.normal(0, 2, 2),
            np.exp(rng.uniform(0.5, np.log(size.min() / 2), 2)),
            np.exp(rng.uniform(0, np.log(rig.width / 4))),
            rng.choice([0, 128, 255], 3),
        )
        for _ in range(pick(rng, [1, 3, 12]))
    ]
    for number in range(count):
        pair = np.array([np.roll(wall, number * slide_px - (0, eye * far_px), (0, 1)) for eye in range(2)])
        zoom = 1 / (1.5 - number / count)
        for centre, speed, half, disparity, colour in objects:
            for eye in range(2):
                middle = centre + (number - count / 2) * speed - (eye * disparity * zoom, 0)
                (x0, y0), (x1, y1) = np.maximum([middle - half * zoom, middle + half * zoom], 0).astype(int)
                pair[eye, y0:y1, x0:x1] = colour
        if rng.random() < 0.12:
            noise = rng.integers(0, 256, pair.shape, np.uint8)
            pair[pick(rng, [0, 1, slice(2)])] = pick(rng, [0, 255, noise[0], noise[1] // 128 * 255, ~pair[0]])
        yield pair


def make_attitude(rng):
    return pick(rng, [None, rotation_matrix(rng.normal(0, 2, 3)), np.full((3, 3), pick(rng, WILD))])


def assert_sound(threat, rig):
    for field in (threat.depth_m, threat.ttc_s, threat.escape, threat.miss_m, threat.velocity_mps):
        assert field is None or np.isfinite(field).all(), threat
    assert threat.alarm == (threat.escape is not None), threat
    assert threat.escape is None or abs(np.linalg.norm(threat.escape) - 1) < 1e-6, threat
    assert threat.ttc_s is None or threat.ttc_s > 0, threat
    if threat.box is not None:
        x, y, width, height = threat.box
        assert 0 <= x < x + width <= rig.width and 0 <= y < y + height <= rig.height, threat


def try_pictures(seed, count=24):
    """Returns how many frames had a threat."""
    rng = np.random.default_rng(seed)
    rig = make_rig(rng)
    reflex = Reflex(rig, load_settings(flags={"detector.backend": "cpu"}), make_mask(rng, rig))
    time_s, threats, upsets = 0.0, 0, pick(rng, [0, 0.1, 0.5])
    step_s, usual = pick(rng, [1 / 60, 1 / 60, 0.002, 0.2]), pick(rng, [None, np.eye(3)])
    for pair in make_pairs(rng, rig, count):
        time_s += pick(rng, STEPS_S) if rng.random() < upsets else step_s
        frame = Frame(time_s, *pair)
        threat = reflex.step(frame, make_attitude(rng) if rng.random() < upsets else usual)
        if threat:
            assert_sound(threat, rig)
            threats += 1
        assert np.isfinite(reflex.tracker._expected).all()  # or it would be blind from here on
        assert reflex.free_space.distance_m(rotation_matrix(rng.normal(0, 0.5, 3))[0]) >= 0
    for pair in make_pairs(rng, rig, count // 4):  # forecasts that no sane tracker would make
        expected = np.float32(rng.normal(0, pick(rng, [0.01, 1]), reflex.tracker._expected.size))
        wild = rng.random(expected.size) < pick(rng, [0.05, 0.5])
        expected[wild] = rng.choice(WILD, wild.sum())
        evidence = reflex.detector.detect(Frame(0, *pair), expected)
        assert np.isfinite(evidence.detections).all() and np.isfinite(evidence.inverse_depth).all()
    return threats


def try_tracks(seed, count=90):
    """Crowds from all sides, which pictures this small seldom give the tracker. Returns as above."""
    rng = np.random.default_rng(seed)
    balls = [
        Ball(
            rng.uniform((1, -4, -4), (12, 4, 4)),
            rng.normal(0, pick(rng, [0, 0.3, 2]), 3),
            *rng.uniform((0.1, 0), (2, 1)),
            falls=rng.random() < 0.7,
            radius_m=pick(rng, [0.001, 0.1, 0.1, 3]),
        )
        for _ in range(pick(rng, [1, 5, 60]))
    ]
    spin_rps, velocity = rng.normal(0, pick(rng, [0, 0.3, 5]), 3), rng.normal(0, pick(rng, [0, 3, 30]), 3)
    mount = {"pitch_deg": pick(rng, [0, 0, 90, -90])}
    stage = Stage(*balls, velocity=velocity, turn=lambda t: spin_rps * t, wall_m=9.01, mount=mount)
    upsets = rng.random((2, count)) < pick(rng, [0, 0.05, 0.3])
    times_s = np.cumsum(np.where(upsets[0], rng.choice(STEPS_S[:6], count), 1 / 60))
    attitudes = {t: make_attitude(rng) for t in times_s[upsets[1]]}
    threats = [threat for _, threat in stage.play(0, attitudes.get, times_s) if threat]
    for threat in threats:
        assert_sound(threat, RIG)
    return len(threats)


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        print(f"seed {seed}:", try_pictures(seed), try_tracks(seed), flush=True)
