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
    from .run_log import Trail

SIM_S, LONGEST_S = 120, 86_400


@click.command("animat")
@click.option("--sim", is_flag=True, help="Drive a simulated crocodile in an arena with food.")
@click.option("--real-time", is_flag=True, help="With --sim: through the driver and an emulated brick.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, LONGEST_S, min_open=True),
    help=f"How long it lives.  [default: {SIM_S} with --sim, or else until Ctrl-C]",
)
@click.option("--naive", is_flag=True, help="Skip the lesson, so that it has to learn as it goes.")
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
        raise InputError(f"--seconds cannot be nan; give a number up to {LONGEST_S}")
    settings = settings_without((*REFLEX_SECTIONS, "view"), config, assignments)
    picture = PictureFile(output, "animat")
    seconds, clocked = seconds or (SIM_S if sim else None), real_time or not sim

    from ...common.process import stop_on_signals
    from ...record.recorder import Recorder
    from . import controller as runs
    from . import run_log as topics
    from .arena import Arena, SimulatedRobot
    from .brain import TICK_S, Brain
    from .controller import Animat, Robot
    from .run_log import Trail

    arena = Arena(seed, settings.bridge.car, settings.animat.jaws_deg) if sim else None
    keeping = msgspec.structs.replace(settings.record, folder=None) if sim else settings.record
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals())
        if clocked:
            stack.enter_context(nonblocking_output())
        robot: Robot = SimulatedRobot(arena) if arena and not real_time else _brick(stack, settings, arena)
        brain = Brain(seed)
        if not naive:
            brain.learn()
        trail = Trail(brain.network.time_ms)
        recorder = stack.enter_context(
            Recorder("animat", [topics.TICK], keeping, record, blocking=not clocked)
        )
        stack.callback(robot.drive, {})  # before the recorder, which may take a while to close
        animat = Animat(brain, robot, settings.animat, settings.bridge.car)
        moments = runs.in_real_time(animat) if clocked else runs.at_full_speed(animat)
        ticks = max(round(seconds / TICK_S), 1) if seconds else None
        for moment in _told(topics.recorded(islice(moments, ticks), recorder), arena, as_json):
            trail.add(moment, arena.pose if arena else moment.pose)
            if stop:
                break

    from .run_log import draw_run

    picture.save(draw_run(trail, arena))
    _sum_up(trail, arena, output, as_json)


def _brick(stack: ExitStack, settings: Settings, arena: "Optional[Arena]") -> "Brick":
    from ..emg.nxt.brick import Brick
    from .controller import BrickInArena

    nxt = settings.bridge.nxt
    if arena:
        emulated = stack.enter_context(BrickInArena(arena)).settings
        nxt = msgspec.structs.replace(emulated, travel_deg=nxt.travel_deg)
    elif not (nxt.address or nxt.port):
        raise InputError("no brick is bound; run `jink emg bind` and give its --config, or try --sim")
    brick = stack.enter_context(Brick(nxt, settings.animat.sonar_port, settings.animat.touch_port or None))
    brick.beep()
    return brick


def _told(moments: "Iterator[AnimatTick]", arena: "Optional[Arena]", as_json: bool) -> "Iterator[AnimatTick]":
    """Passes them on, and prints what happens."""

    def say(event: str, text: str, **more: Any) -> None:
        if as_json:
            emit_json({"t": round(moment.time_s, 2), "event": event, **more})
        else:
            click.echo(f"{moment.time_s:8.2f} s  {text}")

    doubt, eaten = None, 0
    for moment in moments:
        if moment.doubt != doubt:
            doubt = moment.doubt
            if doubt:
                say("stands", f"stands: {doubt}", doubt=doubt)
            else:
                say("searches", "searches")
        if moment.bites and (as_json or not arena):
            say("bites", "bites")
        if arena and len(arena.eaten) > eaten:
            eaten += 1
            say("eats", f"eats food number {eaten}", eaten=eaten)
        yield moment


def _sum_up(trail: "Trail", arena: "Optional[Arena]", output: Path, as_json: bool) -> None:
    if as_json:
        lived = {"seconds": round(trail.time_s, 2), "travelled_m": round(trail.travelled_m, 2)}
        emit_json(
            {**lived, "bites": len(trail.bites), "eaten": arena and len(arena.eaten), "picture": output}
        )
        return
    meals = f", {len(arena.eaten)} of {len(arena.eaten) + len(arena.food)} pieces eaten" if arena else ""
    click.echo(
        f"\n{trail.time_s:.0f} s: {trail.travelled_m:.1f} m travelled, {len(trail.bites)} bites{meals}."
    )
    click.echo(f"The spike raster and the path are in {output}")
