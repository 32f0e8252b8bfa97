"""`jink score clusters`: Optical Flow Clustering beside scikit-learn's methods, by its paper's measures."""

import itertools
import math
import time
import warnings
from collections import defaultdict
from statistics import fmean
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

import click
import cv2
import numpy as np

from ..kernels.flow import moving_tiles
from ..kernels.flow.clustering import FAINT, cluster_flows
from ..runtime.camera.frame import Frame, Rig
from ..runtime.cli.options import json_option
from ..runtime.cli.scene_options import held_out_seed_option
from ..runtime.errors import InputError
from ..runtime.perception.detectors.mono import Flow
from ..runtime.sim.scenes.geometry import project
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import Scene, make_scene
from . import harness
from .cli import count_option
from .harness import Column, Record
from .inputs import left_only

# The inputs: pairs of frames of a ball in flight, with its exact pixels and their motion

PAIRS_PER_THROW = 8  # as the paper took
_TTC_S = np.arange(0.5, 0.149, -0.01)
_MAX_TRIES = 500


class FlowPair(NamedTuple):
    rig: Rig
    before: Frame
    now: Frame
    ball: np.ndarray  # bool [y, x], now
    flow_px: np.ndarray  # [pixel of the ball, (x, y)]: how its outline moved and grew. Its spin is left out.


def pairs_of_throws(throws: int, first_seed: int, options: SimOptions) -> Iterator[FlowPair]:
    """Frame pairs from the first seeds that throw a ball which is wholly in view for long enough."""
    seeds = itertools.count(first_seed)
    for _ in range(throws):
        for seed in itertools.islice(seeds, _MAX_TRIES):
            scene = make_scene("throw", seed, options)
            times_s = [t for t in scene.objects[0].contact_s - _TTC_S if _is_wholly_in_view(scene, t)]
            if scene.objects[0].shape == "ball" and len(times_s) >= 2 * PAIRS_PER_THROW:
                break
        else:
            raise InputError("no thrown ball stays in this camera's view; give a larger --size or --fps")
        for index in np.linspace(0, len(times_s) - 1, PAIRS_PER_THROW).astype(int):
            yield _pair(scene, times_s[index])


def _is_wholly_in_view(scene: Scene, time_s: float) -> bool:
    rig, boxes = scene.rig, [scene.truth(time_s - age_s)[0].box for age_s in (0, 1 / scene.fps)]
    return time_s - 1 / scene.fps >= scene.objects[0].launch_s and all(
        box and min(box[:2]) > 0 and box[0] + box[2] < rig.width - 1 and box[1] + box[3] < rig.height - 1
        for box in boxes
    )


def _projected(scene: Scene, time_s: float) -> Tuple[np.ndarray, float]:
    *pixel, depth_m = project(scene.rig, scene.pose(time_s), scene.objects[0].position(time_s))
    return np.array(pixel), depth_m


def _pair(scene: Scene, time_s: float) -> FlowPair:
    rig, times_s = left_only(scene), (time_s - 1 / scene.fps, time_s)
    before, now = (Frame(each_s, scene.render(each_s).left.copy(), None) for each_s in times_s)
    (before_px, before_m), (ball_px, depth_m) = (_projected(scene, each_s) for each_s in times_s)
    pixels, centre_px = np.dstack(np.meshgrid(np.arange(rig.width), np.arange(rig.height))), rig[3:5]
    rays = np.dstack([(pixels - centre_px) / rig.focal_px, np.ones(pixels.shape[:2])])
    ball_m = depth_m * np.append((ball_px - centre_px) / rig.focal_px, 1)
    off_m2 = ball_m @ ball_m - (rays @ ball_m) ** 2 / (rays * rays).sum(axis=2)
    ball = off_m2 < scene.objects[0].radius_m ** 2
    return FlowPair(
        rig, before, now, ball, ball_px - before_px + (pixels[ball] - ball_px) * (1 - depth_m / before_m)
    )


# The measures and the contenders

Method = Tuple[str, Optional[str], Optional[str]]  # the algorithm, the distance and the reduction
OFC: Method = ("ofc", None, None)
_MIN_FLOWS = 5  # fewer are one cluster: the reductions need neighbours


class RegionScore(NamedTuple):
    """The paper's equations 15 and 16. Distances are shares of the picture's diagonal."""

    tp: float
    fp: float
    fp_performance: Optional[float]  # undefined for a region that misses the object


def score_region(box: Iterable[float], truth: np.ndarray) -> RegionScore:
    left, top, right, bottom = (round(side) for side in box)
    inside, area = truth[top:bottom, left:right], int(truth.sum())
    away_px = cv2.distanceTransform((~truth).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    hits, spill = int(inside.sum()), float(away_px[top:bottom, left:right].sum()) / math.hypot(*truth.shape)
    return RegionScore(hits / area, (inside.size - hits) / area, spill / hits if hits else None)


def compare(pairs: Iterable[FlowPair], clusters: Optional[int]) -> List[Record]:
    """Each method's means, the best TP first. Without a number of `clusters` the peers are left out."""
    rows: Dict[Method, List[Tuple[RegionScore, float]]] = defaultdict(list)
    for pair in pairs:
        flow = Flow(pair.rig)
        flow.update(pair.before)
        flow.update(pair.now)
        arguments, began_s = flow.plan.step(cluster_flows, 1, 1).arguments, time.thread_time()
        cluster_flows(*arguments)
        taken_s = time.thread_time() - began_s
        rows[OFC].append((score_region(flow.regions[0, :4], pair.ball), taken_s))
        flows = flow.plan.movers[:, : flow.plan.count[0]]
        flows = flows[:, flows[moving_tiles.WEIGHT] > 0]
        for method, labels, taken_s in _peers(flows, clusters) if clusters else ():
            box = _incoming_box(flows, labels) * int(flow.plan.scale)
            rows[method].append((score_region(box, pair.ball), taken_s))
    return sorted((_means(method, row) for method, row in rows.items()), key=lambda means: -means["tp"])


def _means(method: Method, row: List[Tuple[RegionScore, float]]) -> Record:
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


def _incoming_box(flows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The box of the cluster with the most weight, as the kernel chooses and draws it."""
    if not labels.size:
        return np.zeros(4)
    members = flows[:, labels == np.bincount(labels, flows[moving_tiles.WEIGHT]).argmax()]
    members = members[:, FAINT * members[moving_tiles.WEIGHT] >= members[moving_tiles.WEIGHT].max()]
    return np.append(
        members[moving_tiles.LEFT : moving_tiles.RIGHT].min(axis=1),
        members[moving_tiles.RIGHT : moving_tiles.FLOW_X].max(axis=1),
    )


def _peers(flows: np.ndarray, clusters: int) -> Iterator[Tuple[Method, np.ndarray, float]]:
    """Each method's labels and CPU time.

    K-means and Ward are Euclidean only, so for another metric they cluster the rows of the distance matrix.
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
    enough = count >= max(_MIN_FLOWS, clusters)
    centres = (
        flows[moving_tiles.LEFT : moving_tiles.RIGHT] + flows[moving_tiles.RIGHT : moving_tiles.FLOW_X]
    ) / 2
    features = np.vstack([centres, flows[moving_tiles.FLOW_X : moving_tiles.WEIGHT]]).T
    for distance in ("euclidean", "manhattan", "mahalanobis"):
        for reduction, reducer in reductions.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a few flows often make a graph in pieces
                began_s = time.thread_time()
                if enough:
                    points = scale(features)
                    how = {"VI": np.linalg.pinv(np.cov(points.T))} if distance == "mahalanobis" else {}
                    distances = np.nan_to_num(pairwise_distances(points, metric=distance, **how))
                    if reducer:
                        points = reducer.fit_transform(distances)
                        distances = pairwise_distances(points)
                    elif distance != "euclidean":
                        points = distances
                shared_s, found = time.thread_time() - began_s, []
                for algorithm, model in (
                    ("k-means", KMeans(clusters, n_init=3, random_state=0)),
                    ("ward", AgglomerativeClustering(clusters, linkage="ward")),
                    ("average", AgglomerativeClustering(clusters, linkage="average", metric="precomputed")),
                ):
                    began_s, labels = time.thread_time(), np.zeros(count, int)
                    if enough:
                        labels = model.fit_predict(distances if algorithm == "average" else points)
                    found.append(
                        ((algorithm, distance, reduction), labels, shared_s + time.thread_time() - began_s)
                    )
            yield from found


_COLUMNS = (
    *(Column("", field) for field in ("algorithm", "distance", "reduction")),
    Column("TP", "tp", ".2f"),
    Column("FP", "fp", ".2f"),
    Column("FP perf", "fp_performance", ".4f"),
    Column("missed", "missed", "d"),
    Column("ms", "ms", ".3f"),
)
_LEGEND = """\
TP       the share of the ball that the incoming region covers (equation 15)
FP       the rest of the region, over the ball's area
FP perf  that rest's distances from the ball, in diagonals, over the area covered (equation 16)
missed   frames whose region misses the ball: their TP is 0, and they have no FP performance"""


@click.command("clusters")
@count_option("--throws", 25, 1, 1000, "Eight frames each.")
@held_out_seed_option
@click.option("--fps", default=30.0, show_default=True, help="Frames a second.")
@count_option("--clusters", 6, 2, 20, "How many the peers look for.")
@click.option("--peers/--no-peers", default=True, help="Score scikit-learn's methods too.")
@json_option
def score(throws: int, first_seed: int, fps: float, clusters: int, peers: bool, as_json: bool) -> None:
    """Measure how well each way of clustering flows finds a thrown ball."""
    pairs = pairs_of_throws(throws, first_seed, SimOptions(fps=fps))
    records = compare(
        harness.progress_bar(as_json, "frame", throws * PAIRS_PER_THROW, pairs), clusters if peers else None
    )
    harness.report(
        records,
        as_json,
        lambda rows: [harness.table(rows, _COLUMNS), f"{rows[0]['frames']} frames\n{_LEGEND}"],
    )
