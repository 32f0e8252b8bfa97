"""`jink biomotion`: trials, fit, watch, train and film."""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Optional, Sequence, Tuple

import click

from ...camera.settings import MAX_RATE_HZ
from ...cli.options import emit_json, json_option, picture_option, with_progress
from ...common.files import PictureFile
from ...errors import InputError

if TYPE_CHECKING:
    from ....models.biomotion.fitting import ObserverFit
    from ....models.biomotion.watching import Judgements
    from .observers import Person
    from .sources import PointLightSource

FILE = click.Path(path_type=Path)
_PARAMETERS = "k", "tau", "noise", "onset"
_FIT_TOLERANCE = 0.15  # a fit that misses a measure by more is marked
_SIDES = ("left", "right")
_SHOWN_S = (-1.0, -0.8, -0.6, -0.4, -0.3, -0.2, -0.15, -0.1, -0.05, 0.0)
_FILM_HZ = 60
_MIN_CONFIDENCE = 0.55  # a call with less confidence is not put as one


class Number(click.FloatRange):
    """Unlike click's, it refuses NaN."""

    def convert(self, value: Any, param: Optional[click.Parameter], ctx: Optional[click.Context]) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.DEFAULT


def number_option(name: str, default: Optional[float], low: float, high: float, text: str) -> Any:
    return click.option(
        name, default=default, show_default=True, type=Number(low, high), metavar="N", help=text
    )


rotation_option = click.option(
    "--rotation/--no-rotation", default=True, help="Use the rotation detectors, as by default."
)
limb_option = click.option(
    "--limb", type=click.Choice(["foot", "hand"]), help="What sends the ball. By default the faster."
)
seed_option = click.option(
    "--seed", default=0, show_default=True, type=click.IntRange(0), metavar="N", help="Of the noise."
)
heading_option = number_option(
    "--heading", None, -180, 180, "The ball's true direction in the BVH file, in degrees from +Z towards +X."
)
angle_option = number_option(
    "--angle", None, -45, 45, "Turn a BVH file so that the ball goes this many degrees to the viewer's right."
)


def _check_bvh_options(bvh: Optional[Path], *options: object) -> None:
    if bvh is None and any(option is not None for option in options):
        raise InputError("--limb and --heading describe a BVH file; give one, or drop them")


@click.command()
@click.argument("bvh", required=False, type=FILE)
@number_option("--k", 4.0, 0.1, 256, "The inhibitory gain.")
@number_option("--tau", 0.03, 0.005, 1, "The decision neurons' time constant, in seconds.")
@number_option("--noise", 0.03, 0, 1, "The pattern neurons' noise.")
@number_option("--onset", 1.22, 0.05, 5, "When adaptation starts, in seconds.")
@click.option(
    "--sessions", default=1, show_default=True, type=click.IntRange(1, 1000), help="Each of 960 trials."
)
@rotation_option
@limb_option
@heading_option
@seed_option
@picture_option("psychometric.png")
@json_option
def trials(
    bvh: Optional[Path],
    k: float,
    tau: float,
    noise: float,
    onset: float,
    sessions: int,
    rotation: bool,
    limb: Optional[str],
    heading: Optional[float],
    seed: int,
    output: Path,
    as_json: bool,
) -> None:
    """Run the 960-trial experiment, and draw the psychometric curve.

    The stimulus is the built-in kick, or the action in a BVH file. With --json, only -o draws.
    """
    from ....models.biomotion.experiment import ANGLES_DEG
    from ....models.biomotion.observer import Observer
    from .sources import experiment_on, read_action

    _check_bvh_options(bvh, limb, heading)
    picture = PictureFile(output, "biomotion trials") if was_given("output") or not as_json else None
    action = read_action(bvh, limb, heading) if bvh else None
    result = experiment_on(action, rotation).run(Observer(k, tau, noise, onset), seed, sessions)
    if as_json:
        emit_json({**result._asdict(), "angles_deg": ANGLES_DEG})
    else:
        if action:
            click.echo(
                f"The {action.limb} strikes at {action.strike_s:.2f} s, heading {action.heading_deg:+.1f}°."
            )
        click.echo("angle    " + "".join(f"{angle_deg:>6g}°" for angle_deg in ANGLES_DEG))
        click.echo("correct  " + "".join(f"{share:>7.0%}" for share in result.accuracy))
        threshold = f"{result.threshold_deg:.2f}°" if result.threshold_deg <= 90 else "not reached"
        click.echo(
            f"\n{result.trials} trials: threshold {threshold}, slope {result.slope:.3f}, "
            f"reaction time {result.reaction_s:.3f} s"
        )
        if not ANGLES_DEG[0] <= result.threshold_deg <= ANGLES_DEG[-1]:
            click.echo("The curve does not cross 75% within these angles: any threshold is extrapolated.")
    if picture:
        from .drawing import plot_curve

        picture.save(plot_curve(result, f"k = {k:g}, τ = {tau:g} s, δ = {noise:g}, onset {onset:g} s"))
        if not as_json:
            click.echo(
                f"The curve is in {output}. Next: `jink biomotion fit` finds parameters for real people."
            )


@click.command()
@click.argument("csv", required=False, type=FILE)
@click.option(
    "--bvh", type=FILE, metavar="FILE", help="The action that they saw. By default the built-in kick."
)
@rotation_option
@limb_option
@seed_option
@json_option
def fit(
    csv: Optional[Path], bvh: Optional[Path], rotation: bool, limb: Optional[str], seed: int, as_json: bool
) -> None:
    """Find k, tau, the noise and the onset for each observer.

    CSV has the header observer,threshold_deg,slope,reaction_s. Without it, the paper's athletes are fitted.
    """
    from ....models.biomotion.fitting import Fitter
    from ...common.process import parallel_map
    from .observers import ATHLETES, read_observers
    from .sources import experiment_on, read_action

    _check_bvh_options(bvh, limb)
    people = read_observers(csv or ATHLETES)
    fitter = Fitter(experiment_on(read_action(bvh, limb) if bvh else None, rotation), seed)
    fits = parallel_map(lambda person: fitter.fit(*person[1:]), people)
    if as_json:
        for person, each in zip(people, fits):
            emit_json(_fit_as_json(person, each))
        return
    _print_fits(people, list(with_progress(fits, len(people), "observer")))
    same = [
        *([str(bvh)] if bvh else []),
        *(["--limb", limb] if limb else []),
        *([] if rotation else ["--no-rotation"]),
    ]
    again = shlex.join(["jink", "biomotion", "trials", *same])
    click.echo(f"\nNext: give a row's parameters to `{again}` to draw its curve.")


def _is_near(person: "Person", fit: "ObserverFit") -> bool:
    return all(abs(ours / theirs - 1) <= _FIT_TOLERANCE for theirs, ours in zip(person[1:], fit.result[:3]))


def _fit_as_json(person: "Person", fit: "ObserverFit") -> Dict[str, Any]:
    measures = person._fields[1:]
    return {
        "observer": person.name,
        **dict(zip(_PARAMETERS, fit.observer)),
        **dict(zip(measures, fit.result)),
        "observed": dict(zip(measures, person[1:])),
        "near": _is_near(person, fit),
    }


def _print_fits(people: Sequence["Person"], fits: Sequence["ObserverFit"]) -> None:
    from ....models.biomotion.fitting import rank_correlations

    click.echo(f"{'':<44}{'threshold':>16}{'slope':>16}{'reaction s':>16}")
    titles = "".join(f"{name:>8}" for name in _PARAMETERS) + f"{'person':>9}{'model':>7}" * 3
    click.echo(f"{'observer':<12}{titles}")
    for person, fit in zip(people, fits):
        name = "".join(letter if letter.isprintable() else "?" for letter in person.name)
        cells = "".join(f"{value:>8g}" for value in fit.observer)
        cells += "".join(f"{theirs:>9.3f}{ours:>7.3f}" for theirs, ours in zip(person[1:], fit.result[:3]))
        click.echo(f"{name:<12}{cells}{'' if _is_near(person, fit) else ' *'}")
    if len(people) > 2:
        correlations = rank_correlations([person[1:] for person in people], fits)
        click.echo(f"{'Spearman':<44}" + "".join(f"{value:>16.3f}" for value in correlations))
    if not all(map(_is_near, people, fits)):
        click.echo(
            f"\n* The model comes no nearer than {_FIT_TOLERANCE:.0%} to one of this person's measures."
        )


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
    """Call left or right, frame by frame, before the ball is struck.

    SOURCE is a BVH file, a CSV of keypoints, or a point-light video or folder of images, seen from the
    goal, whose left and right are meant. Without --model or --train the observer knows only the built-in
    kick.
    """
    from ....models.biomotion.watching import watch as observe
    from .model_file import load_model
    from .sources import DEFAULT_MODEL, read_source, train_on

    if model and (takes or limb or not rotation):
        raise InputError("--model is trained already; drop --train, --limb and --no-rotation")
    classifier = (
        train_on(takes, limb, rotation)
        if takes or limb == "hand" or not rotation
        else load_model(model or DEFAULT_MODEL)
    )
    stimulus = read_source(source, classifier.limb, angle, heading, fps)
    judgements = observe(stimulus.lights, classifier)
    if not as_json:
        _print_judgements(stimulus, judgements)
        if not (model or takes):
            click.echo("This observer knows only the built-in kick. Real takes teach it better: see --train.")
        return
    rows = zip(stimulus.lights.times_s.tolist(), *(column.tolist() for column in judgements))
    for frame, (time_s, right, confidence, struck) in enumerate(rows):
        emit_json(
            {
                "frame": frame,
                "t": round(time_s, 4),
                "side": _SIDES[right],
                "confidence": round(confidence, 3),
                "struck": struck,
                "to_strike_s": None if stimulus.strike_s is None else round(stimulus.strike_s - time_s, 4),
            }
        )


def _print_judgements(stimulus: "PointLightSource", judgements: "Judgements") -> None:
    times_s, strike_s = stimulus.lights.times_s, stimulus.strike_s
    if strike_s is not None:
        click.echo(
            f"Seen from {stimulus.view}, the ball leaves at {stimulus.angle_deg:+.1f}°, at {strike_s:.2f} s."
        )
    elif judgements.struck.any():
        strike_s = float(times_s[(judgements.struck[1:] > judgements.struck[:-1]).nonzero()[0][-1] + 1])
        click.echo(f"The observer saw the strike at {strike_s:.2f} s.")
    end_s = times_s[-1] + 1e-3 if strike_s is None else strike_s
    frames = sorted({max(int(times_s.searchsorted(end_s + lead_s - 1e-6)) - 1, 0) for lead_s in _SHOWN_S})
    click.echo(f"{'frame':>7}{'t':>8}{'side':>7}{'confidence':>12}")
    for frame in frames:
        cells = f"{frame:>7}{times_s[frame]:>8.2f}{_SIDES[int(judgements.right[frame])]:>7}"
        click.echo(f"{cells}{judgements.confidence[frame]:>12.0%}")
    last, moment = frames[-1], "end" if strike_s is None else "strike"
    since = max((judgements.right[:last] != judgements.right[last]).nonzero()[0], default=-1) + 1
    if judgements.confidence[last] < _MIN_CONFIDENCE:
        click.echo(f"\nThe observer cannot tell the side: it is only {judgements.confidence[last]:.0%} sure.")
    else:
        click.echo(
            f"\nTo the viewer's {_SIDES[int(judgements.right[last])]}, "
            f"{judgements.confidence[last]:.0%} sure, "
            f"and so called from {end_s - times_s[since]:.2f} s before the {moment}."
        )
    if not judgements.struck.any():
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
    from ...common.files import check_output
    from .model_file import save_model
    from .sources import train_on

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

    from ...common.video_writer import VideoFile
    from . import drawing
    from .sources import read_source

    if bvh and bvh.suffix.lower() != ".bvh":
        raise InputError(f"{bvh}: only motion capture can be filmed; give a .bvh file")
    video = VideoFile(output, [bvh] if bvh else [])
    lights = read_source(bvh, limb, angle, heading).lights
    with video.writing(_FILM_HZ, drawing.WIDTH, drawing.HEIGHT) as write:
        for image in drawing.film(lights.at(np.arange(0, lights.times_s[-1], 1 / _FILM_HZ))):
            write(image)
    click.echo(f"Wrote {output}. Next: `jink biomotion watch {shlex.quote(str(output))}`.")


@click.group("biomotion", commands=[film, fit, train, trials, watch])
def command() -> None:
    """Tell from a point-light figure which way a ball will go.

    Start with `jink biomotion trials`, which needs no files.
    """
