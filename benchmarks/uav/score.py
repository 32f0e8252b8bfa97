"""Hit rates on clips: learn from three frames, and take the strongest box of each of the others."""

import statistics
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Sequence

from ...models.uav.training.compositing import add_haze
from ...models.uav.training.train import train
from ...runtime.apps.uav.clips import AnnotatedFrame, Box
from ...runtime.apps.uav.spotter import Spotter
from ...runtime.apps.uav.tracks import Drone
from .peers import HistogramContrast, SpectralResidual

# Each takes the frames to learn from, and their width and height.
SPOTTERS: Dict[str, Callable[..., Any]] = {
    "jink": lambda frames, width, height: Spotter(width, height, train([frames])),
    "general": lambda frames, *size: Spotter(*size),
    "paper": lambda frames, width, height: Spotter(width, height, train([frames], "paper"), 0),
    "spectral-residual": lambda *_: SpectralResidual(),
    "histogram-contrast": lambda *_: HistogramContrast(),
}


class Tally(NamedTuple):
    """Over the frames that were scored."""

    hits: List[bool]  # for each that has a drone
    distances_px: List[float]  # from the strongest box to the nearest drone, where there are both
    strays: List[int]  # how many boxes lie on no drone

    def figures(self) -> Dict[str, Optional[float]]:
        return {
            "frames": len(self.hits),
            "hits": sum(self.hits),
            "hit_rate": statistics.fmean(self.hits) if self.hits else None,
            "median_px": statistics.median(self.distances_px) if self.distances_px else None,
            "strays_per_frame": statistics.fmean(self.strays) if self.strays else None,
        }


def pooled(tallies: Sequence[Tally]) -> Tally:
    return Tally(*([item for part in parts for item in part] for parts in zip(*tallies)))


def is_hit(drone: Drone, boxes: Sequence[Box]) -> bool:
    return any(
        0 <= drone.centre.real - x <= wide and 0 <= drone.centre.imag - y <= tall
        for x, y, wide, tall in boxes
    )


def score_clip(
    names: Sequence[str],
    transmission: float,
    lessons: Sequence[AnnotatedFrame],
    frames: Iterable[AnnotatedFrame],
) -> Dict[str, Tally]:
    """Haze lies on the lessons too. They are watched with the other frames, but not scored."""
    lessons = [frame._replace(picture=add_haze(frame.picture, transmission)) for frame in lessons]
    spotters = {name: SPOTTERS[name](lessons, *lessons[0].picture.shape[1::-1]) for name in names}
    tallies, learnt_s = {name: Tally([], [], []) for name in names}, {frame.time_s for frame in lessons}
    for time_s, clear, boxes in frames:
        picture = add_haze(clear, transmission)
        for name, spotter in spotters.items():
            drones, tally = spotter.find(picture, time_s), tallies[name]
            if time_s in learnt_s:
                continue
            tally.strays.append(sum(not is_hit(drone, boxes) for drone in drones))
            if boxes:
                tally.hits.append(bool(drones) and is_hit(drones[0], boxes))
            if boxes and drones:
                tally.distances_px.append(min(abs(drones[0].centre - Drone(*box, 1).centre) for box in boxes))
    return tallies
