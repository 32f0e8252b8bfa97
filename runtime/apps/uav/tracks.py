"""Boxes of drones: non-maximum suppression, tracking in the image, and drawing."""

import math
from bisect import bisect
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

import cv2
import numpy as np

MAX_DRONES = 64
_CONFIDENCE_DECAY_S = 3.0
_MAX_COAST_S = 1.1
_MAX_ODDS_GAIN = 12  # on a tracked detection
_MIN_CONFIDENCE = 0.45  # below this a track gives no gain
_SMOOTHING_S = 0.1  # time constant of a track's velocity; frames closer than this are fast
_NEW_TRACK_ODDS, _FAST_NEW_TRACK_ODDS = 0.6, 0.35  # a single frame proves less

_Entry = Tuple[float, int, complex, float]  # a detection's x, row, centre and size
BOX_COLOUR = (40, 40, 255)


class Drone(NamedTuple):
    """A box in pixels from the picture's corner, and a score from 0 to 1."""

    x: float
    y: float
    width: float
    height: float
    score: float

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def size_px(self) -> float:
        return math.hypot(self.width, self.height)

    def at(self, centre: complex) -> "Drone":
        return self._replace(x=centre.real - self.width / 2, y=centre.imag - self.height / 2)

    def overlaps(self, other: "Drone") -> bool:
        """Whether either box contains the other's centre, with a small margin."""
        off = other.centre - self.centre
        return any(
            abs(off.real) < 0.6 * box.width + 2 and abs(off.imag) < 0.6 * box.height + 2
            for box in (self, other)
        )


def non_maximum_suppression(detections: Sequence[Drone]) -> List[Drone]:
    """Greedy NMS: keeps one box for each object, which is often detected at several scales.

    It has the best score, and the largest of the boxes that score nearly as well.
    """
    kept: List[Drone] = []
    spans: List[Tuple[float, float]] = []  # centre and radius in x, to reject most pairs quickly
    for detection in sorted(detections, key=lambda each: (-each.score, each)):
        span = x, radius = detection.centre.real, 0.6 * detection.width + 2
        for number, (other_x, other_radius) in enumerate(spans):
            if abs(x - other_x) > radius + other_radius or not detection.overlaps(other := kept[number]):
                continue
            is_larger = detection.width * detection.height > other.width * other.height
            if is_larger and detection.score > 0.85 * other.score:
                kept[number], spans[number] = detection._replace(score=other.score), span
            break
        else:
            if len(kept) == MAX_DRONES:
                break
            kept.append(detection)
            spans.append(span)
    return kept


class _BoxTrack:
    """A constant-velocity track, with a confidence that decays."""

    def __init__(self, time_s: float, detection: Drone) -> None:
        self.time_s = time_s
        self.last = detection
        self.centre = detection.centre
        self.confidence = detection.score
        self.velocity = 0j  # pixels a second

    def likelihood(self, time_s: float, entries: Sequence[_Entry]) -> Iterator[Tuple[int, float]]:
        """Yields (row, likelihood from 0 to 1) for each of the sorted entries within a 3-sigma gate.

        Sigma scales with the box: a drone manoeuvres by a multiple of its own size, whatever the lens.
        """
        elapsed_s, own_px = time_s - self.time_s, self.last.size_px
        displacement = self.velocity * min(elapsed_s, 0.5)
        predicted = self.centre + 0.8 * displacement
        sigma_px = (own_px + 12) * (0.3 + 2.2 * elapsed_s) + 0.4 * abs(displacement)
        first, end = (bisect(entries, (predicted.real + side * sigma_px,)) for side in (-3, 3))
        for _, row, centre, size_px in entries[first:end]:
            if (off := abs(centre - predicted) / sigma_px) <= 3:
                yield row, math.exp(-(off**2 + (math.log(size_px / own_px) / 0.8) ** 2) / 2)

    def update(self, time_s: float, detection: Drone) -> float:
        """Updates the track, and returns its prior confidence from 0 to 1.

        It takes raw scores only, so that the boost it gives cannot feed back.
        """
        elapsed_s = time_s - self.time_s
        confidence = self.confidence * math.exp(-elapsed_s / _CONFIDENCE_DECAY_S)
        alpha = elapsed_s / (elapsed_s + _SMOOTHING_S)
        self.velocity += alpha * ((detection.centre - self.centre) / elapsed_s - self.velocity)
        self.confidence = confidence + alpha * max(detection.score - confidence, 0)
        self.time_s, self.last, self.centre = time_s, detection, detection.centre
        return max(confidence - _MIN_CONFIDENCE, 0) / (1 - _MIN_CONFIDENCE)


class DroneTracker:
    """Rescores detections by their tracks, so that a drone seen clearly is kept when it grows faint."""

    def __init__(self) -> None:
        self._tracks: List[_BoxTrack] = []
        self._time_s = -math.inf

    def update(self, time_s: float, detections: Sequence[Drone]) -> List[Drone]:
        """Returns the frame's detections with their new scores, best first."""
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        tracks = [track for track in self._tracks if elapsed_s > 0 and time_s - track.time_s < _MAX_COAST_S]
        matches, drones = _associate(time_s, tracks, detections), []
        for row, detection in enumerate(detections):
            if row in matches:
                track, likelihood = matches[row]
                odds_gain = 1 + _MAX_ODDS_GAIN * likelihood * track.update(time_s, detection)
            else:
                tracks.append(_BoxTrack(time_s, detection))
                odds_gain = _FAST_NEW_TRACK_ODDS if 0 < elapsed_s < _SMOOTHING_S else _NEW_TRACK_ODDS
            drones.append(_scale_odds(detection, odds_gain))
        self._tracks = sorted(tracks, key=lambda track: -track.confidence)[:MAX_DRONES]
        return sorted(drones, key=lambda each: -each.score)


def _associate(
    time_s: float, tracks: Sequence[_BoxTrack], detections: Sequence[Drone]
) -> Dict[int, Tuple[_BoxTrack, float]]:
    """Greedy data association, likeliest pair first. Maps a detection's row to (track, likelihood)."""
    entries = sorted(
        (each.centre.real, row, each.centre, each.size_px) for row, each in enumerate(detections)
    )
    pairs = [
        (likelihood * track.confidence * detections[row].score, likelihood, row, number)
        for number, track in enumerate(tracks)
        for row, likelihood in track.likelihood(time_s, entries)
        if likelihood > 0.02
    ]
    matches, taken = {}, set()
    for _, likelihood, row, number in sorted(pairs, reverse=True):
        if row not in matches and number not in taken:
            matches[row] = tracks[number], likelihood
            taken.add(number)
    return matches


def _scale_odds(drone: Drone, odds_gain: float) -> Drone:
    score = min(drone.score, 0.995)  # or nothing could tell two certain ones apart
    return drone._replace(score=odds_gain * score / (odds_gain * score + 1 - score))


def draw_boxes(picture: np.ndarray, drones: Sequence[Drone]) -> np.ndarray:
    """Draws the boxes and scores in place, with a gap so as not to cover the drones."""
    stroke = 1 + picture.shape[1] // 1200
    gap = 3 * stroke
    for x, y, width, height, score in drones:
        left, top, bottom = int(x) - gap, int(y) - gap, int(y + height) + gap
        cv2.rectangle(picture, (left, top), (int(x + width) + gap, bottom), BOX_COLOUR, stroke)
        baseline = top - gap if top > 14 * stroke else bottom + 12 * stroke
        cv2.putText(
            picture,
            f"{score:.2f}",
            (left, baseline),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.4 * stroke,
            BOX_COLOUR,
            stroke,
        )
    return picture
