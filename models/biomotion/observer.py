"""The descriptive risk-averse Bayesian observer of Misaghian, Lugo and Faubert, level by level.

`detect` is levels 1 and 2 (local and opponent motion). `ActionClassifier` and `pattern_activity` are level 3
(motion-pattern neurons), and `decide` is level 4 (decision neurons).
"""

from typing import NamedTuple

import numpy as np

from ...kernels.biomotion import motion
from ...kernels.biomotion.hmm import forward_filter
from ...kernels.biomotion.neurons import PHASES, run_decision, run_patterns
from .takes import FRAME_S, FRAMES, LAG

_FIELDS = motion.FIELDS_DOWN * motion.FIELDS_ACROSS
DETECTORS = {True: motion.KINDS * _FIELDS, False: motion.CLOCKWISE * _FIELDS}  # with rotation, and without
HEIGHT_FRAMES = 60

TRAINED_ANGLES_DEG = (7.0, 20.0)  # the range, to either side
LIKELIHOOD_POWER = 0.15  # tempers a frame's likelihood, as its errors last for many frames
MIN_LOG_LIKELIHOOD = -6.0  # a log likelihood below the best; no one frame rules a state out

PHASE_LOSS = 0.5  # of calling the wrong phase; any call while there is no action costs 1
_POOL = np.tile(np.repeat(np.eye(PHASES, dtype=np.float32), FRAMES // PHASES, axis=0), (2, 1))
_PHASE_CENTRES_S = (np.arange(PHASES, dtype=np.float32)[:, None] + 0.5) * (FRAMES // PHASES * FRAME_S)


class Observer(NamedTuple):
    """The four parameters in which people differ."""

    k: float = 4.0  # the inhibitory gain
    tau_s: float = 0.03  # the decision neurons' time constant
    noise: float = 0.03  # delta
    onset_s: float = 1.22  # of adaptation


class Constants(NamedTuple):
    """What the paper leaves out, the same for every observer. `jink score biomotion --refit` fits it."""

    side_loss: float = 0.00288  # of calling the wrong side
    aversion: float = 0.508  # to risk
    haste: float = 2.12  # the loss of any call at the start,
    timeout_s: float = 0.869  # which falls to nothing by this time
    step: float = 0.109  # above which a pattern neuron acts on the others
    excitation: float = 0.0115
    inhibition: float = 0.072
    gain: float = 108.0  # from a pattern neuron to a decision neuron
    plateau: float = 0.176  # the share of its peak at which a decision neuron counts as at its maximum


FITTED = Constants()


def detect(lights: np.ndarray, rotation: bool) -> np.ndarray:
    """Returns the opponent-motion responses [clip, frame, detector].

    `lights` is [clip, LAG + frame, light, (x, y)]. Y is up, and a hidden light is NaN. The responses do not
    depend on the figure's position or size.
    """
    clips, frames = len(lights), lights.shape[1] - LAG
    responses = np.zeros((clips, frames, motion.KINDS, motion.FIELDS_DOWN, motion.FIELDS_ACROSS), np.float32)
    scratch = [np.zeros(shape, np.float32) for shape in ((HEIGHT_FRAMES,), *motion.SCRATCH)]
    motion.detect_motion(np.ascontiguousarray(lights, np.float32), LAG, LAG * FRAME_S, *scratch, responses)
    return responses.reshape(clips, frames, -1)[..., : DETECTORS[rotation]]


def mirror_order(detectors: int) -> np.ndarray:
    """The permutation of the detectors that a mirror image of the figure causes."""
    order = np.arange(detectors).reshape(-1, motion.FIELDS_DOWN, motion.FIELDS_ACROSS)[:, :, ::-1]
    return np.concatenate([order[: motion.CLOCKWISE], order[motion.CLOCKWISE :][::-1]]).ravel()


def signed_probability(deviations: np.ndarray) -> np.ndarray:
    """P(x > 0) - P(x < 0), for a normal x whose mean is so many standard deviations."""
    return np.tanh(0.851 * deviations)  # to within 0.02


class Posterior(NamedTuple):
    """The classifier's output. The first two are [clip, frame, (as trained, mirrored), state]."""

    probabilities: np.ndarray  # what they lack of 1 is the probability that no action is under way
    angles_deg: np.ndarray
    errors_deg: np.ndarray  # their standard deviation, for each state


class ActionClassifier(NamedTuple):
    """A hidden Markov model of one action, with a linear estimate of its direction in each state.

    A state is one of the action's FRAMES frames. Weights are [detector, state].
    """

    limb: str
    state_weights: np.ndarray
    state_biases: np.ndarray
    angle_weights: np.ndarray
    angle_biases: np.ndarray
    carries: np.ndarray  # how much of the previous state's estimate is kept
    errors_deg: np.ndarray

    @property
    def rotation(self) -> bool:
        return len(self.state_weights) == DETECTORS[True]

    def infer(self, responses: np.ndarray) -> Posterior:
        """Filters `responses` [clip, frame, detector]. A frame's posterior uses no later frame."""
        flat, order = responses.reshape(-1, responses.shape[2]), mirror_order(responses.shape[2])
        shape = (*responses.shape[:2], 2, FRAMES)
        probabilities = (flat @ np.hstack([self.state_weights, self.state_weights[order]])).reshape(shape)
        probabilities += self.state_biases
        probabilities -= probabilities.max(axis=(2, 3), keepdims=True)
        probabilities *= LIKELIHOOD_POWER
        np.exp(np.maximum(probabilities, MIN_LOG_LIKELIHOOD, out=probabilities), out=probabilities)
        angles_deg = (flat @ np.hstack([self.angle_weights, -self.angle_weights[order]])).reshape(shape)
        angles_deg += np.stack([self.angle_biases, -self.angle_biases])
        forward_filter(self.carries, np.zeros((2, 2, FRAMES + 2), np.float32), probabilities, angles_deg)
        return Posterior(probabilities, angles_deg, self.errors_deg)


def pattern_inputs(posterior: Posterior, constants: Constants) -> np.ndarray:
    """The paper's G, [clip, frame, (left, right), phase]: 1 less the risk of choosing each class.

    It is the entropic risk, which weighs a chance of the worst loss more than the expected loss would.
    """
    shape = (*posterior.probabilities.shape[:2], 1, PHASES)
    phases = (posterior.probabilities.reshape(-1, len(_POOL)) @ _POOL).reshape(shape)
    angles_deg = ((posterior.probabilities * posterior.angles_deg).reshape(-1, len(_POOL)) @ _POOL).reshape(
        shape
    ) / phases
    errors_deg = posterior.errors_deg.reshape(PHASES, -1).mean(axis=1)
    own = signed_probability(
        (np.concatenate([-angles_deg, angles_deg], axis=2) - TRAINED_ANGLES_DEG[0]) / errors_deg
    )
    # The probability that a phase is to the other side and not this one; a straight kick counts half.
    wrong = 0.5 + 0.25 * (own[:, :, ::-1] - own)
    side, phase, idle = np.exp(
        constants.aversion * np.array((constants.side_loss, PHASE_LOSS, 1), np.float32)
    )
    exp_loss = phases * (1 + wrong * (side - 1))
    others = exp_loss.sum(axis=3, keepdims=True) - exp_loss
    risks = (
        np.log(exp_loss + others * phase + (1 - phases.sum(axis=3, keepdims=True)) * idle)
        / constants.aversion
    )
    return 1 - risks - constants.haste * (1 - phases @ np.minimum(_PHASE_CENTRES_S / constants.timeout_s, 1))


def pattern_activity(posterior: Posterior, constants: Constants) -> np.ndarray:
    """The pattern neurons' activity (the paper's H), laid out as G is, times the gain to level 4."""
    inputs = pattern_inputs(posterior, constants)
    activity = np.empty_like(inputs)
    run_patterns(inputs, FRAME_S, constants.step, constants.excitation, constants.inhibition, activity)
    return activity * constants.gain


def decide(inputs: np.ndarray, observer: Observer) -> np.ndarray:
    """Returns the decision neurons' activity. It and their `inputs` are [frame, (left, right), trial]."""
    activity = np.empty_like(inputs)
    run_decision(inputs, FRAME_S, float(observer.k), float(observer.tau_s), float(observer.onset_s), activity)
    return activity
