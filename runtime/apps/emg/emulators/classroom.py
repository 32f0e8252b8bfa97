"""What `--sim` puts in place of the hardware."""

from contextlib import ExitStack
from typing import Optional

import msgspec
import numpy as np

from .....models.gestures.takes import CHANNELS
from ..settings import BridgeSettings
from .myo import Band, MyoEmulator
from .nxt import NxtEmulator

_STILL = np.zeros((2, CHANNELS))


class Classroom(ExitStack):
    """A brick, the user's bracelet playing `counts`, and a neighbour's. `settings` bind the user's."""

    def __init__(
        self, settings: BridgeSettings, counts: Optional[np.ndarray] = None, speed: float = 1.0
    ) -> None:
        super().__init__()
        self.band = Band(_STILL if counts is None else counts)
        self.myo = self.enter_context(
            MyoEmulator(self.band, Band(_STILL, "C8:00:00:00:00:02", -75), speed=speed)
        )
        self.nxt = self.enter_context(NxtEmulator())
        nxt = msgspec.structs.replace(self.nxt.settings, travel_deg=settings.nxt.travel_deg)
        self.settings = msgspec.structs.replace(settings, myo=self.myo.settings, nxt=nxt)

    @property
    def played_out(self) -> bool:
        return self.band.played >= len(self.band.packets)
