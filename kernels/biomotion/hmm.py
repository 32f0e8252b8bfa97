"""The forward algorithm of a left-to-right hidden Markov model, whose states are the frames of an action."""

import numpy as np
from numpy import float32 as f32

from ..compiler.intrinsics import count_to
from ..simt import kernel

TRANSITIONS = (0.1, 0.8, 0.1)  # the probabilities that a frame advances the action by 0, 1 and 2 states
START_PROBABILITY, ABORT_PROBABILITY = 0.02, 0.001  # in each frame
ENTRY_STATES = 40  # an action is entered in its first states, so that a strike needs its wind-up
INITIAL_STATES = 60  # but a clip may begin as late as this
IDLE_LIKELIHOOD = 0.3  # of the best state's
TINY = 1e-20  # keeps clear of denormal numbers, which are slow


@kernel
def forward_filter(
    carries: np.ndarray, history: np.ndarray, probabilities: np.ndarray, angles: np.ndarray
) -> None:
    """Filters in place. `probabilities` and `angles` are [clip, frame, side of the body, state].

    `probabilities` come as likelihoods (at most 1) and leave as the posterior. `angles` come as what each
    frame adds, and leave as the estimate so far. `history` is scratch: [(posterior, posterior x angle), side,
    2 + state].
    """
    states = probabilities.shape[3]
    stay, step, skip = f32(TRANSITIONS[0]), f32(TRANSITIONS[1]), f32(TRANSITIONS[2])
    for clip in count_to(len(probabilities)):
        idle = f32(0.5)
        for side in count_to(2):
            for i in count_to(states):
                history[0, side, i + 2], history[1, side, i + 2] = (
                    0.25 / INITIAL_STATES * (i < INITIAL_STATES),
                    0,
                )
        for frame in count_to(probabilities.shape[1]):
            entering, ended = idle * f32(START_PROBABILITY / (2 * ENTRY_STATES)), f32(0)
            for side in count_to(2):
                ended += (step + skip) * history[0, side, states + 1] + skip * history[0, side, states]
            idle = (idle * f32(1 - START_PROBABILITY) + ended + f32(ABORT_PROBABILITY)) * f32(IDLE_LIKELIHOOD)
            total = idle
            for side in count_to(2):
                previous, weighted = history[0, side], history[1, side]
                posterior, angle = probabilities[clip, frame, side], angles[clip, frame, side]
                for i in count_to(states):
                    one, two = np.uintp(i + 1), np.uintp(i + 2)
                    prior = stay * previous[two] + step * previous[one] + skip * previous[i]
                    prior += entering if i < ENTRY_STATES else f32(TINY)
                    # Each state adds to the estimate once, however slowly or quickly the action passes it.
                    carry, visits = carries[i], prior - stay * previous[two] + skip * previous[i] * carries[i]
                    kept = stay * weighted[two] + carry * (step * weighted[one] + skip * carry * weighted[i])
                    angle[i] = (kept + visits * angle[i]) / prior
                    posterior[i] *= prior
                    total += posterior[i]
            idle /= total
            for side in count_to(2):
                previous, weighted = history[0, side], history[1, side]
                posterior, angle = probabilities[clip, frame, side], angles[clip, frame, side]
                for i in count_to(states):
                    posterior[i] /= total
                    previous[np.uintp(i + 2)], weighted[np.uintp(i + 2)] = (
                        posterior[i],
                        posterior[i] * angle[i],
                    )
