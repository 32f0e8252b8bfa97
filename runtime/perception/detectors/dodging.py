"""The published pipeline for one camera (Pedro and others, 2021): a network alarms, and flow steers."""

import math
from typing import Optional, Tuple

import numpy as np

from ....kernels.flow.clustering import REGION_FLOWS
from ....kernels.program import Backend
from ...camera.frame import Frame, Rig
from ..evidence import Evidence
from ..network.opinion import Opinion
from ..threat import Threat
from .bilgmd import UP
from .flow import Flow

ALARM_CHANCE = 0.5


class ClusterDetector:
    """A `Detector` that only keeps `flow` up to date, until it is given the network's opinion."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        self.flow = Flow(rig, mask, backend, dehaze)

    def look(self, frame: Frame, expected: np.ndarray) -> Evidence:
        self.flow.look(frame)
        return Evidence()

    def decide(self, opinion: Opinion, camera_to_body: np.ndarray) -> Optional[Threat]:
        return dodge_by_network(opinion, self.flow.regions, camera_to_body)


def square_to_flow(flow_x: float, flow_y: float, up: Tuple[float, float]) -> Tuple[float, float]:
    """Of the two unit vectors square to a flow in the picture, the one nearer `up`."""
    speed = math.hypot(flow_x, flow_y)
    sign = math.copysign(1 / speed, flow_y * up[0] - flow_x * up[1])
    return sign * flow_y, -sign * flow_x


def dodge_by_network(opinion: Opinion, regions: np.ndarray, camera_to_body: np.ndarray) -> Optional[Threat]:
    """Algorithm 1. The largest region is the incoming object, and without one the way out is up."""
    alarm, region = opinion.imminent > ALARM_CHANCE, regions[0].tolist()
    if not region[REGION_FLOWS]:
        return Threat(True, None, None, opinion.ttc_s, UP) if alarm else None
    left, top, right, bottom, flow_x, flow_y, _ = region
    box = int(left), int(top), int(right) - int(left), int(bottom) - int(top)
    if not alarm:
        return Threat(False, box, None, None)
    escape, (forward, rightward, down) = UP, camera_to_body.tolist()
    if flow_x or flow_y:
        x, y = square_to_flow(flow_x, flow_y, (-down[0], -down[1]))
        escape = (
            x * forward[0] + y * forward[1],
            x * rightward[0] + y * rightward[1],
            x * down[0] + y * down[1],
        )
    return Threat(True, box, None, opinion.ttc_s, escape)
