"""Multinomial logistic regression. scikit-learn's takes longer to import than a whole training may take."""

from collections import deque
from typing import Deque, Sequence, Tuple

import numpy as np

MAX_STEPS, REMEMBERED_STEPS = 200, 12
TOLERANCE = 1e-5  # of the loss: the gain that one more step promises
_USUAL_DOUBT = 0.01  # chance x (1 - chance) in a finished fit. Only the speed depends on it

_Memory = Deque[Tuple[np.ndarray, np.ndarray]]  # steps, and how the slope changed over each


def fit_logistic(features: Sequence[np.ndarray], freedom: float) -> np.ndarray:
    """A row of weights and a bias for each class, given each one's rows of features.

    The classes weigh the same, and `freedom` is scikit-learn's C.
    """
    sizes = np.array([len(own) for own in features])
    inputs = np.column_stack([np.concatenate(features), np.ones(sizes.sum(), np.float32)])
    shares = np.repeat(freedom * sizes.mean() / sizes, sizes).astype(np.float32)
    right = np.repeat(np.arange(len(sizes)), sizes) * len(inputs) + np.arange(len(inputs))
    penalty = np.diag([1.0] * (inputs.shape[1] - 1) + [0.0])

    # In these coordinates the loss curves about equally in all directions.
    curvature = _USUAL_DOUBT * (inputs.T * shares) @ inputs + penalty
    basis = np.linalg.inv(np.linalg.cholesky(curvature))
    columns, penalty = basis.astype(np.float32) @ inputs.T, basis @ penalty @ basis.T

    def loss_and_slope(weights: np.ndarray) -> Tuple[float, np.ndarray]:
        scores = weights.astype(np.float32) @ columns
        scores -= scores.max(0)
        own = scores.take(right)
        odds = np.exp(np.maximum(scores, -30, out=scores), out=scores)  # denormal numbers are slow
        totals = odds.sum(0)
        odds *= shares / totals
        odds.ravel()[right] -= shares
        pull = weights @ penalty
        loss = np.sum(shares * (np.log(totals) - own), dtype=float) + np.vdot(pull, weights) / 2
        return loss, odds @ columns.T + pull

    weights = np.zeros((len(sizes), inputs.shape[1]))
    memory: _Memory = deque(maxlen=REMEMBERED_STEPS)
    loss, slope = loss_and_slope(weights)
    for _ in range(MAX_STEPS):
        step = _newton_step(slope, memory) if memory else -_USUAL_DOUBT * len(sizes) * slope
        while (promise := -np.vdot(step, slope)) > TOLERANCE * loss:
            new_loss, new_slope = loss_and_slope(weights + step)
            if new_loss < loss - 1e-4 * promise:
                break
            step /= 3
        else:
            break
        memory.append((step, new_slope - slope))
        weights, loss, slope = weights + step, new_loss, new_slope
    return np.ascontiguousarray(weights @ basis, np.float32)


def _newton_step(slope: np.ndarray, memory: _Memory) -> np.ndarray:
    """As L-BFGS estimates it."""
    result, parts = -slope, []
    for step, change in reversed(memory):
        parts.append(np.vdot(step, result) / np.vdot(step, change))
        result -= parts[-1] * change
    step, change = memory[-1]
    result *= np.vdot(step, change) / np.vdot(change, change)
    for step, change in memory:
        result += (parts.pop() - np.vdot(change, result) / np.vdot(step, change)) * step
    return result
