"""Scores each window's features, and weighs the scores with those of the moments before."""

import math

import numpy as np
from numpy import float32

from ..compiler.counting import count_to
from ..simt import helper, kernel
from .tangent import CHANNELS, OVERLAP, STEP, WINDOW

LAG, LAGS = 4, 3  # the three windows before this one that do not overlap
HISTORY = LAG * LAGS
MEASURES = 5
PLACEMENTS = 2 * CHANNELS  # of the band: turned by each number of pods, either way up
ALIKE = float32(2.5)  # windows are alike within this many spreads, in squared distance
RIVAL_POWER, FARTHEST_RIVAL = float32(0.3), float32(5)  # a rival with a greater misfit excuses no more
CHANCE_MISFIT = float32(0.45)  # how much of a lone window's misfit pooling averages away
_NO_WAY = float32(1e-6)  # rest's distance from itself


@helper
def _distance(first: np.ndarray, second: np.ndarray) -> float32:
    squared = float32(0)
    for i in count_to(first.shape[0]):
        squared += (first[i] - second[i]) * (first[i] - second[i])
    return squared


@helper
def _layer(weights: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, least: float32) -> None:
    """Each row of weights ends with its bias."""
    width = weights.shape[1] - 1
    for row in count_to(weights.shape[0]):
        value = weights[row, width]
        for i in count_to(width):
            value += weights[row, i] * inputs[i]
        outputs[row] = max(value, least)


@helper
def _power(signal: np.ndarray, start: int, length: int) -> float32:
    energy = float32(1e-3)
    for channel in range(signal.shape[0]):
        for n in range(length):
            value = signal[channel, np.uintp(start + n)]
            energy += value * value
    return energy / float32(length)


@helper
def _strangeness(
    likeness: np.ndarray, offset: np.ndarray, best: int, pooled: float32, seen: np.ndarray
) -> float32:
    """`offset` is from rest, and the mean of `pooled` windows. Its length is a multiple of four."""
    width = offset.shape[0]
    for column in count_to(seen.shape[0]):
        seen[column] = 0
    for i in range(0, width, 4):  # four at a time saves most of the loads and stores
        a, b, c, d = offset[i], offset[i + 1], offset[i + 2], offset[i + 3]
        rows = likeness[i:]
        for k in count_to(seen.shape[0]):
            seen[k] += a * rows[0, k] + b * rows[1, k] + c * rows[2, k] + d * rows[3, k]
    from_rest, rival = float32(0), float32(0)
    for i in count_to(width):
        from_rest += seen[i] * seen[i]
    for gesture in range((seen.shape[0] - width) // PLACEMENTS):
        nearest = float32(0)
        for placement in range(1, PLACEMENTS):
            nearest = max(nearest, seen[np.uintp(width + gesture * PLACEMENTS + placement)])
        if gesture != best:
            rival = max(rival, nearest)
    own = max(seen[width + best * PLACEMENTS], float32(0))
    rivals_misfit = min(max(from_rest - rival * rival, float32(1e-3)), FARTHEST_RIVAL)
    misfit = from_rest - own * own + CHANCE_MISFIT * (float32(1) - float32(1) / pooled)
    return misfit / rivals_misfit**RIVAL_POWER


@helper
def _slide(rows: np.ndarray, by: int) -> None:
    for row in range(HISTORY):
        older, newer = rows[row], rows[row + by]
        for i in range(rows.shape[1]):
            older[i] = newer[i]


@kernel
def weigh_evidence(
    signal: np.ndarray,
    windows: int,
    hidden: np.ndarray,
    scoring: np.ndarray,
    likeness: np.ndarray,
    centres: np.ndarray,
    spread: float,
    features: np.ndarray,
    scores: np.ndarray,
    work: np.ndarray,
    seen: np.ndarray,
    measures: np.ndarray,
) -> None:
    """`features` and `scores` start with `HISTORY` earlier rows. They and `signal` are slid on afterwards.

    An earlier window counts only as far as it looks like this one, so steadiness costs no delay at a change.
    The last of the `centres` is rest's. A window's measures are:
      the best gesture, and its chance;
      effort, which is 0 at rest and 1 at that gesture's centre;
      strangeness, that gesture's misfit over a power of the least that another has under a turned band,
        where a misfit is the pooled features' squared distance from the gesture at any effort, by `likeness`;
      vigour, the power of the window's last step over the whole window's.
    Rest needs neither of the last two, and gets zeros.
    """
    gestures, width = scores.shape[1], features.shape[1]
    offset = work[len(work) - width :]
    for w in count_to(windows):
        now = w + HISTORY
        _layer(hidden, features[now], work, float32(0))
        _layer(scoring, work if hidden.shape[0] else features[now], scores[now], float32(-np.inf))
        weights = float32(1)
        for g in count_to(gestures):
            work[g] = scores[now, g]
        for i in count_to(width):
            offset[i] = features[now, i]
        for back in range(LAG, HISTORY + 1, LAG):
            unlike = _distance(features[now], features[now - back]) / (ALIKE * float32(spread))
            weight = float32(math.exp(-min(unlike * unlike, float32(50))))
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
        odds = float32(0)
        for g in count_to(gestures):
            odds += float32(math.exp((work[g] - work[best]) / weights))
        length = _distance(centres[best], centres[gestures]) + _NO_WAY
        from_rest = _distance(features[now], centres[gestures])
        effort = (from_rest + length - _distance(features[now], centres[best])) / (float32(2) * length)
        measures[w, 0], measures[w, 1], measures[w, 2] = best, float32(1) / odds, effort
        measures[w, 3] = measures[w, 4] = 0
        if length > _NO_WAY:
            measures[w, 3] = _strangeness(likeness, offset, best, weights, seen)
            measures[w, 4] = _power(signal, w * STEP + OVERLAP, STEP) / _power(signal, w * STEP, WINDOW)
    _slide(features, windows)
    _slide(scores, windows)
    for channel in range(signal.shape[0]):
        for n in range(WINDOW):  # the overlap, and any samples that are waiting for a whole step
            signal[channel, n] = signal[channel, np.uintp(windows * STEP + n)]


# What a window must show for a command to begin, and to go on.
CHANCE_TO_BEGIN, CHANCE_TO_GO_ON = float32(0.8), float32(0.5)
EFFORT_TO_BEGIN, EFFORT_TO_GO_ON = float32(0.55), float32(0.45)
STRANGEST = float32(2.4)
# A strange gesture that is held would sooner or later have one lucky window, so later ones must show more.
PROMPT_STEPS, STRANGEST_TO_BEGIN_LATE = 5, float32(1.3)
# A twitch stays in the window for four steps, but by the third it is gone from the window's end.
BUSY_STEPS, VIGOUR_TO_BEGIN = 3, float32(0.35)
MEMORY_STEPS = float32(100)  # of effort, over which the share of strange windows is taken

LABEL, WINS, BUSY, BEGUN, STRANGE_SHARE = range(5)  # the state


@kernel
def decide(
    measures: np.ndarray, first: int, end: int, rest: int, state: np.ndarray, decisions: np.ndarray
) -> None:
    """Each row of `decisions` gets the best gesture, and 1 if it is confident."""
    for w in range(first, end):
        best, chance, effort = measures[w, 0], measures[w, 1], measures[w, 2]
        strangeness, vigour = measures[w, 3], measures[w, 4]
        if best != state[LABEL]:
            state[LABEL], state[WINS], state[BEGUN] = best, 0, 0
        state[WINS] += 1
        busy = best != rest and effort >= EFFORT_TO_GO_ON
        state[BUSY] = state[BUSY] + 1 if busy else 0
        if busy:
            state[STRANGE_SHARE] += (float32(strangeness > STRANGEST) - state[STRANGE_SHARE]) / MEMORY_STEPS
        if not (busy and chance >= CHANCE_TO_GO_ON and strangeness <= STRANGEST):
            state[BEGUN] = 0
        elif (
            state[BUSY] >= BUSY_STEPS
            and chance >= CHANCE_TO_BEGIN
            and effort >= EFFORT_TO_BEGIN
            and vigour >= VIGOUR_TO_BEGIN
            and (state[WINS] <= PROMPT_STEPS or strangeness <= STRANGEST_TO_BEGIN_LATE)
        ):
            state[BEGUN] = 1
        decisions[w, 0] = best
        decisions[w, 1] = chance >= CHANCE_TO_GO_ON if best == rest else state[BEGUN] > 0
