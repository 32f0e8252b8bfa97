"""The simulated inputs that benchmarks share: frames rendered ahead, and a copter hovering on a real link."""

import itertools
from contextlib import contextmanager
from typing import Iterator, List, Mapping, Optional, Sequence, Tuple, TypeVar

import numpy as np

from ..runtime.camera.frame import Frame, Rig
from ..runtime.flight import log_queue
from ..runtime.flight.settings import FlightSettings
from ..runtime.sim.aircraft.airframes import AIRFRAMES
from ..runtime.sim.aircraft.autopilot import Autopilot
from ..runtime.sim.aircraft.copter import Copter
from ..runtime.sim.aircraft.lockstep import Lockstep
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import Scene, make_scene
from .harness import Contender, Round

KINDS = ("throw", "turn", "double", "fly", "lob", "hover")  # of the scenes that are timed
FIRST_SEED = 900_000  # far from any seed that the detector was tuned or scored on
_WARM_UP_FRAMES = 2  # at each scene's start, where nothing has a past to compare with
_BATCH_BYTES = 120_000_000  # a second at the default size
_SCENE_GAP_S = 60.0  # on the frames' clock, so that every contender starts afresh
_CUT_S = 0.5  # the same in flight, where only the tracker needs to
_LINK_UP_S = 3.0
_BARREL = -0.02  # radial distortion so slight that ideal frames pass for captured ones

Item = TypeVar("Item")
StereoPair = Tuple[np.ndarray, np.ndarray]


def max_batch_frames(options: SimOptions) -> int:
    """How many stereo frames may be rendered ahead."""
    return _BATCH_BYTES // (6 * options.width * options.height)


def scene_batches(index: int, options: SimOptions, max_frames: int) -> Iterator[List[Frame]]:
    """The first frames of the timed scene with this index, rendered ahead in lists of bounded size."""
    scene = make_scene(KINDS[index % len(KINDS)], FIRST_SEED + index, options)
    frames = itertools.islice(scene.frames(), max_frames)
    size = max(max_batch_frames(options), _WARM_UP_FRAMES + 1)
    while batch := [
        Frame(time_s + index * _SCENE_GAP_S, np.array(left), np.array(right))
        for time_s, left, right in itertools.islice(frames, size)
    ]:
        yield batch


def stereo_rounds(
    contenders: Mapping[str, Contender], options: SimOptions, frame_count: int
) -> Iterator[Round]:
    """Rounds that time `frame_count` stereo frames in all, from one scene after another."""
    for index in itertools.count():
        warm_up = _WARM_UP_FRAMES
        for batch in scene_batches(index, options, frame_count + warm_up):
            yield Round(contenders, batch, warm_up)
            frame_count, warm_up = frame_count - (len(batch) - warm_up), 0
        if frame_count == 0:
            return


def rendered(scene: Scene, max_frames: Optional[int] = None) -> List[StereoPair]:
    return [(np.array(a), np.array(b)) for _, a, b in itertools.islice(scene.frames(), max_frames)]


def ping_pong(items: Sequence[Item], count: int) -> List[Item]:
    """`count` items, played forwards and backwards in turn so that the picture never jumps."""
    return list(itertools.islice(itertools.cycle([*items, *items[-2:0:-1]]), count))


def left_only(scene: Scene) -> Rig:
    """Stops a scene rendering its right eye, and returns the left one's true rig."""
    scene.eyes = 1
    return scene.rig._replace(baseline_m=0.0)


def with_lenses(rig: Rig) -> Rig:
    """The rig with a little lens distortion, so that its frames have to be rectified."""
    centre_px = np.array([rig.centre_x_px, rig.centre_y_px])
    off_px = np.dstack(np.meshgrid(np.arange(rig.width), np.arange(rig.height))) - centre_px
    source_px = centre_px + off_px * (1 + _BARREL * (off_px**2).sum(axis=2, keepdims=True) / rig.focal_px**2)
    return rig._replace(source_px=np.array([source_px] * rig.eyes, np.float32))


@contextmanager
def hovering(settings: FlightSettings) -> Iterator[Lockstep]:
    """A simulated copter whose link is up. What jink tells its pilot is not printed."""

    def discard(_: object) -> bool:
        return False

    log_queue.log.addFilter(discard)
    try:
        with Lockstep(Autopilot(Copter(AIRFRAMES["copter-tuned"])), settings) as world:
            world.advance(_LINK_UP_S)
            yield world
    finally:
        log_queue.log.removeFilter(discard)


def camera_frames(
    world: Lockstep, clips: Sequence[Sequence[StereoPair]], fps: float
) -> Iterator[Tuple[int, float, Frame]]:
    """Plays the clips in turn without end, as the copter flies on. Yields number, time and frame."""
    numbers = itertools.count()
    for cuts, clip in enumerate(itertools.cycle(filter(None, clips))):
        for pair, number in zip(clip, numbers):
            time_s = _LINK_UP_S + number / fps
            world.advance(time_s)
            yield number, time_s, Frame(time_s + cuts * _CUT_S, *pair)
