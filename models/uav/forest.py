"""A Random Forest as plain arrays: fitted by scikit-learn, evaluated by `kernels.uav.forest`."""

from typing import Any, List, NamedTuple, Optional, Sequence

import numpy as np


class Forest(NamedTuple):
    """Nodes in depth-first order, tree after tree, as `kernels.uav.forest.vote` reads them."""

    roots: np.ndarray  # uint32: each tree's first node
    feature: np.ndarray  # uint8: the feature that a split tests
    value: np.ndarray  # float32: a split's threshold, or a leaf's vote
    right: np.ndarray  # uint32: a split's right child, or zero at a leaf

    def trees(self) -> List["Forest"]:
        ends = [*self.roots[1:], len(self.right)]
        return [
            Forest(self.roots[:1], self.feature[a:b], self.value[a:b], np.maximum(self.right[a:b], a) - a)
            for a, b in zip(self.roots, ends)
        ]


def join_trees(trees: Sequence[Forest]) -> Forest:
    """Joins single trees into one forest."""
    roots = np.cumsum([0, *(len(tree.right) for tree in trees[:-1])]).astype(np.uint32)
    return Forest(
        roots,
        np.concatenate([tree.feature for tree in trees]).astype(np.uint8),
        np.concatenate([tree.value for tree in trees]).astype(np.float32),
        np.concatenate([(tree.right + root) * (tree.right > 0) for tree, root in zip(trees, roots)]).astype(
            np.uint32
        ),
    )


def fit(
    features: np.ndarray,
    labels: np.ndarray,
    trees: int,
    drone_weight: Optional[float] = None,
    share: float = 1.0,
    **options: Any,
) -> Any:
    """Fits scikit-learn's forest, with its `options`. Both labels must occur.

    A drone's row counts `drone_weight` times, or by default so that the classes balance. Each tree draws
    a `share` of the rows so weighted. The bootstrap is done here because scikit-learn's depends on its
    version: older ones ignore the weights, so a third of the trees never see a given rare drone.
    """
    from sklearn.ensemble import RandomForestClassifier

    class_weights = len(labels) / (2 * np.bincount(labels)) if drone_weight is None else (1.0, drone_weight)
    weights = np.where(labels, class_weights[1], class_weights[0])
    forest = RandomForestClassifier(random_state=0, bootstrap=False, warm_start=True, **options)
    for count, seed in enumerate(np.random.RandomState(0).randint(2**31 - 1, size=trees), 1):
        drawn = np.random.RandomState(seed).choice(
            len(labels), int(share * weights.sum()), p=weights / weights.sum()
        )
        forest.set_params(n_estimators=count).fit(features, labels, np.bincount(drawn, minlength=len(labels)))
    return forest


def as_arrays(classifier: Any) -> Forest:
    """Converts scikit-learn's forest to plain arrays."""
    return join_trees([_tree(each.tree_) for each in classifier.estimators_])


def _tree(tree: Any) -> Forest:
    order, stack = [], [0]
    lefts, rights = tree.children_left.tolist(), tree.children_right.tolist()
    while stack:  # a tree that was grown best first is not in depth-first order
        order.append(node := stack.pop())
        if lefts[node] >= 0:
            stack += [rights[node], lefts[node]]
    position, is_leaf = np.argsort(order), tree.children_left < 0
    # Rounded down, so that a float32 feature falls on the same side as it does of the float64 threshold.
    threshold = tree.threshold.astype(np.float32)
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    value = np.where(is_leaf, tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1), threshold)
    right = np.where(is_leaf, 0, position[tree.children_right])
    return Forest(np.zeros(1, np.uint32), np.maximum(tree.feature, 0)[order], value[order], right[order])
