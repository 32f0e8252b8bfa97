"""`jink sim`, which writes scenes, and `jink copter`, a simulated aircraft for trying `jink run`."""

import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Dict, Optional, Tuple

import click

from ..errors import InputError
from ..sim.aircraft.airframes import AIRFRAMES
from ..sim.scenes.options import KINDS, STIMULI, SimOptions, assign_kinds
from .options import emit_json, json_option
from .scene_options import MAX_SEEDS, read_backdrop, scene_options, sim_options

_LISTED = 20
_KINDS = (*KINDS, *STIMULI)


@click.command("sim")
@click.argument("output", default="scenes", type=click.Path(path_type=Path))
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(_KINDS, case_sensitive=False),
    metavar="KIND",
    help=f"Repeatable; seeds take them in turn. One of {', '.join(_KINDS)}.  [default: a fixed mix]",
)
@click.option("--seeds", type=click.IntRange(1, MAX_SEEDS), help="How many scenes.  [default: one a kind]")
@click.option("--first-seed", "--seed", default=0, show_default=True, type=click.IntRange(0, 10**12))
@click.option(
    "--layout", default="images", show_default=True, type=click.Choice(("images", "videos", "side-by-side"))
)
@scene_options
@click.option("--object-grey", type=float, help="For the paper's stimuli, from 0 to 1.  [default: 0]")
@click.option("--background-grey", type=float, help="For the paper's stimuli.  [default: 0.5]")
@click.option("--noise-variance", type=float, help="For the paper's stimuli.  [default: 0]")
@click.option("--leftward", is_flag=True, help="For the paper's stimuli: move the other way.")
@json_option
def command(
    output: Path,
    kinds: Tuple[str, ...],
    seeds: Optional[int],
    first_seed: int,
    layout: str,
    jobs: Optional[int],
    as_json: bool,
    **flags: Any,
) -> None:
    """Write seeded stereo scenes with exact truth, one folder each under OUTPUT (scenes)."""
    options = sim_options(flags)
    stimulus = _stimulus_options(kinds, flags)
    scenes = assign_kinds(kinds, range(first_seed, first_seed + (seeds or len(kinds) or 1)), options)
    for scene in scenes:
        if _folder(output, scene).exists():
            raise InputError(
                f"{_folder(output, scene)} exists already: choose another folder or --first-seed"
            )
    backdrop = read_backdrop(flags["backdrop"])
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{output}: cannot be made a folder ({error.strerror}); choose another") from None

    from ..sim.workers import has_idle_cores, map_scenes

    work = partial(_write, output, layout, options, backdrop, stimulus, has_idle_cores(scenes, jobs))
    written = map_scenes(work, scenes, jobs, quiet=as_json)
    if as_json:
        for record in written:
            emit_json(record)
        return
    for record in written[:_LISTED]:
        click.echo(f"{record['frames']:>5} frames  {record['folder']}")
    if len(written) > _LISTED:
        click.echo(f"and {len(written) - _LISTED} more in {output}")
    click.echo(f"\nNext: {written[0]['replay']}")


def _stimulus_options(kinds: Tuple[str, ...], flags: Dict[str, Any]) -> Dict[str, Any]:
    """Refuses a flag that none of the kinds would heed."""
    given = {flag: value for flag, value in flags.items() if value not in (None, ()) and value is not False}
    own = {"object_grey", "background_grey", "noise_variance", "leftward"}
    shared = {"focal": "focal_px", "baseline": "baseline_m"}
    papers = [kind in STIMULI for kind in kinds] or [False]
    for flag in given.keys() - shared.keys():
        if all(paper != (flag in own) for paper in papers):
            whose = "only to" if flag in own else "to no"
            raise InputError(
                f"--{flag.replace('_', '-')} applies {whose} paper-* kinds: drop it, or change --kind"
            )
    return {shared.get(flag, flag): value for flag, value in given.items() if flag in own or flag in shared}


def _folder(output: Path, scene: Tuple[str, int]) -> Path:
    return output / f"{scene[0]}-{scene[1]:06}"


def _write(
    output: Path,
    layout: str,
    options: SimOptions,
    backdrop: Any,
    stimulus: Dict[str, Any],
    spread: bool,
    scene: Tuple[str, int],
) -> Dict[str, Any]:
    from ..sim.scenes.export import write_scene
    from ..sim.scenes.scene import make_scene
    from ..sim.scenes.stimuli import LgmdStimulus

    footage = (
        LgmdStimulus(*scene, **stimulus) if scene[0] in STIMULI else make_scene(*scene, options, backdrop)
    )
    return write_scene(footage, _folder(output, scene), layout, spread)


_TICK_S = 0.004


@click.command("copter")
@click.option("--airframe", default="copter-tuned", show_default=True, type=click.Choice(list(AIRFRAMES)))
@click.option("--port", default=14570, show_default=True, type=click.IntRange(1024, 65535))
def copter(airframe: str, port: int) -> None:
    """Hover a simulated aircraft on this computer, until Ctrl-C.

    It prints what a ground station would show, and where it is at each change of mode.
    """
    from ..sim.aircraft.autopilot import Autopilot
    from ..sim.aircraft.autopilot_port import AutopilotPort
    from ..sim.aircraft.copter import Copter

    autopilot = Autopilot(Copter(AIRFRAMES[airframe]))
    with closing(AutopilotPort(autopilot, f"udpin:127.0.0.1:{port}")) as link, suppress(KeyboardInterrupt):
        click.echo(f"{airframe} is hovering. Give `jink run` --autopilot udpout:127.0.0.1:{port}")
        began_s, mode, start_m = time.monotonic(), autopilot.mode, autopilot.copter.state.position_m
        while True:
            link.advance(time.monotonic() - began_s)
            while link.received:
                time_s, message = link.received.popleft()
                if message.get_type() == "STATUSTEXT":
                    click.echo(f"{time_s:7.2f} s  {message.text}")
            if autopilot.mode != mode:
                mode, now_m = autopilot.mode, autopilot.copter.state.position_m
                north_m, east_m, down_m = (now - start for now, start in zip(now_m, start_m))
                place = f"{north_m:+.1f} m north, {east_m:+.1f} east, {-down_m:+.1f} up"
                click.echo(f"{autopilot.time_s:7.2f} s  {autopilot.mode_name} at {place}")
            time.sleep(_TICK_S)
