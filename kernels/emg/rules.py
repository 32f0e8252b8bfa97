"""When the best guess is sure enough to move a robot. `weigh_evidence` defines the measures."""

import numpy as np
from numpy import float32

from ..simt import kernel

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
