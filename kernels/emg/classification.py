"""From each window's features to a gesture, and to whether it is certain enough to move a robot.

`score_windows` runs the classifier and pools its scores over time. `confirm_gestures` applies the thresholds.
"""

import math

import numpy as np
from numpy import float32

from ..compiler.intrinsics import count_to
from ..simt import helper, kernel
from .tangent import CHANNELS, OVERLAP, STEP, WINDOW

LAG, LAGS = 4, 3  # the three windows before this one that do not overlap
HISTORY = LAG * LAGS
MEASURES = 5
PLACEMENTS = 2 * CHANNELS  # of the bracelet: rotated by each number of electrodes, either way up
SIMILARITY_WIDTH = float32(2.5)  # in squared distance over the within-class variance
IMPOSTOR_EXPONENT, MAX_IMPOSTOR_DISTANCE = float32(0.3), float32(5)
NOISE_DISTANCE = float32(0.45)  # how much of a single window's distance pooling averages away
_EPSILON = float32(1e-6)  # rest's distance from itself


# Hysteresis: what a window must show for a command to begin, and the less that holds it.
ONSET_PROBABILITY, HOLD_PROBABILITY = float32(0.8), float32(0.5)
ONSET_EFFORT, HOLD_EFFORT = float32(0.55), float32(0.45)
MAX_NOVELTY = float32(2.4)
# An untrained gesture that is held would sooner or later have one lucky window, so a late onset is stricter.
PROMPT_STEPS, MAX_LATE_NOVELTY = 5, float32(1.3)
# A twitch stays in the window for four steps, but by the third it is gone from the window's end.
MIN_ACTIVE_STEPS, ONSET_POWER_RATIO = 3, float32(0.35)
NOVELTY_TIME_STEPS = float32(100)  # active ones: the time constant of the share of novel windows

LABEL, LABEL_STEPS, ACTIVE_STEPS, CONFIRMED, NOVEL_SHARE = range(5)  # the state


@helper
def _squared_distance(first: np.ndarray, second: np.ndarray) -> float32:
    squared = float32(0)
    for i in count_to(first.shape[0]):
        squared += (first[i] - second[i]) * (first[i] - second[i])
    return squared


@helper
def _dense(weights: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, floor: float32) -> None:
    """A fully connected layer, clipped below at `floor` (0 for a ReLU). A row ends with its bias."""
    width = weights.shape[1] - 1
    for row in count_to(weights.shape[0]):
        value = weights[row, width]
        for i in count_to(width):
            value += weights[row, i] * inputs[i]
        outputs[row] = max(value, floor)


@helper
def _power(signal: np.ndarray, start: int, length: int) -> float32:
    """The signal's mean square over `length` samples, summed over the channels."""
    energy = float32(1e-3)
    for channel in range(signal.shape[0]):
        for n in range(length):
            value = signal[channel, np.uintp(start + n)]
            energy += value * value
    return energy / float32(length)


@helper
def _novelty(
    rejection: np.ndarray, offset: np.ndarray, best: int, pooled: float32, projected: np.ndarray
) -> float32:
    """The open-set rejection score: how unlike the `best` gesture the pooled features are.

    It is their squared Mahalanobis distance from that gesture at any effort, over a power of their distance
    from the nearest impostor, which is another gesture under a rotated bracelet.
    `offset` is from rest, and the mean of `pooled` windows. Its length is a multiple of four.
    """
    width = offset.shape[0]
    for column in count_to(projected.shape[0]):
        projected[column] = 0
    for i in range(0, width, 4):  # four at a time saves most of the loads and stores
        a, b, c, d = offset[i], offset[i + 1], offset[i + 2], offset[i + 3]
        rows = rejection[i:]
        for k in count_to(projected.shape[0]):
            projected[k] += a * rows[0, k] + b * rows[1, k] + c * rows[2, k] + d * rows[3, k]
    from_rest, impostor = float32(0), float32(0)
    for i in count_to(width):
        from_rest += projected[i] * projected[i]
    for gesture in range((projected.shape[0] - width) // PLACEMENTS):
        nearest = float32(0)
        for placement in range(1, PLACEMENTS):
            nearest = max(nearest, projected[np.uintp(width + gesture * PLACEMENTS + placement)])
        if gesture != best:
            impostor = max(impostor, nearest)
    own = max(projected[width + best * PLACEMENTS], float32(0))
    impostor_distance = min(max(from_rest - impostor * impostor, float32(1e-3)), MAX_IMPOSTOR_DISTANCE)
    distance = from_rest - own * own + NOISE_DISTANCE * (float32(1) - float32(1) / pooled)
    return distance / impostor_distance**IMPOSTOR_EXPONENT


@helper
def _shift_rows(rows: np.ndarray, by: int) -> None:
    for row in range(HISTORY):
        older, newer = rows[row], rows[row + by]
        for i in range(rows.shape[1]):
            older[i] = newer[i]


@kernel
def score_windows(
    signal: np.ndarray,
    windows: int,
    hidden: np.ndarray,
    scoring: np.ndarray,
    rejection: np.ndarray,
    centres: np.ndarray,
    spread: float,
    features: np.ndarray,
    scores: np.ndarray,
    work: np.ndarray,
    projected: np.ndarray,
    measures: np.ndarray,
) -> None:
    """Classifies `windows` new windows, and writes a row of `measures` for each.

    `features` and `scores` start with `HISTORY` earlier rows. They and `signal` are shifted on afterwards. An
    earlier window is pooled only as far as it resembles this one, so smoothing adds no delay at a change. The
    last of the `centres` is rest's. The measures are:
      the best gesture, and its softmax probability;
      the effort, which is 0 at rest and 1 at that gesture's centre;
      the novelty, from `_novelty`;
      the power ratio, of the window's last step to the whole window.
    Rest needs neither of the last two, and gets zeros.
    """
    gestures, width = scores.shape[1], features.shape[1]
    offset = work[len(work) - width :]
    for w in count_to(windows):
        now = w + HISTORY
        _dense(hidden, features[now], work, float32(0))
        _dense(scoring, work if hidden.shape[0] else features[now], scores[now], float32(-np.inf))
        weights = float32(1)
        for g in count_to(gestures):
            work[g] = scores[now, g]
        for i in count_to(width):
            offset[i] = features[now, i]
        for back in range(LAG, HISTORY + 1, LAG):
            dissimilarity = _squared_distance(features[now], features[now - back]) / (
                SIMILARITY_WIDTH * float32(spread)
            )
            weight = float32(math.exp(-min(dissimilarity * dissimilarity, float32(50))))
            weights += weight
            for g in count_to(gestures):
                work[g] += weight * scores[now - back, g]
            for i in count_to(width):
                offset[i] += weight * features[now - back, i]
        for i in count_to(width):
            offset[i] = offset[i] / weights - centres[gestures, i]
        best = 0
        for g in count_to(gestures):
            if work[g] > work[best]:
                best = g
        partition = float32(0)
        for g in count_to(gestures):
            partition += float32(math.exp((work[g] - work[best]) / weights))
        length = _squared_distance(centres[best], centres[gestures]) + _EPSILON
        from_rest = _squared_distance(features[now], centres[gestures])
        effort = (from_rest + length - _squared_distance(features[now], centres[best])) / (
            float32(2) * length
        )
        measures[w, 0], measures[w, 1], measures[w, 2] = best, float32(1) / partition, effort
        measures[w, 3] = measures[w, 4] = 0
        if length > _EPSILON:
            measures[w, 3] = _novelty(rejection, offset, best, weights, projected)
            measures[w, 4] = _power(signal, w * STEP + OVERLAP, STEP) / _power(signal, w * STEP, WINDOW)
    _shift_rows(features, windows)
    _shift_rows(scores, windows)
    for channel in range(signal.shape[0]):
        for n in range(WINDOW):  # the overlap, and any samples that are waiting for a whole step
            signal[channel, n] = signal[channel, np.uintp(windows * STEP + n)]


@kernel
def confirm_gestures(
    measures: np.ndarray, first: int, end: int, rest: int, state: np.ndarray, decisions: np.ndarray
) -> None:
    """Applies the thresholds. A row of `decisions` gets the best gesture, and 1 if it is confident."""
    for w in range(first, end):
        best, probability, effort = measures[w, 0], measures[w, 1], measures[w, 2]
        novelty, power_ratio = measures[w, 3], measures[w, 4]
        if best != state[LABEL]:
            state[LABEL], state[LABEL_STEPS], state[CONFIRMED] = best, 0, 0
        state[LABEL_STEPS] += 1
        active = best != rest and effort >= HOLD_EFFORT
        state[ACTIVE_STEPS] = state[ACTIVE_STEPS] + 1 if active else 0
        if active:
            state[NOVEL_SHARE] += (float32(novelty > MAX_NOVELTY) - state[NOVEL_SHARE]) / NOVELTY_TIME_STEPS
        if not (active and probability >= HOLD_PROBABILITY and novelty <= MAX_NOVELTY):
            state[CONFIRMED] = 0
        elif (
            state[ACTIVE_STEPS] >= MIN_ACTIVE_STEPS
            and probability >= ONSET_PROBABILITY
            and effort >= ONSET_EFFORT
            and power_ratio >= ONSET_POWER_RATIO
            and (state[LABEL_STEPS] <= PROMPT_STEPS or novelty <= MAX_LATE_NOVELTY)
        ):
            state[CONFIRMED] = 1
        decisions[w, 0] = best
        decisions[w, 1] = probability >= HOLD_PROBABILITY if best == rest else state[CONFIRMED] > 0
