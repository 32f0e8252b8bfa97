"""Gestures from the bracelet's samples."""

from pathlib import Path
from typing import List, Union

import numpy as np

from ..models.gestures.decoder import Decision, Decoder
from ..runtime.apps.emg.model_file import load_model
from ..runtime.errors import InputError


class GestureDecoder:
    """Decides every 50 ms, with a model from `jink emg train`."""

    def __init__(self, model: Union[str, Path]) -> None:
        self._decoder = Decoder(load_model(model))
        self.reset = self._decoder.reset

    def push(self, counts: np.ndarray) -> List[Decision]:
        """Takes any number of samples at 200 Hz, each a row of eight signed counts."""
        try:
            return self._decoder.push(counts)
        except ValueError as error:
            raise InputError(str(error)) from None
