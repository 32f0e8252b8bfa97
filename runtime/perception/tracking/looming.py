"""Judges the looms: a surface will hit when it grows on both sides of the point that keeps its bearing.

No one patch is proof. Those that agree on the focus and the time to contact vote, and the votes charge a
membrane, as in the LGMD. A roadside hedge grows on one side of the focus only, and the road unevenly.
"""

import math

import numpy as np

from ....kernels import records
from ....kernels.records import FOCUS_X, FOCUS_Y, HALF_SIDE, INVERSE_TTC, OFF_X
from ....kernels.simt import helper
from .danger import escape_from
from .table import NOMINAL_RADIUS_M
from .vectors import Record, dot, length, scaled, square_to, store, turned, unit, vector

MEMBRANE = np.dtype([("charge", "f8"), ("wall", "f8"), ("until_s", "f8")])

_LAG_S = 0.15
_CHARGE = 3.0  # votes, each weighed by how much sooner than `_SLOW_S` its surface will hit
_SLOW_S = 1.25
_WALL_VOTES, _WALL_RAD = 2.0, 0.7
_WALL_HORIZONS = 1.3  # braking takes longer than dodging
_HOLD_S = 0.3
_ASIDE = 2.0  # standard deviations of a patch's detail, within which its focus lies on the surface


@helper
def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)


@helper
def _votes(lens: Record, loom: np.ndarray) -> tuple:
    """For something that will hit soon, and for a wall, which is flat and so grows very evenly."""
    on_it = _ramp(abs(loom[OFF_X]), 1.5 * _ASIDE, _ASIDE) * _ramp(
        abs(loom[records.OFF_Y]), 1.5 * _ASIDE, 0.75 * _ASIDE
    )
    uneven, doubt, likeness = loom[records.ANISOTROPY], loom[records.GROWTH_SIGMA], loom[records.CORRELATION]
    sound = _ramp(uneven, 1.3, 0.4) * _ramp(doubt, 0.6, 0.18) * _ramp(likeness, 0.42, 0.62)
    weight = (
        min(max(loom[INVERSE_TTC] - 1 / _SLOW_S, 0.0), 5.0) * (loom[HALF_SIDE] / lens.focal_px / 0.15) ** 0.25
    )
    flat = _ramp(uneven, 0.35, 0.2) * _ramp(doubt, 0.25, 0.12) * _ramp(likeness, 0.8, 0.9)
    return on_it * sound * weight * _ramp(loom[records.GROWTH], 1.08, 1.25), flat


@helper
def _agree(a: np.ndarray, b: np.ndarray) -> bool:
    apart_px = max(abs(a[FOCUS_X] - b[FOCUS_X]), abs(a[FOCUS_Y] - b[FOCUS_Y]))
    return (
        apart_px < 0.7 * max(a[HALF_SIDE], b[HALF_SIDE])
        and 0.55 * b[INVERSE_TTC] < a[INVERSE_TTC] < 1.8 * b[INVERSE_TTC]
    )


@helper
def _poll(lens: Record, looms: np.ndarray, anchor: int, box: np.ndarray) -> tuple:
    """The two votes of the looms that agree with one, and their focus and rate. Writes their extent."""
    left = right = wall_left = wall_right = weight = x = y = rate = 0.0
    box[0] = box[1] = math.inf
    box[2] = box[3] = -math.inf
    for row in range(len(looms)):
        loom = looms[row]
        if _agree(loom, looms[anchor]):
            (vote, flat), on_left = _votes(lens, loom), _ramp(loom[OFF_X], -_ASIDE, _ASIDE)
            left, right = left + vote * on_left, right + vote * (1 - on_left)
            wall_left, wall_right = wall_left + flat * on_left, wall_right + flat * (1 - on_left)
            say = vote + flat + 1e-6
            weight, rate = weight + say, rate + say * loom[INVERSE_TTC]
            x, y = x + say * loom[FOCUS_X], y + say * loom[FOCUS_Y]
            if say > 0.2 or row == anchor:
                for axis in range(2):
                    box[axis] = min(box[axis], loom[records.X + axis] - loom[HALF_SIDE])
                    box[2 + axis] = max(box[2 + axis], loom[records.X + axis] + loom[HALF_SIDE])
    wall = 2 * min(wall_left, wall_right) if box[2] - box[0] > _WALL_RAD * lens.focal_px else 0.0
    return 2 * min(left, right), wall, x / weight, y / weight, rate / weight


@helper
def strongest_loom(lens: Record, looms: np.ndarray, box: np.ndarray) -> tuple:
    """As `_poll`, for the loom with the most support. Without any, the rate is zero."""
    best, most = -1, 0.0
    for anchor in range(len(looms)):
        if looms[anchor, INVERSE_TTC] > 0:
            vote, wall, _, _, _ = _poll(lens, looms, anchor, box)
            if vote / _CHARGE + wall / _WALL_VOTES > most:
                best, most = anchor, vote / _CHARGE + wall / _WALL_VOTES
    return _poll(lens, looms, best, box) if best >= 0 else (0.0, 0.0, 0.0, 0.0, 0.0)


@helper
def _ray(lens: Record, own: Record, x: float, y: float) -> tuple:
    return turned(own.to_steady, unit((x - lens.centre_x_px, y - lens.centre_y_px, lens.focal_px)))


@helper
def judge_looms(state: Record, lens: Record, poll: tuple, belief: float, danger: Record) -> None:
    """Fills in `danger` from `strongest_loom`. `belief` is as in `judge_by_size`."""
    limits, own, membrane, box = state.limits, state.own, state.membrane, state.box
    time_s, elapsed_s = state.time_s, state.elapsed_s
    (vote, wall, x, y, rate), share = poll, 1 - math.exp(-elapsed_s / _LAG_S)
    membrane.charge += share * (vote - membrane.charge)
    membrane.wall += share * (wall - membrane.wall)
    held = danger.alarm and time_s < membrane.until_s
    if rate == 0 or (held and vote + wall < 0.3):  # a surface that is very near is lost, and still comes
        danger.known, danger.alarm, danger.ttc_s = held, held, max(danger.ttc_s - elapsed_s, 0.01)
        return
    # The network is partly fooled by the same roadsides, so it must be very sure before much less will do.
    needed = _CHARGE * math.exp(-0.65 * max(belief - 1.2, 0.0) - 0.16 * min(belief, 0.0))
    hits = membrane.charge > needed and rate * limits.horizon_s > 1
    blocks = membrane.wall > _WALL_VOTES and rate * limits.horizon_s * _WALL_HORIZONS > 1
    if hits or blocks:
        membrane.until_s = time_s + _HOLD_S
    if not held:  # what began as a dodge must not turn into a brake as the object fills the view
        danger.fixed = membrane.wall > _WALL_VOTES or (wall > _WALL_VOTES and not hits)
    danger.alarm = held or hits or blocks
    danger.known, danger.ttc_s = danger.alarm or membrane.charge + membrane.wall > 0.5, 1 / rate
    heading, middle = (
        scaled(_ray(lens, own, x, y), -1.0),
        _ray(lens, own, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2),
    )
    half_rad = (box[2] - box[0] + box[3] - box[1]) / 4 / lens.focal_px
    side, up = square_to(heading, vector(own.down))
    miss = dot(middle, side) / half_rad, dot(middle, up) / half_rad
    store(danger.position_m, 0, scaled(middle, NOMINAL_RADIUS_M / half_rad / length(middle)))
    store(danger.velocity_mps, 0, heading)
    store(danger.escape, 0, heading if danger.fixed else escape_from(miss, (0.3, 0.5), side, up))
    danger.radius_m = NOMINAL_RADIUS_M
