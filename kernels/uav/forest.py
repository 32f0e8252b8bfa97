"""Evaluates a Random Forest that is laid out as plain arrays."""

import numpy as np
from numpy import float32, int32

from ..simt import block_index, block_max, block_stride, grid_stride, helper, kernel

BATCH = 128
_MIN_TREES = 4
_DONE = 1 << 30  # beyond every node


@kernel
def vote(
    features: np.ndarray,
    counts: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    value: np.ndarray,
    right: np.ndarray,
    reject_below: float32,
    scores: np.ndarray,
) -> None:
    """Computes the trees' mean vote for each of the first `counts[0]` rows of features.

    A node leads to the next one if its `feature` feature is at most its `value`, and otherwise to `right`.
    A leaf has a `right` of zero, and its vote as its value. As in a soft cascade, a row scores zero as soon
    as its mean vote over four trees or more is under `reject_below`.
    """
    count = min(counts[0], len(scores))
    for batch in grid_stride((count + BATCH - 1) // BATCH):
        for thread in block_stride(min(BATCH, count - batch * BATCH)):
            row, votes = features[batch * BATCH + thread], float32(0)
            for tree in range(len(roots)):
                node = roots[tree]
                while right[node]:
                    node = np.uint32(node + 1) if row[feature[node]] <= value[node] else right[node]
                votes += value[node]
                if tree >= _MIN_TREES - 1 and votes < reject_below * float32(tree + 1):
                    votes = float32(0)
                    break
            scores[batch * BATCH + thread] = votes / float32(len(roots))


@helper
def _enter_node(node: int, value: np.ndarray, right: np.ndarray) -> tuple:
    """Returns (node, 0) for a split, and (_DONE, its vote) for a leaf."""
    return (int32(node), float32(0)) if right[node] else (int32(_DONE), value[node])


@kernel
def vote_on_maps(
    maps: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    value: np.ndarray,
    right: np.ndarray,
    reject_below: float32,
    positions: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Computes the same votes for maps [feature, cell]. `positions` is int32 [block, BATCH].

    Neighbours mostly take one path, so a batch walks each tree together, and a node is a vector operation.
    """
    size, position = scores.size, positions[block_index()]
    for batch in grid_stride((size + BATCH - 1) // BATCH):
        start = batch * BATCH
        votes, count = scores[start:], min(BATCH, size - start)
        for i in block_stride(count):
            votes[i] = 0
        threshold = float32(0)
        for tree in range(len(roots)):
            (root, leaf_vote), undecided = _enter_node(roots[tree], value, right), int32(0)
            for i in block_stride(count):
                so_far = votes[i]
                position[i], votes[i] = (
                    (root, so_far + leaf_vote) if so_far >= threshold else (int32(_DONE), float32(0))
                )
                undecided = int32(undecided | int32(so_far >= threshold))
            if not block_max(undecided):
                break
            node = root
            while node != _DONE:
                row, limit, next_node = maps[feature[node], start:], value[node], int32(_DONE)
                under, over = _enter_node(node + 1, value, right), _enter_node(right[node], value, right)
                for i in block_stride(count):
                    current, (child, leaf_vote) = position[i], under if row[i] <= limit else over
                    votes[i] += leaf_vote if current == node else float32(0)
                    position[i] = now = child if current == node else current
                    next_node = min(next_node, now)
                node = int32(-block_max(-next_node))
            if tree >= _MIN_TREES - 1:
                threshold = reject_below * float32(tree + 1)
        for i in block_stride(count):
            votes[i] = votes[i] / float32(len(roots)) if votes[i] >= threshold else float32(0)
