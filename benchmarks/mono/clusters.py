"""Optical Flow Clustering beside scikit-learn's methods, on the same flows, by the paper's measures."""

import math
import time
import warnings
from collections import defaultdict
from statistics import fmean
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

import cv2
import numpy as np

from ...kernels.flow import moving_tiles as mover
from ...kernels.flow.clustering import FAINT, cluster_flows
from ...runtime.perception.detectors.mono import Flow
from .balls import Pair

Method = Tuple[str, Optional[str], Optional[str]]  # the algorithm, the distance and the reduction
OFC: Method = ("ofc", None, None)
_FEWEST_FLOWS = 5  # fewer are one cluster: the reductions need neighbours


class Measure(NamedTuple):
    """Equations 15 and 16. Distances are shares of the picture's diagonal."""

    tp: float
    fp: float
    fp_performance: Optional[float]  # undefined for a region that misses the object


def measure(box: Iterable[float], truth: np.ndarray) -> Measure:
    left, top, right, bottom = (round(side) for side in box)
    inside, area = truth[top:bottom, left:right], int(truth.sum())
    away_px = cv2.distanceTransform((~truth).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    hits, strayed = int(inside.sum()), float(away_px[top:bottom, left:right].sum()) / math.hypot(*truth.shape)
    return Measure(hits / area, (inside.size - hits) / area, strayed / hits if hits else None)


def compare(pairs: Iterable[Pair], clusters: Optional[int]) -> List[Dict[str, Any]]:
    """Each method's means, the best TP first. Without a number of `clusters` the peers are left out."""
    rows: Dict[Method, List[Tuple[Measure, float]]] = defaultdict(list)
    for pair in pairs:
        flow = Flow(pair.rig)
        flow.update(pair.before)
        flow.update(pair.now)
        arguments, began_s = flow.plan.step(cluster_flows, 1, 1).arguments, time.thread_time()
        cluster_flows(*arguments)
        taken_s = time.thread_time() - began_s
        rows[OFC].append((measure(flow.regions[0, :4], pair.ball), taken_s))
        flows = flow.plan.movers[:, : flow.plan.count[0]]
        flows = flows[:, flows[mover.WEIGHT] > 0]
        for method, labels, taken_s in _peers(flows, clusters) if clusters else ():
            box = _incoming(flows, labels) * int(flow.plan.scale)
            rows[method].append((measure(box, pair.ball), taken_s))
    return sorted((_means(method, row) for method, row in rows.items()), key=lambda means: -means["tp"])


def _means(method: Method, row: List[Tuple[Measure, float]]) -> Dict[str, Any]:
    performances = [each.fp_performance for each, _ in row if each.fp_performance is not None]
    return {
        **dict(zip(("algorithm", "distance", "reduction"), method)),
        "frames": len(row),
        "tp": fmean(each.tp for each, _ in row),
        "fp": fmean(each.fp for each, _ in row),
        "fp_performance": fmean(performances) if performances else None,
        "missed": len(row) - len(performances),
        "ms": 1000 * fmean(taken_s for _, taken_s in row),
    }


def _incoming(flows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The box of the cluster with the most weight, as the kernel chooses and draws it."""
    if not labels.size:
        return np.zeros(4)
    mine = flows[:, labels == np.bincount(labels, flows[mover.WEIGHT]).argmax()]
    mine = mine[:, FAINT * mine[mover.WEIGHT] >= mine[mover.WEIGHT].max()]
    return np.append(mine[mover.LEFT : mover.RIGHT].min(axis=1), mine[mover.RIGHT : mover.FLOW_X].max(axis=1))


def _peers(flows: np.ndarray, clusters: int) -> Iterator[Tuple[Method, np.ndarray, float]]:
    """Each method's labels and CPU time.

    K-means and Ward know only Euclid's distance, so for another they cluster the rows of the distance matrix.
    """
    from sklearn.cluster import AgglomerativeClustering, KMeans
    from sklearn.manifold import MDS, TSNE, Isomap
    from sklearn.metrics import pairwise_distances
    from sklearn.preprocessing import scale

    count = flows.shape[1]
    reductions = {
        None: None,
        "isomap": Isomap(n_neighbors=min(5, count - 1), metric="precomputed"),
        "mds": MDS(dissimilarity="precomputed", n_init=1, random_state=0),
        "t-sne": TSNE(
            perplexity=min(30, count / 3), metric="precomputed", init="random", method="exact", random_state=0
        ),
    }
    enough = count >= max(_FEWEST_FLOWS, clusters)
    middles = (flows[mover.LEFT : mover.RIGHT] + flows[mover.RIGHT : mover.FLOW_X]) / 2
    features = np.vstack([middles, flows[mover.FLOW_X : mover.WEIGHT]]).T
    for distance in ("euclidean", "manhattan", "mahalanobis"):
        for reduction, reducer in reductions.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a few flows often make a graph in pieces
                began_s = time.thread_time()
                if enough:
                    points = scale(features)
                    how = {"VI": np.linalg.pinv(np.cov(points.T))} if distance == "mahalanobis" else {}
                    apart = np.nan_to_num(pairwise_distances(points, metric=distance, **how))
                    points = (
                        reducer.fit_transform(apart)
                        if reducer
                        else points
                        if distance == "euclidean"
                        else apart
                    )
                    apart = pairwise_distances(points) if reducer else apart
                shared_s, found = time.thread_time() - began_s, []
                for algorithm, model in (
                    ("k-means", KMeans(clusters, n_init=3, random_state=0)),
                    ("ward", AgglomerativeClustering(clusters, linkage="ward")),
                    ("average", AgglomerativeClustering(clusters, linkage="average", metric="precomputed")),
                ):
                    began_s, labels = time.thread_time(), np.zeros(count, int)
                    if enough:
                        labels = model.fit_predict(apart if algorithm == "average" else points)
                    found.append(
                        ((algorithm, distance, reduction), labels, shared_s + time.thread_time() - began_s)
                    )
            yield from found
