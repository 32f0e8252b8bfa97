"""The bridge's part of `jink doctor`. Nothing here moves a motor."""

from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from ...errors import InputError
from ...service.doctor.checks import Finding, fail, ok, refused, skip, warn
from .settings import BridgeSettings

if TYPE_CHECKING:
    from ...service.doctor.checks import Board

LOW_PERCENT, LOW_V = 20, 6.8


def check(board: "Board") -> Iterator[Finding]:
    settings = board.settings.bridge
    if settings == BridgeSettings():
        yield skip("no bracelet or brick is set up")
        return
    # The animat needs only the brick.
    for part in (_bracelet, _brick, _model) if settings.myo.address or settings.model else (_brick,):
        try:
            yield part(settings)
        except InputError as error:
            finding = refused(error)
            # Busy is how a running bridge looks from here.
            yield finding._replace(level="warn") if getattr(error, "kind", "") == "busy" else finding


def _bracelet(settings: BridgeSettings) -> Finding:
    from .myo.bracelet import Bracelet

    with Bracelet(settings.myo) as bracelet:
        text = f"bracelet {bracelet.address}, battery {bracelet.battery_percent}%"
        return warn(text, "charge it") if (bracelet.battery_percent or 0) < LOW_PERCENT else ok(text)


def _brick(settings: BridgeSettings) -> Finding:
    from .devices import describe_brick

    brick, volts = describe_brick(settings.nxt.port, settings.nxt.address)
    text = f"brick {brick.address} on {brick.port}: {brick.detail}"
    return warn(text, "charge or change its batteries") if volts < LOW_V else ok(text)


def _model(settings: BridgeSettings) -> Finding:
    from .model_file import load_to_drive

    if settings.model is None:
        return fail(
            "no gesture model is set", "run `jink emg record` and `jink emg train`, then set bridge.model"
        )
    model = load_to_drive(Path(settings.model), settings.commands)
    return ok(f"gesture model {settings.model}: {len(model.gestures)} gestures")
