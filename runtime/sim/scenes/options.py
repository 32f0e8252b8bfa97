"""The kinds of scene and their options. Imports nothing slow, as `--help` reads it."""

from dataclasses import dataclass
from typing import List, Optional, Sequence, Tuple

from ...errors import InputError

BALLS = ("tennis", "golf", "foam", "beach", "kick")  # these fly through air, and the other throws in a vacuum
OBSTACLES = ("fence", "lattice", "branch", "drone")  # these stand still in the path, as a wall does
THREATS = ("throw", "double", "lob", "flyer", "wall", *BALLS, *OBSTACLES)
HARMLESS = ("miss", "recede", "cross", "hover", "fly", "turn", "flicker", "flyby", "wide")
TOUR = "tour"  # harmless too, and as long as is asked for
# A kind's place here, and a condition's below, seed its random streams: add new ones at the end.
KINDS = (*THREATS[:5], *HARMLESS[:8], TOUR, *BALLS, *OBSTACLES, "wide")
CONDITIONS = (
    *("snow", "rain", "insects", "leaves", "birds", "people", "crowd", "trees", "shadows", "glare"),
    *("grey", "dusk", "soft-lens", "tone-curves", "vibration", "repeats", "turned-eye", "isoluminant"),
)
MIXED = "mixed"  # each seed draws its own conditions
# Half threats and half harmless, in any twenty seeds in a row.
MIX = (
    *("throw", "miss", "lob", "cross", "throw", "hover", "double", "fly", "throw", "miss"),
    *("flyer", "turn", "throw", "recede", "lob", "flicker", "throw", "miss", "wall", "flyby"),
)
NEED_MOTION = ("wall", *OBSTACLES, "fly", "turn", TOUR)
STIMULI = (
    "paper-approach",
    "paper-approach-2",
    "paper-approach-3",
    "paper-recede",
    "paper-translate",
    "paper-elongate",
    "paper-shorten",
    "paper-grating",
)


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value:g}, which the simulator cannot do: give {low:g} to {high:g}")


@dataclass(frozen=True)
class SimOptions:
    """The camera's parameters, and limits on the scenario. Everything else is drawn from the seed."""

    width: int = 640
    height: int = 480
    fps: float = 60.0
    focal_px: float = 420.0
    baseline_m: float = 0.12
    rolling_shutter_s: float = 0.0  # from the top row's exposure to the bottom row's
    skew_s: float = 0.0  # how much later the right eye is exposed
    propellers: bool = False
    flight_s: Optional[Tuple[float, float]] = None  # shortest and longest, in place of the kind's own
    hovering: bool = False  # the camera shakes, but neither turns nor flies
    clean: bool = False  # no blur, noise, JPEG, vignetting, unequal gain or change of light
    visibility_m: Optional[float] = None  # haze leaves 5% of the light from this far; None is clear air
    bystanders: int = 0  # harmless objects, besides the kind's own
    tour_s: float = 30.0
    conditions: Tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_range("the width", self.width, 64, 4096)
        require_range("the height", self.height, 64, 4096)
        require_range("the frame rate", self.fps, 5, 500)
        require_range(
            "the focal length in pixels", self.focal_px, self.width / 5, 2 * min(self.width, 2 * self.height)
        )
        require_range("the baseline in metres", self.baseline_m, 0.01, 1)
        require_range("the rolling shutter in seconds", self.rolling_shutter_s, 0, min(0.04, 1 / self.fps))
        require_range("the skew in seconds", self.skew_s, -0.05, 0.05)
        require_range("the number of bystanders", self.bystanders, 0, 100)
        require_range("the tour's duration in seconds", self.tour_s, 1, 3600)
        for name in self.conditions:
            if name not in (*CONDITIONS, MIXED):
                raise InputError(
                    f"there is no condition {name!r}: choose from {', '.join(CONDITIONS)}, {MIXED}"
                )
        if self.visibility_m is not None:
            require_range("the visibility in metres", self.visibility_m, 2, 100_000)
        if self.flight_s is not None:
            require_range("the shortest flight in seconds", self.flight_s[0], 0.3, 2)
            require_range("the longest flight in seconds", self.flight_s[1], self.flight_s[0], 2)


def assign_kinds(kinds: Sequence[str], seeds: range, options: SimOptions) -> List[Tuple[str, int]]:
    """Pairs each seed with a kind of scene: from `kinds` in rotation, or from MIX if that is empty."""
    for kind in kinds:
        require_possible(kind, options)
    mix = kinds or [kind for kind in MIX if not (options.hovering and kind in NEED_MOTION)]
    return [(mix[seed % len(mix)], seed) for seed in seeds]


def require_possible(kind: str, options: SimOptions) -> None:
    if options.hovering and kind in NEED_MOTION:
        raise InputError(f"a {kind} scene needs a camera that moves: choose another kind, or do not hover")
