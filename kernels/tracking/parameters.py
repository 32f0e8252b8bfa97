"""Every tuned number of the estimator, for tracks with a depth and for those with only a size.

With one camera an object is placed as if its radius were `NOMINAL_RADIUS_M`. A larger one then seems nearer
and slower than it is, and to fall more gently, but it passes as many radii away and at the same time.
"""

import numpy as np

GRAVITY_MPS2 = 9.81
NOMINAL_RADIUS_M = 0.06

# The motion models. Drag is a deceleration of `drag_per_m` times the speed squared.
AT_REST, ERRATIC, POWERED, DENSE, SPINNING, LIGHT = range(6)
MODES = 6
_MODE_TABLE = {
    # At rest; in a hand or adrift; a bird or a drone; a thrown ball; a fast one; foam or a beach ball.
    "share": ((0.3, 0.15, 0.1, 0.3, 0.05, 0.1),) * 2,  # of new tracks, and of changes of mode
    "changes_per_s": ((0.5, 3, 0, 0, 0, 0),) * 2,
    "speed_sigma_mps": ((0.3, 2, 6, 7, 16, 6), (0.3, 2, 2.5, 6, 16, 3)),
    "climb_sigma_mps": ((0.3, 2, 0.6, 4, 4, 4), (0.3, 2, 0.3, 3.5, 8, 2)),
    "fall_mps2": ((0, 0, 0, GRAVITY_MPS2, 8.5, 8), (0, 0, 0, 7.5, 15, 2.5)),
    "fall_sigma_mps2": ((0, 0, 0.4, 0.3, 2.5, 2.5), (0, 0, 0.2, 2, 6, 1.2)),
    "lift_sigma_mps2": ((0, 0, 0.4, 0.35, 1.5, 2), (0, 0, 0.2, 0.3, 1.5, 0.8)),
    "drag_per_m": ((0, 0, 0, 0.004, 0.012, 0.17), (0, 0, 0, 0.004, 0.012, 0.4)),
    "drag_sigma_per_m": ((0, 0, 0, 0.008, 0.008, 0.08), (0, 0, 0, 0.008, 0.008, 0.25)),
    "damping_per_s": ((4, 1.5, 0, 0, 0, 0),) * 2,  # of the speed over the ground
    "velocity_noise_m2ps3": ((0.7, 12, 0.05, 0.02, 0.05, 0.2), (0.7, 12, 0.02, 0.02, 0.05, 0.05)),
    "acceleration_noise_m2ps5": ((0, 0, 1, 0.2, 2, 6), (0, 0, 0.2, 0.2, 2, 1)),
    "assumed_radius_m": ((0,) * 6, (0.12, 0.12, 0.18, 0, 0, 0.16)),  # where zero, the fall gives it
}
_SENSOR_TABLE = {
    "by_size": (0, 1),
    # Measurement noise. A poor match errs by more than it claims, and the same way for several frames.
    "position_gain": (1.0, 1.0),
    "disparity_gain": (1.4, 1.0),
    "disparity_square_gain_per_px": (7, 0),
    "disparity_floor_px": (0.03, 0),
    "disparity_floor_share": (0.003, 0),
    "off_centre": (0.4, 0.7),  # of the amount by which a blob is too large or too small
    "first_fix_gain": (1.0, 2.0),
    "turn_noise_rad2ps": (2e-6, 2e-6),  # of the camera's own turning
    "turn_bias_rps": (0.01, 0.0),
    "tails": (5, 5),  # the degrees of freedom of the innovations' Student distribution
    "restart_odds": (2, 2),  # by which a change of mode must beat a mode's own history
    # Association.
    "gate": (20, 16),  # chi-square
    "gate_gain": (1.5, 1.5),
    "clutter_density": (2.0, 1.0),  # in a square radian and a unit of log range
    "colour_sigma": (35, 60),
    "size_sigma": (0.3, 1),  # of its logarithm
    # The track's score, a log likelihood ratio. It ends below zero.
    "birth_score": (3, 3),
    "max_score": (9, 9),
    "miss_cost_per_s": (45, 45),
    "max_miss_cost": (2.5, 2.5),
    "alarm_score": (4.5, 4.5),  # lent to a track that alarms
    # Which tracks the detector is asked to look for.
    "watched_fixes": (8, np.inf),
    "nearing_urgency": (1.0, 0.2),
    # The rule.
    "max_ttc_error": (0.3, 0.6),  # a share of it, beyond which it is not reported
    "clear_miss_m": (0.75, 0.75),  # beyond a hit
    "margin_m": (0.05, 0.1),  # for a blob that is smaller than its object
    "least_chance": (0.15, 0.1),  # of a harmful hit, by the filter; below this it is a near miss at worst
    "release_m": (0.35, 0.6),  # beyond a hit, where an alarm ends
}
FEATURES = (
    *("hit", "clear_miss", "margin", "sigma", "ttc", "ttc_error", "fixed"),
    *("at_rest", "erratic", "powered", "spinning", "light"),
    *("span", "fixes", "seen_share", "unseen", "unbroken", "across_scatter", "along_scatter"),
    *("radius", "swelling", "size_scatter", "roughness", "speed", "sink", "fall", "nearing", "swept"),
    *("contrast", "sliding", "belief", "wall"),
)
HIDDEN = 32

MODE = np.dtype([(name, "f8") for name in _MODE_TABLE])
PARAMETERS = np.dtype(
    [
        *((name, "f8") for name in _SENSOR_TABLE),
        ("modes", MODE, MODES),
        # The classifier, from `models.tracks`. The last row or element of each is its bias.
        ("hidden", "f8", (len(FEATURES) + 1, HIDDEN)),
        ("output", "f8", HIDDEN + 1),
    ]
)


def parameters_for(by_size: bool, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """One record, in an array as kernels take it."""
    parameters = np.zeros(1, PARAMETERS)
    for fields, table in ((parameters, _SENSOR_TABLE), (parameters["modes"], _MODE_TABLE)):
        for name, values in table.items():
            fields[name] = values[by_size]
    parameters["hidden"], parameters["output"] = hidden, output
    return parameters
