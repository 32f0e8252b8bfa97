"""Evaluates a Random Forest that is laid out as plain arrays."""

import numpy as np
from numpy import float32, int32

from ..simt import block_index, block_max, block_stride, grid_stride, helper, kernel

BATCH = 128
_FIRST_TREES = 4
_DONE = 1 << 30  # beyond every node


@kernel
def vote(
    features: np.ndarray,
    counts: np.ndarray,
    roots: np.ndarray,
    tested: np.ndarray,
    value: np.ndarray,
    right: np.ndarray,
    hopeless: float32,
    scores: np.ndarray,
) -> None:
    """The trees' mean vote for each of the first `counts[0]` rows of features.

    A node leads to the next one if its `tested` feature is at most its `value`, and otherwise to `right`.
    A leaf has a `right` of zero, and its vote as its value. A row scores zero as soon as its mean vote,
    over four trees or more, is under `hopeless`.
    """
    count = min(counts[0], len(scores))
    for batch in grid_stride((count + BATCH - 1) // BATCH):
        for thread in block_stride(min(BATCH, count - batch * BATCH)):
            row, votes = features[batch * BATCH + thread], float32(0)
            for tree in range(len(roots)):
                node = roots[tree]
                while right[node]:
                    node = np.uint32(node + 1) if row[tested[node]] <= value[node] else right[node]
                votes += value[node]
                if tree >= _FIRST_TREES - 1 and votes < hopeless * float32(tree + 1):
                    votes = float32(0)
                    break
            scores[batch * BATCH + thread] = votes / float32(len(roots))


@helper
def _arrival(node: int, value: np.ndarray, right: np.ndarray) -> tuple:
    """Where a cell that comes to this node waits, and the vote that it is given."""
    return (int32(node), float32(0)) if right[node] else (int32(_DONE), value[node])


@kernel
def vote_on_maps(
    maps: np.ndarray,
    roots: np.ndarray,
    tested: np.ndarray,
    value: np.ndarray,
    right: np.ndarray,
    hopeless: float32,
    places: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The same votes, for maps [feature, cell]. `places` is int32 [team, BATCH].

    Neighbours mostly take one path, so a batch walks each tree together, and a node is a vector operation.
    """
    size, place = scores.size, places[block_index()]
    for batch in grid_stride((size + BATCH - 1) // BATCH):
        start = batch * BATCH
        votes, count = scores[start:], min(BATCH, size - start)
        for i in block_stride(count):
            votes[i] = 0
        least = float32(0)
        for tree in range(len(roots)):
            (root, cast), hopeful = _arrival(roots[tree], value, right), int32(0)
            for i in block_stride(count):
                so_far = votes[i]
                place[i], votes[i] = (root, so_far + cast) if so_far >= least else (int32(_DONE), float32(0))
                hopeful = int32(hopeful | int32(so_far >= least))
            if not block_max(hopeful):
                break
            node = root
            while node != _DONE:
                row, limit, coming = maps[tested[node], start:], value[node], int32(_DONE)
                under, over = _arrival(node + 1, value, right), _arrival(right[node], value, right)
                for i in block_stride(count):
                    was, (onward, cast) = place[i], under if row[i] <= limit else over
                    votes[i] += cast if was == node else float32(0)
                    place[i] = now = onward if was == node else was
                    coming = min(coming, now)
                node = int32(-block_max(-coming))
            if tree >= _FIRST_TREES - 1:
                least = hopeless * float32(tree + 1)
        for i in block_stride(count):
            votes[i] = votes[i] / float32(len(roots)) if votes[i] >= least else float32(0)
