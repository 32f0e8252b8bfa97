"""`jink animat`."""

import math
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Optional, Tuple

import click
import msgspec

from ...cli.options import config_option, emit_json, json_option, picture_option, set_option, settings_without
from ...common.console import nonblocking_output
from ...common.files import PictureFile
from ...errors import InputError
from ...settings import REFLEX_SECTIONS, Settings

if TYPE_CHECKING:
    from ..emg.nxt.brick import Brick
    from .arena import Arena
    from .controller import AnimatTick
    from .run_log import RunSummary

SIM_S, MAX_S = 120, 86_400


@click.command("animat")
@click.option("--sim", is_flag=True, help="Drive a simulated crocodile in an arena with food.")
@click.option("--real-time", is_flag=True, help="With --sim: through the driver and an emulated brick.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, MAX_S, min_open=True),
    help=f"How long it runs.  [default: {SIM_S} with --sim, or else until Ctrl-C]",
)
@click.option("--naive", is_flag=True, help="Skip the training, so that it has to learn as it goes.")
@click.option(
    "--seed", default=0, show_default=True, type=click.IntRange(0), help="Of the network and the arena."
)
@click.option(
    "--record",
    type=click.Path(path_type=Path),
    metavar="FILE.mcap",
    help="Record every spike and command to this new file.",
)
@picture_option("animat.png")
@config_option
@set_option
@json_option
def command(
    sim: bool,
    real_time: bool,
    seconds: Optional[float],
    naive: bool,
    seed: int,
    record: Optional[Path],
    output: Path,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Let a spiking network drive the NXT crocodile, then draw its spikes and its path.

    It searches, walks up to what its sonar sees, and bites. Start it on the floor, with its jaws shut.
    """
    if real_time and not sim:
        raise InputError("--real-time is for the simulated crocodile; add --sim")
    if seconds is not None and math.isnan(seconds):
        raise InputError(f"--seconds cannot be nan; give a number up to {MAX_S}")
    settings = settings_without((*REFLEX_SECTIONS, "view"), config, assignments)
    picture = PictureFile(output, "animat")
    seconds, clocked = seconds or (SIM_S if sim else None), real_time or not sim

    from ...common.process import stop_on_signals
    from ...record.recorder import Recorder
    from .arena import Arena, SimulatedRobot
    from .brain import TICK_S, Brain
    from .controller import Animat, Robot, at_full_speed, in_real_time
    from .run_log import TICK, RunSummary, draw_run, recorded

    arena = Arena(seed, settings.bridge.car, settings.animat.jaws_deg) if sim else None
    recording = msgspec.structs.replace(settings.record, folder=None) if sim else settings.record
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals())
        if clocked:
            stack.enter_context(nonblocking_output())
        robot: Robot = SimulatedRobot(arena) if arena and not real_time else _brick(stack, settings, arena)
        brain = Brain(seed)
        if not naive:
            brain.learn()
        summary = RunSummary(brain.network.time_ms)
        recorder = stack.enter_context(Recorder("animat", [TICK], recording, record, blocking=not clocked))
        stack.callback(robot.drive, {})  # before the recorder, which may take a while to close
        animat = Animat(brain, robot, settings.animat, settings.bridge.car)
        ticks = in_real_time(animat) if clocked else at_full_speed(animat)
        count = max(round(seconds / TICK_S), 1) if seconds else None
        for tick in _print_events(recorded(islice(ticks, count), recorder), arena, as_json):
            summary.add(tick, arena.pose if arena else tick.pose)
            if stop:
                break

    picture.save(draw_run(summary, arena))
    _print_summary(summary, arena, output, as_json)


def _brick(stack: ExitStack, settings: Settings, arena: "Optional[Arena]") -> "Brick":
    from ..emg.nxt.brick import Brick
    from .arena import BrickInArena

    nxt = settings.bridge.nxt
    if arena:
        emulated = stack.enter_context(BrickInArena(arena)).settings
        nxt = msgspec.structs.replace(emulated, travel_deg=nxt.travel_deg)
    elif not (nxt.address or nxt.port):
        raise InputError("no brick is bound; run `jink emg bind` and give its --config, or try --sim")
    brick = stack.enter_context(Brick(nxt, settings.animat.sonar_port, settings.animat.touch_port or None))
    brick.beep()
    return brick


def _print_events(
    ticks: "Iterator[AnimatTick]", arena: "Optional[Arena]", as_json: bool
) -> "Iterator[AnimatTick]":
    """Prints what happens, and yields each tick."""

    def say(event: str, text: str, **more: Any) -> None:
        if as_json:
            emit_json({"t": round(tick.time_s, 2), "event": event, **more})
        else:
            click.echo(f"{tick.time_s:8.2f} s  {text}")

    stop_reason, eaten = None, 0
    for tick in ticks:
        if tick.stop_reason != stop_reason:
            stop_reason = tick.stop_reason
            if stop_reason:
                say("stands", f"stands: {stop_reason}", doubt=stop_reason)
            else:
                say("searches", "searches")
        if tick.bites and (as_json or not arena):
            say("bites", "bites")
        if arena and len(arena.eaten) > eaten:
            eaten += 1
            say("eats", f"eats food number {eaten}", eaten=eaten)
        yield tick


def _print_summary(summary: "RunSummary", arena: "Optional[Arena]", output: Path, as_json: bool) -> None:
    if as_json:
        totals = {"seconds": round(summary.time_s, 2), "travelled_m": round(summary.travelled_m, 2)}
        emit_json(
            {**totals, "bites": len(summary.bites), "eaten": arena and len(arena.eaten), "picture": output}
        )
        return
    meals = f", {len(arena.eaten)} of {len(arena.eaten) + len(arena.food)} pieces eaten" if arena else ""
    click.echo(
        f"\n{summary.time_s:.0f} s: {summary.travelled_m:.1f} m travelled, {len(summary.bites)} bites{meals}."
    )
    click.echo(f"The spike raster and the path are in {output}")
