"""Loads what the commands are given: actions, a classifier for them, and point-light displays."""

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
from .bvh import MAX_S, read_take
from .keypoints import read_keypoints
from .model_file import load_model

# From `jink biomotion train -o FILE`, with no takes; the second with `--players 1`.
DEFAULT_MODEL, KICK_MODEL = Path(__file__).with_name("kicks.json"), Path(__file__).with_name("kick.json")
PLAYERS = 1000
_PLAYERS_RIDGE = 0.03  # strong, since the fine points of made-up kicks are not those of real ones


MIN_RATE_HZ = 10
_TABLES = (".csv", ".tsv", ".txt")
_VIEWS = ("the front", "+X", "behind", "-X")


def read_action(
    path: Optional[Path], limb: Optional[str] = None, heading_deg: Optional[float] = None
) -> Action:
    """Reads the action in a BVH file, or without a path the built-in kick."""
    try:
        return find_action(read_take(path) if path else built_in_kick().take, limb, heading_deg)
    except ValueError as error:
        raise InputError(f"{path or 'the built-in kick'}: {error}") from None


def read_actions(paths: Sequence[Path], limb: Optional[str] = None) -> List[Action]:
    """Reads several takes, and checks that the same limb acts in each."""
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
    """Trains on BVH files, or without any on variations of the built-in kick."""
    if paths:
        return train(read_actions(paths, limb), rotation)
    if limb == "hand":
        raise InputError("--limb hand: only a kick is built in; give takes of the action to train on")
    if players == 1:
        return train([built_in_kick()], rotation)
    return train([built_in_kick(style) for style in range(players)], rotation, _PLAYERS_RIDGE)


def experiment_on(action: Optional[Action] = None, rotation: bool = True) -> Experiment:
    """Sets up the experiment. As in the paper, the observer is trained on the action that it is shown."""
    if action is None and rotation:
        return Experiment(built_in_kick(), load_model(KICK_MODEL))
    action = action or built_in_kick()
    return Experiment(action, train([action], rotation))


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
    """Reads a BVH file, a table of keypoints or a video; without a path, the built-in kick."""
    if path is None or path.suffix.lower() == ".bvh":
        if fps is not None:
            raise InputError("--fps: motion capture states its own rate; drop --fps")
        if angle_deg is not None or path is None:
            action, angle_deg = read_action(path, limb, heading_deg), angle_deg or 0.0
            stimulus = PointLightSource(seen_from_front(action.aimed(angle_deg)), action.strike_s, angle_deg)
        else:
            stimulus = _as_recorded(read_take(path), limb, heading_deg)
    elif angle_deg is not None or heading_deg is not None:
        raise InputError(f"{path}: only a BVH file can be turned; drop --angle and --heading")
    elif path.suffix.lower() in _TABLES:
        stimulus = PointLightSource(read_keypoints(path, fps))
    else:
        from .video import read_video  # only a video needs OpenCV

        stimulus = PointLightSource(read_video(path, fps, MAX_S))
    times_s = stimulus.lights.times_s
    if np.median(np.diff(times_s)) > 1.02 / MIN_RATE_HZ:
        raise InputError(f"{path}: under {MIN_RATE_HZ} frames a second; give times in seconds, or use --fps")
    if times_s[-1] > MAX_S:
        raise InputError(f"{path}: longer than {MAX_S // 60} minutes; cut out the action")
    return stimulus


def _as_recorded(take: Take, limb: Optional[str], heading_deg: Optional[float]) -> PointLightSource:
    """Views a take from the axis that the ball goes nearest to, as a goalkeeper would."""
    try:
        action = find_action(take, limb, heading_deg)
    except ValueError:  # it may have been cut before the strike
        return PointLightSource(seen_from_front(take))
    quarters = round(action.heading_deg / 90)
    angle_deg = action.heading_deg - 90 * quarters
    return PointLightSource(
        seen_from_front(action.aimed(angle_deg)), action.strike_s, angle_deg, _VIEWS[quarters % 4]
    )
