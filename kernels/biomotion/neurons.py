"""Levels 3 and 4: the motion-pattern neurons, and the two decision neurons in many trials at once."""

import math

import numpy as np
from numpy import float32 as f32

from ..compiler.intrinsics import count_to
from ..simt import helper, kernel

PHASES = 9
PATTERN_TAU_S = 0.15
PATTERN_STEPS = 12  # in a frame
MAX_RATE, HALF_INPUT = 100.0, 120.0  # of the Michaelis-Menten function
MAX_SLOPE = 0.54  # its greatest slope
MAX_STEP_TAUS = 1.0  # time constants of the fastest mode in a Runge-Kutta step; it is stable up to 2.78
MIN_RATE = 1e-12  # an activity never decays into denormal numbers, which are slow


@kernel
def run_patterns(
    pattern_inputs: np.ndarray,
    frame_s: float,
    step: float,
    excitation: float,
    inhibition: float,
    out: np.ndarray,
) -> None:
    """Integrates the pattern neurons. The inputs and `out` are [clip, frame, side, phase].

    A neuron above `step` excites the next phase's and inhibits the earlier ones.
    """
    rate = f32(1 - math.exp(-frame_s / (PATTERN_STEPS * PATTERN_TAU_S)))
    for clip in count_to(len(pattern_inputs)):
        for frame in count_to(pattern_inputs.shape[1]):
            for side in count_to(2):
                drive, now = pattern_inputs[clip, frame, side], out[clip, frame, side]
                for i in count_to(PHASES):
                    now[i] = out[clip, frame - 1, side, i] if frame else f32(0)
                for _ in count_to(PATTERN_STEPS):
                    later = f32(0)
                    for i in range(PHASES - 1, -1, -1):
                        lateral = f32(excitation) * f32(i > 0 and now[i - 1] > step) - f32(inhibition) * later
                        later += f32(now[i] > step)
                        now[i] += rate * (drive[i] + lateral - now[i])


@kernel
def add_noise(
    patterns: np.ndarray, normals: np.ndarray, starts: np.ndarray, sigma: f32, inputs: np.ndarray
) -> None:
    """Adds noise to the pattern neurons, and writes each side's largest to `inputs` [frame, side, trial].

    A clip's trials are adjacent. `starts` is [frame, side, phase, clip]: where in `normals` the noise of
    those trials begins.
    """
    repeats = inputs.shape[2] // len(patterns)
    for frame in count_to(len(inputs)):
        for side in count_to(2):
            for clip in count_to(len(patterns)):
                levels, largest = patterns[clip, frame, side], inputs[frame, side, clip * repeats :]
                for trial in count_to(repeats):
                    largest[trial] = -np.inf
                for phase in count_to(PHASES):
                    level, drawn = levels[phase], normals[starts[frame, side, phase, clip] :]
                    for trial in count_to(repeats):
                        noisy = level + sigma * drawn[trial]
                        largest[trial] = noisy if noisy > largest[trial] else largest[trial]


@helper
def _rectified_square(power: f32) -> f32:
    return power * power if power > f32(0) else f32(0)


@helper
def _derivatives(left: f32, right: f32, to_left: f32, to_right: f32, k: f32) -> tuple:
    """The mutually inhibiting pair's derivatives. One division, most of a step's time, serves both rates."""
    a, b = _rectified_square(to_left - k * right), _rectified_square(to_right - k * left)
    denominator_a, denominator_b = f32(HALF_INPUT**2) + a, f32(HALF_INPUT**2) + b
    scale = f32(MAX_RATE) / (denominator_a * denominator_b)
    return a * denominator_b * scale + f32(MIN_RATE) - left, b * denominator_a * scale + f32(MIN_RATE) - right


@helper
def _rk4_step(left: np.ndarray, right: np.ndarray, inputs: np.ndarray, k: f32, h: f32) -> None:
    """One step of Runge-Kutta 4, `h` time constants long."""
    half, sixth, two = h * f32(0.5), h * f32(1 / 6), f32(2)
    to_left, to_right = inputs[0], inputs[1]
    for i in count_to(len(left)):
        x, y, e, f = left[i], right[i], to_left[i], to_right[i]
        a = _derivatives(x, y, e, f, k)
        b = _derivatives(x + half * a[0], y + half * a[1], e, f, k)
        c = _derivatives(x + half * b[0], y + half * b[1], e, f, k)
        d = _derivatives(x + h * c[0], y + h * c[1], e, f, k)
        left[i] = x + sixth * (a[0] + two * (b[0] + c[0]) + d[0])
        right[i] = y + sixth * (a[1] + two * (b[1] + c[1]) + d[1])


@helper
def _rk4_decay(span: float) -> f32:
    """What Runge-Kutta 4 leaves of an activity that decays for `span` time constants."""
    steps = max(math.ceil(span / MAX_STEP_TAUS), 1)
    z = -span / steps
    return f32((1 + z * (1 + z / 2 * (1 + z / 3 * (1 + z / 4)))) ** steps)


@kernel
def run_decision(
    inputs: np.ndarray, frame_s: float, k: float, tau_s: float, onset_s: float, out: np.ndarray
) -> None:
    """Integrates the decision neurons: mutual inhibition until `onset_s`, and adaptation after it.

    `inputs` and `out` are [frame, side, trial]. `out` is the activity at each frame's end.
    """
    for frame in count_to(len(inputs)):
        left, right = out[frame, 0], out[frame, 1]
        for i in count_to(len(left)):
            left[i] = out[frame - 1, 0, i] if frame else f32(0)
            right[i] = out[frame - 1, 1, i] if frame else f32(0)
        competing = min(max(onset_s - frame * frame_s, 0.0), frame_s) / tau_s
        steps = math.ceil(competing * (1 + MAX_SLOPE * k) / MAX_STEP_TAUS)
        for _ in count_to(steps):
            _rk4_step(left, right, inputs[frame], f32(k), f32(competing / steps))
        kept = _rk4_decay(k * max(frame_s / tau_s - competing, 0.0))
        for i in count_to(len(left)):
            left[i], right[i] = left[i] * kept, right[i] * kept


@kernel
def read_decision(activity: np.ndarray, plateau: float, peaks: np.ndarray, plateaus: np.ndarray) -> None:
    """Finds each decision neuron's peak, and the frames in which it is above `plateau` of that.

    `peaks` is [side, trial], and `plateaus` is [(count, sum of frame numbers), side, trial]. Both start at
    zero.
    """
    for frame in count_to(len(activity)):
        for side in count_to(2):
            now, peak = activity[frame, side], peaks[side]
            for i in count_to(len(now)):
                peak[i] = now[i] if now[i] > peak[i] else peak[i]
    for frame in count_to(len(activity)):
        for side in count_to(2):
            now, peak, count, frame_sum = (
                activity[frame, side],
                peaks[side],
                plateaus[0, side],
                plateaus[1, side],
            )
            for i in count_to(len(now)):
                near = f32(now[i] >= f32(plateau) * peak[i])
                count[i] += near
                frame_sum[i] += near * f32(frame + 1)
