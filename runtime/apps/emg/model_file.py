"""Loads and saves gesture models, and checks that one can drive the car."""

from pathlib import Path
from typing import Union

from ....models.gestures.model import GestureModel, from_bytes, is_model, to_bytes
from ....models.gestures.takes import REST
from ...common.files import atomic_write, check_output, read_bytes
from ...errors import InputError
from .settings import CommandSettings

LIMIT_MB = 64


def load_model(path: Union[str, Path]) -> GestureModel:
    try:
        return from_bytes(read_bytes(Path(path), LIMIT_MB))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def check_destination(path: Path) -> None:
    """Refuses to write over anything but another gesture model."""
    check_output(path, (), overwrite=True)
    if path.exists() and (data := read_bytes(path, LIMIT_MB)) and not is_model(data):
        raise InputError(f"{path}: exists, and is no gesture model; give another name")


def save_model(model: GestureModel, path: Path) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(to_bytes(model))


def load_to_drive(path: Path, commands: CommandSettings) -> GestureModel:
    model = load_model(path)
    check_can_drive(model, commands, str(path))
    return model


def check_can_drive(model: GestureModel, commands: CommandSettings, origin: str) -> None:
    if REST not in model.gestures:
        raise InputError(
            f"{origin}: no gesture is named rest, so nothing could stop the car; record and train with it"
        )
    if not commands.by_gesture().keys() & {name.casefold() for name in model.gestures}:
        raise InputError(
            f"{origin}: none of its gestures ({', '.join(model.gestures)}) gives a command; "
            "name them in the settings, as in --set bridge.commands.drive=NAME"
        )
