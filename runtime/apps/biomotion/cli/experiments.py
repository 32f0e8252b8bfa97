"""`jink biomotion trials` and `jink biomotion fit`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Optional, Sequence

import click

from ....cli.bar import with_bar
from ....cli.options import emit_json, json_option
from ....cli.picture_option import picture_option
from ....common.pictures import PictureFile
from ....errors import InputError
from .options import FILE, heading_option, limb_option, number_option, rotation_option, seed_option, was_given

if TYPE_CHECKING:
    from .....models.biomotion.fitting import Fit
    from ..observers import Person

_PARAMETERS = "k", "tau", "noise", "onset"
_NEAR = 0.15  # a fit that misses a measure by more is marked


def _needs_take(bvh: Optional[Path], *options: object) -> None:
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
    from .....models.biomotion.constants import Observer
    from .....models.biomotion.psychometric import ANGLES_DEG
    from ..actions import experiment_on, read_action

    _needs_take(bvh, limb, heading)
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
        from ..drawing import plot_curve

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
    from .....models.biomotion.fitting import Fitter
    from ....common.cores import over_cores
    from ..actions import experiment_on, read_action
    from ..observers import ATHLETES, read_observers

    _needs_take(bvh, limb)
    people = read_observers(csv or ATHLETES)
    fitter = Fitter(experiment_on(read_action(bvh, limb) if bvh else None, rotation), seed)
    fits = over_cores(lambda person: fitter.fit(*person[1:]), people)
    if as_json:
        for person, each in zip(people, fits):
            emit_json(_record(person, each))
        return
    _tell(people, list(with_bar(fits, len(people), "observer")))
    same = [
        *([str(bvh)] if bvh else []),
        *(["--limb", limb] if limb else []),
        *([] if rotation else ["--no-rotation"]),
    ]
    again = shlex.join(["jink", "biomotion", "trials", *same])
    click.echo(f"\nNext: give a row's parameters to `{again}` to draw its curve.")


def _is_near(person: "Person", fit: "Fit") -> bool:
    return all(abs(ours / theirs - 1) <= _NEAR for theirs, ours in zip(person[1:], fit.result[:3]))


def _record(person: "Person", fit: "Fit") -> Dict[str, Any]:
    measures = person._fields[1:]
    return {
        "observer": person.name,
        **dict(zip(_PARAMETERS, fit.observer)),
        **dict(zip(measures, fit.result)),
        "observed": dict(zip(measures, person[1:])),
        "near": _is_near(person, fit),
    }


def _tell(people: Sequence["Person"], fits: Sequence["Fit"]) -> None:
    from .....models.biomotion.fitting import agreement

    click.echo(f"{'':<44}{'threshold':>16}{'slope':>16}{'reaction s':>16}")
    titles = "".join(f"{name:>8}" for name in _PARAMETERS) + f"{'person':>9}{'model':>7}" * 3
    click.echo(f"{'observer':<12}{titles}")
    for person, fit in zip(people, fits):
        name = "".join(letter if letter.isprintable() else "?" for letter in person.name)
        cells = "".join(f"{value:>8g}" for value in fit.observer)
        cells += "".join(f"{theirs:>9.3f}{ours:>7.3f}" for theirs, ours in zip(person[1:], fit.result[:3]))
        click.echo(f"{name:<12}{cells}{'' if _is_near(person, fit) else ' *'}")
    if len(people) > 2:
        correlations = agreement([person[1:] for person in people], fits)
        click.echo(f"{'Spearman':<44}" + "".join(f"{value:>16.3f}" for value in correlations))
    if not all(map(_is_near, people, fits)):
        click.echo(f"\n* The model comes no nearer than {_NEAR:.0%} to one of this person's measures.")
