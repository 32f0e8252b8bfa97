"""The action in a user's BVH file, and a classifier for some."""

from pathlib import Path
from typing import List, Optional, Sequence

from ....models.biomotion.classifier import Classifier
from ....models.biomotion.experiment import Experiment
from ....models.biomotion.kick import built_in_kick
from ....models.biomotion.takes import Action, find_action
from ....models.biomotion.training import train
from ...errors import InputError
from .model_file import load_model
from .skeleton import read_take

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
) -> Classifier:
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
