"""What the tracker keeps besides its tracks, as one record that every pass is given."""

import numpy as np
from numba import from_dtype, types

from .danger import LIMITS
from .looming import MEMBRANE
from .mounting import MOUNTING
from .obstacles import BINS, MAX_SWEEPS, SWEEP
from .own_motion import OWN_MOTION
from .report import REPORT_FIELDS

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
