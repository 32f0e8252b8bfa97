"""The tracker's memory, as records: one `STATE`, and a `TABLE` of tracks for each kind of detection."""

import numpy as np
from numba import from_dtype, types

from .approach import APPROACH
from .danger import DANGER, LIMITS
from .kalman import ESTIMATE, FIX, STATES
from .looming import MEMBRANE
from .mounting import MOUNTING
from .obstacles import BINS, MAX_SWEEPS, SWEEP
from .own_motion import OWN_MOTION
from .parameters import FEATURES, HIDDEN, MODES
from .report import REPORT_FIELDS
from .tracks import LENS, MAX_TRACKS, TRACK

MAX_DETECTIONS = 64  # in one frame, from any detector

# Numba 0.56 lacks only this to type an array of records inside a record, as here and in a table.
if not hasattr(from_dtype(MEMBRANE), "bitwidth"):
    types.Record.bitwidth = property(lambda record: 8 * record.size)  # type: ignore

STATE = np.dtype(
    [
        ("time_s", "f8"),
        ("elapsed_s", "f8"),  # since the last frame, and zero if the two cannot be compared
        ("limits", LIMITS),
        ("own", OWN_MOTION),
        ("mounting", MOUNTING),
        ("membrane", MEMBRANE),
        ("sweeps", SWEEP, MAX_SWEEPS),
        ("report", "f8", REPORT_FIELDS),
        # Scratch:
        ("bins", "f8", (3, BINS)),
        ("box", "f8", 4),
    ],
    align=True,
)
TABLE = np.dtype(
    [
        ("lens", LENS),
        ("tracks", TRACK, MAX_TRACKS),
        ("estimates", ESTIMATE, (MAX_TRACKS, MODES)),
        ("dangers", DANGER, MAX_TRACKS),
        ("surface", DANGER),  # the wall or the large thing in the way
        # Scratch:
        ("fixes", FIX, MAX_DETECTIONS),
        ("open", "i8", MAX_DETECTIONS),  # which detections still need a track
        ("odds", "f8", (MAX_DETECTIONS, MAX_TRACKS)),
        ("approach", APPROACH),
        ("features", "f8", (MAX_TRACKS, len(FEATURES))),
        ("hidden", "f8", HIDDEN),
        ("scratch", "f8", (2, STATES)),
    ],
    align=True,
)
