"""Follows drones from frame to frame in the picture, so that one seen plainly is kept when it grows faint."""

import math
from bisect import bisect
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

import cv2
import numpy as np

MAX_DRONES = 64
_MEMORY_S = 3.0  # how long one plain sight counts for
_LOST_S = 1.1
_LIFT = 12  # the most by which a track multiplies a sighting's odds
_SURE = 0.45  # a track lifts nothing until it has scored this by itself
_GLIMPSE_S = 0.1  # a track's memory of its speed; frames that come faster than this are dense
_NEWCOMER, _DENSE_NEWCOMER = 0.6, 0.35  # one frame alone proves less: these multiply its odds

_Place = Tuple[float, int, complex, float]  # of a sighting: its x, its row, its centre and its size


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
        """Whether either holds the other's centre, with a little to spare."""
        off = other.centre - self.centre
        return any(
            abs(off.real) < 0.6 * box.width + 2 and abs(off.imag) < 0.6 * box.height + 2
            for box in (self, other)
        )


def non_maximum_suppression(sightings: Sequence[Drone]) -> List[Drone]:
    """One for each object, which is often found at several scales: the best score, and the fullest box."""
    kept: List[Drone] = []
    spans: List[Tuple[float, float]] = []  # each one's middle and reach along x, which rule most pairs out
    for sighting in sorted(sightings, key=lambda each: (-each.score, each)):
        span = x, reach = sighting.centre.real, 0.6 * sighting.width + 2
        for number, (other_x, other_reach) in enumerate(spans):
            if abs(x - other_x) > reach + other_reach or not sighting.overlaps(other := kept[number]):
                continue
            is_fuller = sighting.width * sighting.height > other.width * other.height
            if is_fuller and sighting.score > 0.85 * other.score:
                kept[number], spans[number] = sighting._replace(score=other.score), span
            break
        else:
            if len(kept) == MAX_DRONES:
                break
            kept.append(sighting)
            spans.append(span)
    return kept


class _Track:
    def __init__(self, time_s: float, sighting: Drone) -> None:
        self.time_s, self.last, self.centre, self.trust = time_s, sighting, sighting.centre, sighting.score
        self.velocity = 0j  # pixels a second

    def closeness(self, time_s: float, places: Sequence[_Place]) -> Iterator[Tuple[int, float]]:
        """From 0 to 1, for the row of each of the sorted places that is within reach.

        A drone manoeuvres by some multiple of its own size, whatever the lens.
        """
        after_s, own_px = time_s - self.time_s, self.last.size_px
        travel = self.velocity * min(after_s, 0.5)
        expected, sigma_px = (
            self.centre + 0.8 * travel,
            (own_px + 12) * (0.3 + 2.2 * after_s) + 0.4 * abs(travel),
        )
        first, end = (bisect(places, (expected.real + side * sigma_px,)) for side in (-3, 3))
        for _, row, centre, size_px in places[first:end]:
            if (off := abs(centre - expected) / sigma_px) <= 3:
                yield row, math.exp(-(off**2 + (math.log(size_px / own_px) / 0.8) ** 2) / 2)

    def update(self, time_s: float, sighting: Drone) -> float:
        """Returns how sure it was, from 0 to 1. Only unlifted scores feed it, so it cannot feed itself."""
        after_s = time_s - self.time_s
        trust, share = self.trust * math.exp(-after_s / _MEMORY_S), after_s / (after_s + _GLIMPSE_S)
        self.velocity += share * ((sighting.centre - self.centre) / after_s - self.velocity)
        self.trust = trust + share * max(sighting.score - trust, 0)
        self.time_s, self.last, self.centre = time_s, sighting, sighting.centre
        return max(trust - _SURE, 0) / (1 - _SURE)


class DroneTracker:
    def __init__(self) -> None:
        self._tracks: List[_Track] = []
        self._time_s = -math.inf

    def update(self, time_s: float, sightings: Sequence[Drone]) -> List[Drone]:
        """The sightings, scored again in the light of earlier frames, best first."""
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        tracks = [track for track in self._tracks if elapsed_s > 0 and time_s - track.time_s < _LOST_S]
        matches, drones = _matches(time_s, tracks, sightings), []
        for row, sighting in enumerate(sightings):
            if row in matches:
                track, closeness = matches[row]
                lift = 1 + _LIFT * closeness * track.update(time_s, sighting)
            else:
                tracks.append(_Track(time_s, sighting))
                lift = _DENSE_NEWCOMER if 0 < elapsed_s < _GLIMPSE_S else _NEWCOMER
            drones.append(_lifted(sighting, lift))
        self._tracks = sorted(tracks, key=lambda track: -track.trust)[:MAX_DRONES]
        return sorted(drones, key=lambda each: -each.score)


def _matches(
    time_s: float, tracks: Sequence[_Track], sightings: Sequence[Drone]
) -> Dict[int, Tuple[_Track, float]]:
    """Each sighting's track and closeness to it, the likeliest pairs first."""
    places = sorted((each.centre.real, row, each.centre, each.size_px) for row, each in enumerate(sightings))
    pairs = [
        (closeness * track.trust * sightings[row].score, closeness, row, number)
        for number, track in enumerate(tracks)
        for row, closeness in track.closeness(time_s, places)
        if closeness > 0.02
    ]
    matches, taken = {}, set()
    for _, closeness, row, number in sorted(pairs, reverse=True):
        if row not in matches and number not in taken:
            matches[row] = tracks[number], closeness
            taken.add(number)
    return matches


def _lifted(drone: Drone, lift: float) -> Drone:
    score = min(drone.score, 0.995)  # or nothing could tell two certain ones apart
    return drone._replace(score=lift * score / (lift * score + 1 - score))


INK = (40, 40, 255)


def draw_boxes(picture: np.ndarray, drones: Sequence[Drone]) -> np.ndarray:
    """Onto the picture itself, and clear of the drones."""
    stroke = 1 + picture.shape[1] // 1200
    gap = 3 * stroke
    for x, y, width, height, score in drones:
        left, top, bottom = int(x) - gap, int(y) - gap, int(y + height) + gap
        cv2.rectangle(picture, (left, top), (int(x + width) + gap, bottom), INK, stroke)
        baseline = top - gap if top > 14 * stroke else bottom + 12 * stroke
        cv2.putText(
            picture, f"{score:.2f}", (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.4 * stroke, INK, stroke
        )
    return picture
