"""What the checks look at. Whatever is slow to find out is found once, and only if a check asks."""

import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Optional

from ....deploy.boards import l4t_release
from ...errors import InputError
from ...settings import Settings
from ..status import Status

if TYPE_CHECKING:
    from ...flight.link import Link

HEARTBEAT_S, ANSWERS_S = 3.0, 3.0


class Board(ExitStack):
    """Use it in a `with` block. `root` goes before /dev, /etc, /proc, /sys and the like."""

    def __init__(self, settings: Settings, root: Path = Path("/"), status: Optional[Status] = None) -> None:
        super().__init__()
        self.settings, self.root = settings, root
        # A service that is running has the cameras and the link, so its word is taken for them.
        self.status = status if status and status.fresh else None
        self.link_refusal: Optional[InputError] = None

    @property
    def is_jetson(self) -> bool:
        return l4t_release(self.root) is not None

    @cached_property
    def link(self) -> Optional["Link"]:
        """After it has had time to hear everything. None, and `link_refusal`, if it cannot be opened."""
        from ...flight.listening import listen, listening

        try:
            link = self.enter_context(listening(self.settings.flight))
        except InputError as error:
            self.link_refusal = error
            return None
        if link.transport.selectable and listen(link, lambda: link.telemetry, HEARTBEAT_S):
            listen(link, lambda: self._has_said_all(link), ANSWERS_S)
        return link

    def _has_said_all(self, link: "Link") -> bool:
        vehicle = link.vehicle(time.monotonic())
        switch = vehicle.switch or not self.settings.flight.switch_channel
        parameters = link.telemetry and link.telemetry.parameters
        if not (link.telemetry and parameters) or parameters.missing():
            return False
        return bool(link.telemetry.settled(time.monotonic()) and vehicle.fresh and switch)
