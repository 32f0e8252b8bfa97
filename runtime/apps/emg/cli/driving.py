"""`jink emg drive`."""

import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Optional, Tuple

import click

from ....cli.options import emit_json, settings_without
from ....common.console import nonblocking_output
from ....errors import InputError
from ....settings import REFLEX_SECTIONS
from ..settings import BridgeSettings
from .common import (
    FILE,
    MOVED_WARNING,
    StatusLine,
    check_sim_only,
    common_options,
    level_bars,
    model_option,
    model_path,
    play_option,
    simulated_arm,
)

if TYPE_CHECKING:
    from .....models.gestures.model import GestureModel
    from ....service.status import Notifier
    from ..driving import DriveState, DriveTick
    from ..emulators.simulation import EmulatedDevices
    from ..myo.bracelet import Bracelet
    from ..nxt.brick import Brick

_REDRAW_S = 0.19  # every fourth decision


@click.command()
@model_option
@click.option(
    "--record", type=FILE, metavar="FILE.mcap", help="Record the signal and commands to this new file."
)
@click.option("--wait", is_flag=True, help="Wait for devices that are not there yet, as the service does.")
@play_option
@common_options
def drive(
    model: Optional[Path],
    record: Optional[Path],
    wait: bool,
    play: Tuple[Path, ...],
    sim: bool,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Drive the car by gesture, until Ctrl-C. Nothing moves until you have rested for a second.

    With --sim the arm makes each gesture once, or plays the FILEs, and then the command ends.
    """
    check_sim_only(sim, play=play)
    ignored = [*REFLEX_SECTIONS, "view", "animat", *["record"] * wait]  # as a service, it must start
    settings = settings_without(ignored, config, assignments, {"bridge.model": model})

    from .....models.gestures.decoder import Decoder
    from ....common.process import stop_on_signals
    from ....record.recorder import Recorder
    from ....service.status import Notifier
    from .. import driving, topics
    from ..myo.bracelet import Bracelet
    from ..nxt.brick import Brick

    loaded = _load_or_train(settings.bridge, sim, play)
    decoder = Decoder(loaded)
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals())
        stack.enter_context(nonblocking_output())
        notifier = stack.enter_context(closing(Notifier()))
        emulated = stack.enter_context(_emulated_devices(settings.bridge, loaded, play)) if sim else None
        bridge = emulated.settings if emulated else settings.bridge
        bracelet = stack.enter_context(Bracelet(bridge.myo, wait=wait))
        brick = stack.enter_context(Brick(bridge.nxt, wait=wait))
        recorder = stack.enter_context(Recorder("emg", topics.ALL, settings.record, record))
        stack.callback(brick.stop)  # before the recorder, which may take a while to close
        bracelet.buzz()
        brick.beep()
        notifier.ready("waiting for rest")
        dashboard = _Dashboard(bracelet, brick, notifier, as_json)
        for tick in topics.recorded(driving.drive(bracelet, decoder, brick, bridge), recorder, bridge):
            if stop or (emulated and emulated.finished):
                break
            dashboard.show(tick)
        notifier.stopping()

    if not as_json:
        dashboard.line.say(
            f"Stopped. {bracelet.lost_packets} packets lost, {bracelet.unknown_packets} not understood."
        )
        if emulated:
            positions = ", ".join(f"{name} {degrees}" for name, degrees in brick.position_deg.items())
            click.echo(f"The emulated motors stand at {positions} degrees.")


def _emulated_devices(
    bridge: BridgeSettings, model: "GestureModel", play: Tuple[Path, ...]
) -> "EmulatedDevices":
    import numpy as np

    from ..emulators.simulation import EmulatedDevices, demo_cues, perform
    from ..files.reading import read_all

    takes = read_all(play) if play else [perform(model.examples, demo_cues(model.gestures))]
    return EmulatedDevices(bridge, np.concatenate([take.counts for take in takes]))


def _load_or_train(bridge: BridgeSettings, sim: bool, play: Tuple[Path, ...]) -> "GestureModel":
    from .....models.gestures.training import train
    from ..model_file import check_can_drive, load_to_drive

    if bridge.model or not sim:
        return load_to_drive(model_path(bridge), bridge.commands)
    origin = str(play[0]) if play else "bridge.commands"
    try:
        model = train(simulated_arm(bridge, play))
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    check_can_drive(model, bridge.commands, origin)
    return model


def _status_text(state: "DriveState") -> str:
    if state.problem:
        return f"stopped: {state.problem}"
    if not state.unlocked:
        return "locked: rest for 1 s"
    return state.command.replace("_", " ").upper() if state.command else "standing"


class _Dashboard:
    """Tells the user, and systemd, what the car is doing."""

    def __init__(self, bracelet: "Bracelet", brick: "Brick", notifier: "Notifier", as_json: bool) -> None:
        self.line = StatusLine()
        self._bracelet, self._brick, self._notifier, self._as_json = bracelet, brick, notifier, as_json
        self._state: Optional[DriveState] = None
        self._last_status, self._drawn_s, self._warned = "", -math.inf, False

    def show(self, tick: "DriveTick") -> None:
        self._notifier.alive()
        if tick.state != self._state:
            self._state = tick.state
            self._report(tick)
        if tick.seems_moved and not self._warned:
            self._warned = True
            self.line.warn(MOVED_WARNING)
        if self.line.shown and not self._as_json and tick.time_s > self._drawn_s + _REDRAW_S:
            self._drawn_s = tick.time_s
            self._draw(tick)

    def _report(self, tick: "DriveTick") -> None:
        status = _status_text(tick.state)
        self._notifier.status(status)
        if self._as_json:
            emit_json({"t": round(tick.time_s, 3), **tick.state._asdict()})
        elif status != self._last_status and (tick.state.problem or not self.line.shown):
            self.line.say(f"{tick.time_s:7.2f} s  {status}")
        self._last_status = status

    def _draw(self, tick: "DriveTick") -> None:
        state, bracelet, brick = tick.state, self._bracelet, self._brick
        guess = "no signal" if state.label is None else state.label + "?" * (not state.confident)
        health = [
            bracelet.rate_hz and f"{bracelet.rate_hz:.0f} Hz",
            f"{bracelet.lost_packets} lost",
            bracelet.battery_percent and f"{bracelet.battery_percent}%",
            brick.battery_v and f"{brick.battery_v:.1f} V",
        ]
        status = "reconnecting" if state.problem else _status_text(state)
        figures = ", ".join(map(str, filter(None, health)))
        self.line.draw(f"{level_bars(tick.burst.counts)} {guess:<12} {status:<21} {figures}")
