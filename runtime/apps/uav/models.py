"""Opening the model that a user names."""

from pathlib import Path
from typing import Optional, Union

from ....models.uav.model import MAX_MB, Model, decode, general_model
from ...common.files import read_bytes
from ...errors import InputError


def load_model(path: Optional[Union[str, Path]]) -> Model:
    """The general model, if none is named."""
    if path is None:
        return general_model()
    try:
        return decode(read_bytes(Path(path), MAX_MB))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
