"""A set of tracks, and the room that following them takes."""

import numpy as np

from ...camera.frame import Rig
from ..detectors.stereo import search_scale
from .danger import DANGER
from .path_fit import FIX, GRAVITY_MPS2, MAX_FIXES, PATH
from .tracks import LENS, MAX_TRACKS, TRACK

MAX_DETECTIONS = 64  # in one frame, from any detector
# With one camera every object is placed as if it had this radius. A larger one then seems nearer and slower
# than it is, and to fall more gently, but it passes as many radii away and at the same time.
NOMINAL_RADIUS_M = 0.06
_SMALLEST_RADIUS_M = 0.022

TABLE = np.dtype(
    [
        ("lens", LENS),
        ("tracks", TRACK, MAX_TRACKS),
        ("rings", FIX, (MAX_TRACKS, MAX_FIXES)),
        ("paths", PATH, MAX_TRACKS),
        ("dangers", DANGER, MAX_TRACKS),
        ("surface", DANGER),  # the wall or the large thing in the way
        # Scratch:
        ("guesses", PATH, 2),
        ("fixes", FIX, MAX_DETECTIONS),
        ("costs", "f8", (MAX_DETECTIONS, MAX_TRACKS + 1)),
        ("pull", "f8", 7),
    ],
    align=True,
)


class Table:
    """`by_size` takes an object's distance from its radius in pixels, in place of a disparity."""

    def __init__(self, rig: Rig, by_size: bool) -> None:
        baseline_m, fall_mps2 = rig.baseline_m, GRAVITY_MPS2 + 1.0
        if by_size:
            baseline_m, fall_mps2 = NOMINAL_RADIUS_M, GRAVITY_MPS2 * NOMINAL_RADIUS_M / _SMALLEST_RADIUS_M
        self.whole = np.zeros(1, TABLE)  # kernels take a record as an array of one
        self.whole["lens"] = (*rig[:5], baseline_m, search_scale(rig), fall_mps2, by_size)
        self.tracks, self.dangers = self.whole["tracks"][0], self.whole["dangers"][0]

    def clear(self) -> None:
        for part in ("tracks", "dangers", "surface"):
            self.whole[part] = 0
