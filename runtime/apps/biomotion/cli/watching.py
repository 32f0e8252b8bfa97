"""`jink biomotion watch`, `train` and `film`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Optional, Tuple

import click

from ....camera.settings import MAX_RATE_HZ
from ....cli.options import emit_json, json_option
from ....errors import InputError
from .options import (
    FILE,
    angle_option,
    heading_option,
    limb_option,
    number_option,
    rotation_option,
    was_given,
)

if TYPE_CHECKING:
    from .....models.biomotion.watching import Calls
    from ..sources import Showing

_SIDES = ("left", "right")
_SHOWN_S = (-1.0, -0.8, -0.6, -0.4, -0.3, -0.2, -0.15, -0.1, -0.05, 0.0)
_FILM_HZ = 60
_GUESS = 0.55  # a call with less confidence is not put as one


@click.command()
@click.argument("source", type=FILE)
@click.option("--model", type=FILE, metavar="FILE", help="From `jink biomotion train`.")
@click.option(
    "--train", "takes", multiple=True, type=FILE, metavar="BVH", help="Learn this take; repeatable."
)
@angle_option
@heading_option
@number_option("--fps", None, 10, MAX_RATE_HZ, "Frames a second, for a source without times.")
@rotation_option
@limb_option
@json_option
def watch(
    source: Path,
    model: Optional[Path],
    takes: Tuple[Path, ...],
    angle: Optional[float],
    heading: Optional[float],
    fps: Optional[float],
    rotation: bool,
    limb: Optional[str],
    as_json: bool,
) -> None:
    """Call the viewer's left or right, frame by frame, before the ball is struck.

    SOURCE is a BVH file, a CSV of keypoints, or a point-light video or folder of images, seen from the
    goal. Without --model or --train the observer knows only the built-in kick.
    """
    from .....models.biomotion.watching import watch as observe
    from ..actions import DEFAULT_MODEL, train_on
    from ..model_file import load_model
    from ..sources import read_showing

    if model and (takes or limb or not rotation):
        raise InputError("--model is trained already; drop --train, --limb and --no-rotation")
    classifier = (
        train_on(takes, limb, rotation)
        if takes or limb == "hand" or not rotation
        else load_model(model or DEFAULT_MODEL)
    )
    showing = read_showing(source, classifier.limb, angle, heading, fps)
    calls = observe(showing.lights, classifier)
    if not as_json:
        _tell(showing, calls)
        if not (model or takes):
            click.echo("This observer knows only the built-in kick. Real takes teach it better: see --train.")
        return
    rows = zip(showing.lights.times_s.tolist(), *(column.tolist() for column in calls))
    for frame, (time_s, right, confidence, struck) in enumerate(rows):
        emit_json(
            {
                "frame": frame,
                "t": round(time_s, 4),
                "side": _SIDES[right],
                "confidence": round(confidence, 3),
                "struck": struck,
                "to_strike_s": None if showing.strike_s is None else round(showing.strike_s - time_s, 4),
            }
        )


def _tell(showing: "Showing", calls: "Calls") -> None:
    times_s, strike_s = showing.lights.times_s, showing.strike_s
    if strike_s is not None:
        click.echo(
            f"Seen from {showing.view}, the ball leaves at {showing.angle_deg:+.1f}°, at {strike_s:.2f} s."
        )
    elif calls.struck.any():
        strike_s = float(times_s[(calls.struck[1:] > calls.struck[:-1]).nonzero()[0][-1] + 1])
        click.echo(f"The observer saw the strike at {strike_s:.2f} s.")
    end_s = times_s[-1] + 1e-3 if strike_s is None else strike_s
    frames = sorted({max(int(times_s.searchsorted(end_s + lead_s - 1e-6)) - 1, 0) for lead_s in _SHOWN_S})
    click.echo(f"{'frame':>7}{'t':>8}{'side':>7}{'confidence':>12}")
    for frame in frames:
        cells = f"{frame:>7}{times_s[frame]:>8.2f}{_SIDES[int(calls.right[frame])]:>7}"
        click.echo(f"{cells}{calls.confidence[frame]:>12.0%}")
    last, moment = frames[-1], "end" if strike_s is None else "strike"
    since = max((calls.right[:last] != calls.right[last]).nonzero()[0], default=-1) + 1
    if calls.confidence[last] < _GUESS:
        click.echo(f"\nThe observer cannot tell the side: it is only {calls.confidence[last]:.0%} sure.")
    else:
        click.echo(
            f"\nTo the viewer's {_SIDES[int(calls.right[last])]}, {calls.confidence[last]:.0%} sure, "
            f"and so called from {end_s - times_s[since]:.2f} s before the {moment}."
        )
    if not calls.struck.any():
        click.echo(
            "The observer saw no strike: the clip ends before it, or shows another action than it knows."
        )


@click.command()
@click.argument("takes", nargs=-1, type=FILE, metavar="[BVH]...")
@click.option("-o", "--output", required=True, type=FILE, metavar="MODEL", help="The model to write.")
@click.option(
    "--players",
    default=1000,
    show_default=True,
    type=click.IntRange(1, 5000),
    help="Without takes: how many.",
)
@rotation_option
@limb_option
@json_option
def train(
    takes: Tuple[Path, ...], output: Path, players: int, rotation: bool, limb: Optional[str], as_json: bool
) -> None:
    """Learn an action, such as a throw, from one take of it or more.

    Without takes, the built-in kick is learnt as many players might do it.
    """
    from ....common.outputs import check_output
    from ..actions import train_on
    from ..model_file import save_model

    if takes and was_given("players"):
        raise InputError("--players varies the built-in kick; drop it, or the takes")
    check_output(output, takes, overwrite=False)
    classifier = train_on(takes, limb, rotation, players)
    save_model(classifier, output)
    if as_json:
        emit_json({"model": output, "takes": len(takes), "limb": classifier.limb})
    else:
        click.echo(
            f"Learnt an action of the {classifier.limb}. "
            f"Next: `jink biomotion watch FILE --model {shlex.quote(str(output))}`."
        )


@click.command()
@click.argument("bvh", required=False, type=FILE)
@click.option("-o", "--output", required=True, type=FILE, metavar="VIDEO", help="The video to write.")
@angle_option
@heading_option
@limb_option
def film(
    bvh: Optional[Path], output: Path, angle: Optional[float], heading: Optional[float], limb: Optional[str]
) -> None:
    """Write the built-in kick, or a BVH file, as a point-light video."""
    import numpy as np

    from ....common.videos import VideoFile
    from .. import drawing
    from ..sources import read_showing

    if bvh and bvh.suffix.lower() != ".bvh":
        raise InputError(f"{bvh}: only motion capture can be filmed; give a .bvh file")
    video = VideoFile(output, [bvh] if bvh else [])
    lights = read_showing(bvh, limb, angle, heading).lights
    with video.writing(_FILM_HZ, drawing.WIDTH, drawing.HEIGHT) as write:
        for image in drawing.film(lights.at(np.arange(0, lights.times_s[-1], 1 / _FILM_HZ))):
            write(image)
    click.echo(f"Next: `jink biomotion watch {shlex.quote(str(output))}`.")
