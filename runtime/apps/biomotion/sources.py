"""The action in a user's BVH file, and a classifier for some."""

from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence

import numpy as np

from ....models.biomotion.experiment import Experiment
from ....models.biomotion.kick import built_in_kick
from ....models.biomotion.observer import ActionClassifier
from ....models.biomotion.takes import Action, Take, find_action
from ....models.biomotion.training import train
from ....models.biomotion.watching import PointLights, seen_from_front
from ...errors import InputError
from .bvh import LONGEST_S, read_take
from .keypoints import read_keypoints
from .model_file import load_model

# From `jink biomotion train -o FILE`, with no takes; the second with `--players 1`.
DEFAULT_MODEL, KICK_MODEL = Path(__file__).with_name("kicks.json"), Path(__file__).with_name("kick.json")
PLAYERS = 1000
_PLAYERS_RIDGE = 0.03  # strong, since the fine points of made-up kicks are not those of real ones


def read_action(
    path: Optional[Path], limb: Optional[str] = None, heading_deg: Optional[float] = None
) -> Action:
    """Without a path, the built-in kick."""
    try:
        return find_action(read_take(path) if path else built_in_kick().take, limb, heading_deg)
    except ValueError as error:
        raise InputError(f"{path or 'the built-in kick'}: {error}") from None


def read_actions(paths: Sequence[Path], limb: Optional[str] = None) -> List[Action]:
    """Takes of one action."""
    actions = [read_action(path, limb) for path in paths]
    for path, action in zip(paths, actions):
        if action.limb != actions[0].limb:
            raise InputError(
                f"{path}: a {action.limb} moves fastest, but in {paths[0]} a {actions[0].limb}; "
                "give takes of one action, or say which with --limb"
            )
    return actions


def train_on(
    paths: Sequence[Path], limb: Optional[str], rotation: bool, players: int = PLAYERS
) -> ActionClassifier:
    """Without paths, on the built-in kick as so many players might do it."""
    if paths:
        return train(read_actions(paths, limb), rotation)
    if limb == "hand":
        raise InputError("--limb hand: only a kick is built in; give takes of the action to train on")
    if players == 1:
        return train([built_in_kick()], rotation)
    return train([built_in_kick(style) for style in range(players)], rotation, _PLAYERS_RIDGE)


def experiment_on(action: Optional[Action] = None, rotation: bool = True) -> Experiment:
    """As in the paper, the observer has learnt the very action that it is tested on: by default the kick."""
    if action is None and rotation:
        return Experiment(built_in_kick(), load_model(KICK_MODEL))
    action = action or built_in_kick()
    return Experiment(action, train([action], rotation))


SLOWEST_HZ = 10
_TABLES = (".csv", ".tsv", ".txt")
_VIEWS = ("the front", "+X", "behind", "-X")


class PointLightSource(NamedTuple):
    lights: PointLights
    strike_s: Optional[float] = None  # these are known only in three dimensions, and the observer is not told
    angle_deg: Optional[float] = None
    view: str = _VIEWS[0]


def read_source(
    path: Optional[Path],
    limb: Optional[str],
    angle_deg: Optional[float] = None,
    heading_deg: Optional[float] = None,
    fps: Optional[float] = None,
) -> PointLightSource:
    """Without a path, the built-in kick."""
    if path is None or path.suffix.lower() == ".bvh":
        if fps is not None:
            raise InputError("--fps: motion capture states its own rate; drop --fps")
        if angle_deg is not None or path is None:
            action, angle_deg = read_action(path, limb, heading_deg), angle_deg or 0.0
            showing = PointLightSource(seen_from_front(action.aimed(angle_deg)), action.strike_s, angle_deg)
        else:
            showing = _as_recorded(read_take(path), limb, heading_deg)
    elif angle_deg is not None or heading_deg is not None:
        raise InputError(f"{path}: only a BVH file can be turned; drop --angle and --heading")
    elif path.suffix.lower() in _TABLES:
        showing = PointLightSource(read_keypoints(path, fps))
    else:
        from .video import read_footage  # only a video needs OpenCV

        showing = PointLightSource(read_footage(path, fps, LONGEST_S))
    times_s = showing.lights.times_s
    if np.median(np.diff(times_s)) > 1.02 / SLOWEST_HZ:
        raise InputError(f"{path}: under {SLOWEST_HZ} frames a second; give times in seconds, or use --fps")
    if times_s[-1] > LONGEST_S:
        raise InputError(f"{path}: longer than {LONGEST_S // 60} minutes; cut out the action")
    return showing


def _as_recorded(take: Take, limb: Optional[str], heading_deg: Optional[float]) -> PointLightSource:
    """The viewer stands on the axis that the ball goes nearest to, as a goalkeeper would."""
    try:
        action = find_action(take, limb, heading_deg)
    except ValueError:  # it may have been cut before the strike
        return PointLightSource(seen_from_front(take))
    quarters = round(action.heading_deg / 90)
    angle_deg = action.heading_deg - 90 * quarters
    return PointLightSource(
        seen_from_front(action.aimed(angle_deg)), action.strike_s, angle_deg, _VIEWS[quarters % 4]
    )
