"""The observer's four levels in plain, vectorised NumPy: the kernels' reference in tests, and their peer."""

import math
from typing import Tuple

import numpy as np

from ..kernels.biomotion import hmm, motion, neurons
from ..models.biomotion.experiment import (
    ADAPTATION_S,
    MIN_ACTIVITY,
    REPEATS,
    STIMULUS_ANGLES_DEG,
    TRIALS,
    ExperimentResult,
    fit_curve,
)
from ..models.biomotion.observer import (
    DETECTORS,
    FITTED,
    HEIGHT_FRAMES,
    LIKELIHOOD_POWER,
    MIN_LOG_LIKELIHOOD,
    ActionClassifier,
    Constants,
    Observer,
    Posterior,
    mirror_order,
    pattern_inputs,
)
from ..models.biomotion.takes import FRAME_S, FRAMES, LAG, Action


def local_motion(lights: np.ndarray) -> np.ndarray:
    """Level 1, as [clip, frame, direction, row, column], for lights that are never hidden."""
    lights = lights.astype(np.float32)
    centred, sums = (
        lights - lights.mean(axis=2, keepdims=True),
        np.ptp(lights[:, LAG:, :, 1], axis=2).cumsum(1),
    )
    sums[:, HEIGHT_FRAMES:] = sums[:, HEIGHT_FRAMES:] - sums[:, :-HEIGHT_FRAMES]
    counts = np.minimum(np.arange(1, sums.shape[1] + 1, dtype=np.float32), HEIGHT_FRAMES)
    sizes = (sums / counts)[..., None, None]
    speeds = (centred[:, LAG:] - centred[:, :-LAG]) / (sizes * LAG * FRAME_S)
    speeds = np.maximum(np.repeat(speeds, 2, axis=3) * np.array((1, -1, 1, -1), np.float32), 0)
    gaussians = []
    for axis, count in enumerate((motion.COLUMNS, motion.ROWS)):
        cells = centred[:, LAG:, :, axis, None] / (sizes * motion.CELL) + (count - 1) / 2
        offsets = np.arange(count, dtype=np.float32) - cells
        gaussians.append(np.exp(-0.5 * np.minimum(offsets**2, 25)) * (np.abs(offsets) < motion.RADIUS + 0.5))
    rows = (speeds / (speeds + motion.HALF_SPEED))[..., None] * gaussians[1][:, :, :, None]
    grid = np.zeros((*sums.shape, 4, motion.ROWS, motion.COLUMNS), np.float32)
    for light in range(lights.shape[2]):
        np.maximum(grid, rows[:, :, light, :, :, None] * gaussians[0][:, :, light, None, None], out=grid)
    return grid


def opponent_motion(grid: np.ndarray, rotation: bool) -> np.ndarray:
    """Level 2: expansion, contraction and rotation in each receptive field."""
    half = motion.SUBFIELD

    def pooled(cells: np.ndarray, starts: Tuple[int, ...]) -> np.ndarray:
        """The first axis becomes two: which half of a field, and which field."""
        return np.array([[cells[at + i : at + i + half].max(axis=0) for at in starts] for i in (0, half)])

    bands = pooled(np.ascontiguousarray(np.moveaxis(grid, 3, 0)), motion.FIELD_BOTTOMS)
    quadrants = pooled(np.ascontiguousarray(np.moveaxis(bands, 5, 0)), motion.FIELD_LEFTS)
    quadrants = quadrants.transpose(2, 0, 6, 4, 5, 3, 1)  # upper, right, direction, clip, frame, row, column
    (bottom, top), (left, right) = quadrants.max(axis=1), quadrants.max(axis=0)
    east, west, up, down = motion.RIGHT, motion.LEFT, motion.UP, motion.DOWN
    products = [
        *(left[west] * right[east], left[east] * right[west], top[up] * bottom[down], top[down] * bottom[up]),
        np.maximum(top[east] * bottom[west], left[up] * right[down]),
        np.maximum(top[west] * bottom[east], left[down] * right[up]),
    ]
    return np.sqrt(np.stack(products, axis=2)).reshape(*grid.shape[:2], -1)[..., : DETECTORS[rotation]]


def infer(classifier: ActionClassifier, responses: np.ndarray) -> Posterior:
    """The forward algorithm of the action's hidden Markov model."""
    both = np.stack([responses, responses[..., mirror_order(responses.shape[2])]], axis=2)
    flat, shape = both.reshape(-1, both.shape[3]), (*both.shape[:3], FRAMES)
    scores = (flat @ classifier.state_weights + classifier.state_biases).reshape(shape)
    likelihoods = np.exp(
        np.maximum(LIKELIHOOD_POWER * (scores - scores.max(axis=(2, 3), keepdims=True)), MIN_LOG_LIKELIHOOD)
    )
    added = (flat @ classifier.angle_weights + classifier.angle_biases).reshape(shape) * np.array([[1], [-1]])
    stays, steps, skips = (share * np.eye(FRAMES, k=count) for count, share in enumerate(hmm.TRANSITIONS))
    carries = classifier.carries
    onward, carried = stays + steps + skips, stays + carries * (steps + carries * skips)
    states, idle = np.arange(FRAMES), np.full((len(responses), 1, 1), 0.5)
    probability = np.broadcast_to((states < hmm.INITIAL_STATES) / (4 * hmm.INITIAL_STATES), added[:, 0].shape)
    angle, entries = (
        0 * probability,
        (states < hmm.ENTRY_STATES) * hmm.START_PROBABILITY / (2 * hmm.ENTRY_STATES),
    )
    result = Posterior(np.empty(shape, np.float32), np.empty(shape, np.float32), classifier.errors_deg)
    for frame in range(shape[1]):
        moved = probability @ onward
        prior, ended = (
            moved + idle * entries + hmm.TINY,
            (probability - moved).sum(axis=(1, 2), keepdims=True),
        )
        passed = prior + probability @ (skips * carries - stays)
        angle = (passed * added[:, frame] + (probability * angle) @ carried) / prior
        idle = (idle * (1 - hmm.START_PROBABILITY) + ended + hmm.ABORT_PROBABILITY) * hmm.IDLE_LIKELIHOOD
        probability = prior * likelihoods[:, frame]
        total = idle + probability.sum(axis=(1, 2), keepdims=True)
        probability, idle = probability / total, idle / total
        result.probabilities[:, frame], result.angles_deg[:, frame] = probability, angle
    return result


def pattern_activity(drive: np.ndarray, constants: Constants) -> np.ndarray:
    """Level 3: the motion pattern neurons, by Euler steps."""
    phases = neurons.PHASES
    lateral = constants.excitation * np.eye(phases, k=1) - constants.inhibition * np.tri(phases, k=-1)
    rate = 1 - math.exp(-FRAME_S / (neurons.PATTERN_STEPS * neurons.PATTERN_TAU_S))
    now, activity = np.zeros_like(drive[:, 0], float), np.empty_like(drive)
    for frame in range(drive.shape[1]):
        for _ in range(neurons.PATTERN_STEPS):
            now += rate * (drive[:, frame] + (now > constants.step) @ lateral - now)
        activity[:, frame] = now
    return activity * constants.gain


def decide(inputs: np.ndarray, observer: Observer) -> np.ndarray:
    """Level 4: the two competing decision neurons, by Runge-Kutta steps as long as the kernel's."""
    k, now, activity = observer.k, np.zeros_like(inputs[0]), np.empty_like(inputs)

    def competing(state: np.ndarray, drive: np.ndarray) -> np.ndarray:
        square = np.maximum(drive - k * state[::-1], 0) ** 2
        return neurons.MAX_RATE * square / (neurons.HALF_INPUT**2 + square) - state

    def adapting(state: np.ndarray, _: np.ndarray) -> np.ndarray:
        return -k * state

    for frame, drive in enumerate(inputs):
        before_s = min(max(observer.onset_s - frame * FRAME_S, 0), FRAME_S)
        for slope, span_s, stiffness in (
            (competing, before_s, 1 + neurons.MAX_SLOPE * k),
            (adapting, FRAME_S - before_s, k),
        ):
            steps = math.ceil(span_s / observer.tau_s * stiffness / neurons.MAX_STEP_TAUS)
            for _ in range(steps):
                h = span_s / observer.tau_s / steps
                a = slope(now, drive)
                b = slope(now + h / 2 * a, drive)
                c = slope(now + h / 2 * b, drive)
                now = now + h / 6 * (a + 2 * (b + c) + slope(now + h * c, drive)) + neurons.MIN_RATE
        activity[frame] = now
    return activity


def answer(
    patterns: np.ndarray, normals: np.ndarray, observer: Observer, constants: Constants
) -> Tuple[np.ndarray, np.ndarray]:
    """Each trial's answer and reaction time. `normals` is [frame, side, phase, trial], and is used up."""
    frames = np.arange(len(normals))
    normals *= constants.gain * observer.noise * math.sqrt(FRAME_S)
    noisy = normals.reshape(*normals.shape[:3], len(patterns), -1)
    noisy += np.moveaxis(patterns[:, np.minimum(frames, FRAMES - 1)], 0, -1)[..., None]
    activity = decide(normals.max(axis=2), observer)
    peaks = activity.max(axis=0)
    said_right = peaks[1] > peaks[0]
    near = np.where(said_right, activity[:, 1], activity[:, 0]) >= constants.plateau * peaks.max(axis=0)
    times_s = (frames + 1) @ near / near.sum(axis=0) * FRAME_S
    return said_right, np.where(peaks.max(axis=0) > MIN_ACTIVITY, times_s, observer.onset_s)


def run_trials(
    action: Action, classifier: ActionClassifier, observer: Observer, seed: int
) -> ExperimentResult:
    """One session. Like jink, it passes each of the eight stimuli through the first three levels once."""
    responses = opponent_motion(local_motion(action.clip(STIMULUS_ANGLES_DEG)), classifier.rotation)
    patterns = pattern_activity(pattern_inputs(infer(classifier, responses), FITTED), FITTED)
    shape = math.ceil((observer.onset_s + ADAPTATION_S) / FRAME_S), 2, neurons.PHASES, TRIALS
    normals = np.random.Generator(np.random.SFC64(seed)).standard_normal(shape, np.float32)
    said_right, times_s = answer(patterns, normals, observer, FITTED)
    right = (
        (said_right == np.repeat(STIMULUS_ANGLES_DEG > 0, REPEATS)).reshape(2, -1, REPEATS).sum(axis=(0, 2))
    )
    return ExperimentResult(
        *fit_curve(right, 2 * REPEATS), float(times_s.mean()), right / (2 * REPEATS), TRIALS
    )
