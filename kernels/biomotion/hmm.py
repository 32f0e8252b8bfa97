"""Bayes's rule from frame to frame, over the moments of an action."""

import numpy as np
from numpy import float32 as f32

from ..compiler.counting import count_to
from ..simt import kernel

TRANSITIONS = (0.1, 0.8, 0.1)  # the chances that a frame brings the action on by 0, 1 and 2 moments
START_PROBABILITY, ABORT_PROBABILITY = 0.02, 0.001  # chances in a frame
ENTRY_STATES = 40  # an action is taken up in its first moments, so that a strike needs its wind-up
INITIAL_STATES = 60  # but a clip may begin as late as this
IDLE_LIKELIHOOD = 0.3  # of the best moment's
TINY = 1e-20  # keeps clear of denormal numbers, which are slow


@kernel
def forward_filter(
    carries: np.ndarray, last: np.ndarray, probabilities: np.ndarray, angles: np.ndarray
) -> None:
    """Both are [clip, frame, side of the body, moment], and are rewritten in place.

    `probabilities` come as likelihoods (at most 1) and leave as the posterior. `angles` come as what each
    frame adds, and leave as the estimate so far. `last` is [(chance, chance x angle), side, 2 + moment].
    """
    moments = probabilities.shape[3]
    stay, step, skip = f32(TRANSITIONS[0]), f32(TRANSITIONS[1]), f32(TRANSITIONS[2])
    for clip in count_to(len(probabilities)):
        idle = f32(0.5)
        for side in count_to(2):
            for i in count_to(moments):
                last[0, side, i + 2], last[1, side, i + 2] = 0.25 / INITIAL_STATES * (i < INITIAL_STATES), 0
        for frame in count_to(probabilities.shape[1]):
            entering, ended = idle * f32(START_PROBABILITY / (2 * ENTRY_STATES)), f32(0)
            for side in count_to(2):
                ended += (step + skip) * last[0, side, moments + 1] + skip * last[0, side, moments]
            idle = (idle * f32(1 - START_PROBABILITY) + ended + f32(ABORT_PROBABILITY)) * f32(IDLE_LIKELIHOOD)
            whole = idle
            for side in count_to(2):
                was, aimed = last[0, side], last[1, side]
                chance, angle = probabilities[clip, frame, side], angles[clip, frame, side]
                for i in count_to(moments):
                    one, two = np.uintp(i + 1), np.uintp(i + 2)
                    prior = stay * was[two] + step * was[one] + skip * was[i]
                    prior += entering if i < ENTRY_STATES else f32(TINY)
                    # Each moment adds to the estimate once, however slowly or quickly the action passes it.
                    carry, passed = carries[i], prior - stay * was[two] + skip * was[i] * carries[i]
                    kept = stay * aimed[two] + carry * (step * aimed[one] + skip * carry * aimed[i])
                    angle[i] = (kept + passed * angle[i]) / prior
                    chance[i] *= prior
                    whole += chance[i]
            idle /= whole
            for side in count_to(2):
                was, aimed = last[0, side], last[1, side]
                chance, angle = probabilities[clip, frame, side], angles[clip, frame, side]
                for i in count_to(moments):
                    chance[i] /= whole
                    was[np.uintp(i + 2)], aimed[np.uintp(i + 2)] = chance[i], chance[i] * angle[i]
