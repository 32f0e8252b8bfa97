"""Trains the action classifier, from takes rotated by 7 to 20 degrees to either side."""

from typing import Sequence, Tuple

import numpy as np

from .observer import TRAINED_ANGLES_DEG, ActionClassifier, detect
from .takes import CLIP_S, FRAMES, LIGHTS, Action, rotate_y

EXAMPLES = 2000
_TEMPO, _JITTER_S, _SCALE, _SWAY, _VEER_DEG = 0.06, 0.006, 0.05, 0.015, 4.0  # standard deviations
_SWAY_KNOTS = 5
_SHRINKAGE = 0.3  # of the mean variance
RIDGE = 0.002  # in squared responses
_OTHER_PLAYERS_DEG = 3.0  # of error, which no variation of the takes can show


def train(actions: Sequence[Action], rotation: bool = True, ridge: float = RIDGE) -> ActionClassifier:
    rng = np.random.default_rng(0)
    each = max(EXAMPLES // (2 * len(actions)), 1)
    clips, angles_deg = zip(*(_augment(action, each, rng) for action in actions))
    responses = detect(np.concatenate(clips), rotation)
    return ActionClassifier(
        actions[0].limb, *_fit_lda(responses), *_fit_ridge(responses, np.concatenate(angles_deg), ridge)
    )


def _augment(action: Action, count: int, rng: np.random.Generator) -> Tuple[np.ndarray, np.ndarray]:
    """Returns clips of the action varied in tempo, build and sway, rotated both ways, and their angles."""
    take = action.aimed()
    times_s = CLIP_S * rng.normal(1, _TEMPO, (count, 1)) + rng.normal(0, _JITTER_S, (count, 1))
    lights = take._replace(lights=take.lights.astype(np.float32)).at(action.strike_s + times_s)
    # The classifier knows one side of the body, and looks at the mirror image for the other.
    at_strike = take.at(np.array(action.strike_s))
    other = action.light + (3 if action.light in (3, 9) else -3)
    if at_strike[action.light - 2, 0] > at_strike[other - 2, 0]:
        lights[..., 0] *= -1
    lights -= lights.mean(axis=2, keepdims=True)
    lights *= rng.normal(1, _SCALE, (count, 1, 1, 3)).astype(np.float32)
    knots_s = np.linspace(CLIP_S[0], CLIP_S[-1], _SWAY_KNOTS)
    bumps = np.exp(-(((CLIP_S[:, None] - knots_s) / (knots_s[1] - knots_s[0])) ** 2)).astype(np.float32)
    sways = rng.normal(0, _SWAY, (count, _SWAY_KNOTS, LIGHTS * 3)).astype(np.float32)
    # Sway only ever adds to a response, so without quiet examples a clean take would be read askew.
    sways *= rng.uniform(0, 2, (count, 1, 1)).astype(np.float32) ** 2 / 2
    lights += (bumps @ sways).reshape(lights.shape)
    veers_deg = rng.normal(0, _VEER_DEG, (count, 1)) * np.abs(CLIP_S) / 0.5  # the run-up is no promise
    angles_deg = rng.uniform(*TRAINED_ANGLES_DEG, count) * np.array([[-1], [1]])
    clips = rotate_y(lights, (angles_deg[..., None] + veers_deg)[..., None])[..., :2]
    return clips.reshape(-1, *clips.shape[2:]), angles_deg.ravel()


def _fit_lda(responses: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    """Linear discriminant analysis with shrinkage: each frame of the action is a Gaussian class."""
    means = responses.mean(axis=0)
    residuals = (responses[::3] - means).reshape(-1, means.shape[1])
    covariance = (residuals.T @ residuals).astype(float) / len(residuals)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(len(covariance))
    weights = np.linalg.solve(covariance, means.T)
    return weights.astype(np.float32), (-0.5 * (weights * means.T).sum(axis=0)).astype(np.float32)


def _fit_ridge(responses: np.ndarray, angles_deg: np.ndarray, ridge: float) -> Tuple[np.ndarray, ...]:
    """For each frame, a ridge regression of the angle on the responses and on the estimate so far."""
    count, detectors = len(responses), responses.shape[2]
    penalty = np.diag([*[ridge * count] * detectors, 1e-6, 1e-6])
    weights, errors_deg = np.zeros((detectors + 2, FRAMES), np.float32), np.zeros(FRAMES, np.float32)
    inputs, estimates_deg = np.ones((count, detectors + 2)), np.zeros(count)
    for frame in range(FRAMES):
        inputs[:, :detectors], inputs[:, -1] = responses[:, frame], estimates_deg
        weights[:, frame] = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ angles_deg)
        estimates_deg = inputs @ weights[:, frame]
        errors_deg[frame] = np.hypot((estimates_deg - angles_deg).std(), _OTHER_PLAYERS_DEG)
    return weights[:detectors], weights[-2], weights[-1], errors_deg
