"""An observer's four parameters, and the constants that the paper leaves out."""

from typing import NamedTuple

import numpy as np

from ...kernels.biomotion import motion
from ...kernels.biomotion.hmm import forward_filter
from ...kernels.biomotion.neurons import PHASES, run_patterns
from .takes import FRAME_S, FRAMES, LAG


class Observer(NamedTuple):
    k: float = 4.0  # the inhibitory gain
    tau_s: float = 0.03  # the decision neurons' time constant
    noise: float = 0.03  # delta
    onset_s: float = 1.22  # of adaptation


class Constants(NamedTuple):
    """The same for every observer. `jink score biomotion --refit` fits them again."""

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


_FIELDS = motion.FIELDS_DOWN * motion.FIELDS_ACROSS
DETECTORS = {True: motion.KINDS * _FIELDS, False: motion.CLOCKWISE * _FIELDS}  # with rotation, and without
HEIGHT_FRAMES = 60


def detect(lights: np.ndarray, rotation: bool) -> np.ndarray:
    """[clip, LAG + frame, light, (x, y)] to [clip, frame, detector]. Y is up, and a hidden light is NaN.

    The eye follows the figure, so neither its place nor its size matters.
    """
    clips, frames = len(lights), lights.shape[1] - LAG
    responses = np.zeros((clips, frames, motion.KINDS, motion.FIELDS_DOWN, motion.FIELDS_ACROSS), np.float32)
    scratch = [np.zeros(shape, np.float32) for shape in ((HEIGHT_FRAMES,), *motion.SCRATCH)]
    motion.detect_motion(np.ascontiguousarray(lights, np.float32), LAG, LAG * FRAME_S, *scratch, responses)
    return responses.reshape(clips, frames, -1)[..., : DETECTORS[rotation]]


def mirror_order(detectors: int) -> np.ndarray:
    """Which detector answers to the mirror image as each one does to the figure."""
    order = np.arange(detectors).reshape(-1, motion.FIELDS_DOWN, motion.FIELDS_ACROSS)[:, :, ::-1]
    return np.concatenate([order[: motion.CLOCKWISE], order[motion.CLOCKWISE :][::-1]]).ravel()


TRAINED_ANGLES_DEG = (7.0, 20.0)  # the range, to either side
LIKELIHOOD_POWER = 0.15  # the power of a frame's likelihood: its errors last for many frames
MIN_LOG_LIKELIHOOD = -6.0  # a log likelihood below the best; no one frame rules a moment out


def balance(deviations: np.ndarray) -> np.ndarray:
    """The chance that a normal variable with this mean is positive, less the chance that it is not."""
    return np.tanh(0.851 * deviations)  # to within 0.02


class Posterior(NamedTuple):
    """The first two are [clip, frame, (as trained, mirrored), moment]."""

    probabilities: np.ndarray  # what they lack of 1 is the chance that no action is under way
    angles_deg: np.ndarray
    errors_deg: np.ndarray  # their standard deviation, for each moment


class ActionClassifier(NamedTuple):
    """A moment is one of the FRAMES frames of the action. Weights are [detector, moment]."""

    limb: str
    state_weights: np.ndarray
    state_biases: np.ndarray
    angle_weights: np.ndarray
    angle_biases: np.ndarray
    carries: np.ndarray  # how much of the moment before's estimate is kept
    errors_deg: np.ndarray

    @property
    def rotation(self) -> bool:
        return len(self.state_weights) == DETECTORS[True]

    def infer(self, responses: np.ndarray) -> Posterior:
        """From [clip, frame, detector]. A frame's belief rests on that frame and those before it."""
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


PHASE_LOSS = 0.5  # of calling the wrong phase; any call while there is no action costs 1
_POOL = np.tile(np.repeat(np.eye(PHASES, dtype=np.float32), FRAMES // PHASES, axis=0), (2, 1))
_MIDDLES_S = (np.arange(PHASES, dtype=np.float32)[:, None] + 0.5) * (FRAMES // PHASES * FRAME_S)


def pattern_inputs(belief: Posterior, constants: Constants) -> np.ndarray:
    """G, [clip, frame, (left, right), phase]: 1 less the risk of calling each class.

    The risk is entropic, so it weighs a chance of the worst loss more than its expectation would.
    """
    shape = (*belief.probabilities.shape[:2], 1, PHASES)
    phases = (belief.probabilities.reshape(-1, len(_POOL)) @ _POOL).reshape(shape)
    angles_deg = ((belief.probabilities * belief.angles_deg).reshape(-1, len(_POOL)) @ _POOL).reshape(
        shape
    ) / phases
    errors_deg = belief.errors_deg.reshape(PHASES, -1).mean(axis=1)
    own = balance((np.concatenate([-angles_deg, angles_deg], axis=2) - TRAINED_ANGLES_DEG[0]) / errors_deg)
    # The chance that a phase is to the other side and not to this one; a kick straight ahead counts half.
    wrong = 0.5 + 0.25 * (own[:, :, ::-1] - own)
    side, phase, idle = np.exp(
        constants.aversion * np.array((constants.side_loss, PHASE_LOSS, 1), np.float32)
    )
    dread = phases * (1 + wrong * (side - 1))
    others = dread.sum(axis=3, keepdims=True) - dread
    risks = (
        np.log(dread + others * phase + (1 - phases.sum(axis=3, keepdims=True)) * idle) / constants.aversion
    )
    return 1 - risks - constants.haste * (1 - phases @ np.minimum(_MIDDLES_S / constants.timeout_s, 1))


def pattern_activity(belief: Posterior, constants: Constants) -> np.ndarray:
    """H, laid out as G is, times the gain to the decision neurons."""
    fed = pattern_inputs(belief, constants)
    activity = np.empty_like(fed)
    run_patterns(fed, FRAME_S, constants.step, constants.excitation, constants.inhibition, activity)
    return activity * constants.gain
