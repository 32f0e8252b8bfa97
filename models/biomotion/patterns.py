"""Level 3: 18 pattern neurons, one for each side and phase, fed by the risk-averse classifier."""

import numpy as np

from ...kernels.biomotion.neurons import PHASES, run_patterns
from .classifier import Belief, balance
from .constants import Constants
from .display import FRAME_S
from .takes import FRAMES
from .training import ANGLES_DEG

PHASE_LOSS = 0.5  # of calling the wrong phase; any call while there is no action costs 1
_POOL = np.tile(np.repeat(np.eye(PHASES, dtype=np.float32), FRAMES // PHASES, axis=0), (2, 1))
_MIDDLES_S = (np.arange(PHASES, dtype=np.float32)[:, None] + 0.5) * (FRAMES // PHASES * FRAME_S)


def drives(belief: Belief, constants: Constants) -> np.ndarray:
    """G, [clip, frame, (left, right), phase]: 1 less the risk of calling each class.

    The risk is entropic, so it weighs a chance of the worst loss more than its expectation would.
    """
    shape = (*belief.chances.shape[:2], 1, PHASES)
    phases = (belief.chances.reshape(-1, len(_POOL)) @ _POOL).reshape(shape)
    angles_deg = ((belief.chances * belief.angles_deg).reshape(-1, len(_POOL)) @ _POOL).reshape(
        shape
    ) / phases
    errors_deg = belief.errors_deg.reshape(PHASES, -1).mean(axis=1)
    own = balance((np.concatenate([-angles_deg, angles_deg], axis=2) - ANGLES_DEG[0]) / errors_deg)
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


def pattern_activity(belief: Belief, constants: Constants) -> np.ndarray:
    """H, laid out as G is, times the gain to the decision neurons."""
    fed = drives(belief, constants)
    activity = np.empty_like(fed)
    run_patterns(fed, FRAME_S, constants.step, constants.excitation, constants.inhibition, activity)
    return activity * constants.gain
