"""Evidence worked out from known paths, with no pictures. World axes are north, east, down."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from jink.kernels import records
from jink.runtime.camera.frame import Frame
from jink.runtime.perception.detectors.stereo import search_scale
from jink.runtime.perception.evidence import Evidence
from jink.runtime.perception.reflex import Reflex, camera_to_body
from jink.runtime.perception.settings import MountSettings
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.geometry import centred_rig, rotation_matrix
from jink.runtime.sim.scenes.motion import GRAVITY_MPS2

RIG = centred_rig(640, 480, 420, 0.12)
BLANK = np.zeros((RIG.height, RIG.width, 3), np.uint8)
POSITION_SIGMA_PX, DISPARITY_SIGMA_PX = 0.6, 0.08


class Ball(NamedTuple):
    """It rests at `start` until it is launched, and is at `end` after its flight."""

    start: tuple
    end: tuple = (0, 0, 0)
    flight_s: float = 0.8
    launch_s: float = 0.0
    falls: bool = True
    colour: tuple = (40, 40, 200)
    radius_m: float = 0.1

    def velocity(self, time_s):
        mean = np.subtract(self.end, self.start) / self.flight_s
        return mean + self.falls * GRAVITY_MPS2 * (time_s - self.launch_s - self.flight_s / 2)

    def position(self, time_s):
        flown_s = max(time_s - self.launch_s, 0)
        return self.start + self.velocity(self.launch_s + flown_s / 2) * flown_s


class Stage:
    """Stands in for a Reflex's detector. `mount` is how the camera truly sits, whatever `settings` say."""

    def __init__(self, *balls, velocity=(0, 0, 0), turn=None, wall_m=math.inf, mount=None, settings=None):
        self.balls, self.velocity, self.wall_m = balls, np.float64(velocity), wall_m
        self.attitude = lambda time_s: rotation_matrix(turn(time_s) if turn else (0, 0, 0))
        self.to_body = camera_to_body(MountSettings(**mount or {}))
        if settings is None:
            settings = {f"mount.{name}": degrees for name, degrees in (mount or {}).items()}
        self.reflex = Reflex(RIG, load_settings(flags={"detector.backend": "cpu", **settings}))
        self.reflex.detector = self
        self.rng, self.last_s = np.random.default_rng(0), 0.0
        side_px = records.CELL * search_scale(RIG)
        y, x = np.mgrid[: RIG.height : side_px, : RIG.width : side_px] + (side_px - 1) / 2
        self.rays = np.dstack([x - RIG.centre_x_px, y - RIG.centre_y_px, 0 * x + RIG.focal_px]) / RIG.focal_px

    def play(self, until_s, attitude=None, times_s=None):
        """(time, threat) for each frame. `attitude` gives the autopilot's at a time."""
        times_s = np.arange(0, until_s, 1 / 60) if times_s is None else times_s
        return [(t, self.reflex.step(Frame(t, BLANK, BLANK), attitude and attitude(t))) for t in times_s]

    def detect(self, frame, _expected):
        now, then = (self.attitude(time_s) @ self.to_body for time_s in (frame.time_s, self.last_s))
        turn, travel = (
            cv2.Rodrigues(then.T @ now)[0].ravel(),
            self.velocity @ then * (frame.time_s - self.last_s),
        )
        place, self.last_s = self.velocity * frame.time_s, frame.time_s
        detections = np.zeros((len(self.balls) + 1, records.DETECTION_FIELDS), np.float32)
        for ball, detection in zip(self.balls, detections):
            self._sight(ball, (ball.position(frame.time_s) - place) @ now, detection)
        inverse_depth = np.maximum(self.rays @ now[0] / (self.wall_m - place[0]), 0)
        return Evidence(np.float32([*turn, *travel, 1, 60]), detections, np.float32(inverse_depth))

    def _sight(self, ball, point, detection):
        zoom = RIG.focal_px / max(point[2], 1e-3)
        x, y = self.rng.normal(point[:2] * zoom + (RIG.centre_x_px, RIG.centre_y_px), POSITION_SIGMA_PX / 2)
        disparity = self.rng.normal(RIG.baseline_m * zoom, DISPARITY_SIGMA_PX)
        if disparity < x < RIG.width and 0 < y < RIG.height and point[2] > 0.8:
            detection[[records.X, records.Y, records.POSITION_SIGMA]] = x, y, POSITION_SIGMA_PX
            detection[[records.DISPARITY, records.DISPARITY_SIGMA]] = disparity, DISPARITY_SIGMA_PX
            detection[[records.HALF_WIDTH, records.HALF_HEIGHT]] = ball.radius_m * zoom
            detection[records.AREA] = np.pi * (ball.radius_m * zoom) ** 2
            detection[records.BLUE : records.RED + 1] = ball.colour


def alarms(frames):
    return [(time_s, threat) for time_s, threat in frames if threat and threat.alarm]
