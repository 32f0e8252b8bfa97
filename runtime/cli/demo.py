"""`jink demo`: the real loop flies a simulated drone against throws."""

import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Optional, Sequence, Tuple

import click

from ..common.files import PictureFile
from ..settings import load_settings
from .options import config_option, emit_json, json_option, picture_option, set_option

if TYPE_CHECKING:
    from ..sim.trials.closed_loop import AirframeResult, DodgeTrial

MAX_THROWS = 10_000


@click.command("demo")
@click.option(
    "--seed", default=0, show_default=True, type=click.IntRange(0, 10**12), help="The first throw's."
)
@click.option("--throws", default=10, show_default=True, type=click.IntRange(1, MAX_THROWS), help="How many.")
@picture_option("jink-demo.jpg")
@config_option
@set_option
@json_option
def command(
    seed: int, throws: int, output: Path, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Fly a simulated drone against throws, with the real loop.

    It needs no hardware and no files. The copter is simulated in this program, and spoken to in MAVLink
    on loopback. Of the settings, only [detector] and [alarm] apply. It leaves a picture of one dodge, and
    beside it that flight's report.
    """
    settings = load_settings(config, assignments, {})
    picture, page = PictureFile(output, "demo"), output.with_suffix(".html")
    from ..record.pages.report import check_page, write_report

    check_page(page)
    if not as_json:
        click.echo(f"Flying {throws} throws of 0.9 to 1.5 s at a hovering copter, then two harmless passes.")
        click.echo("The first run also compiles the kernels, and takes about twice as long.")

    from ..record.flight.reading import RecordedFlight
    from ..record.pages.timeline import FlightTimeline
    from ..sim.trials.demo import TUNED, demo_specs, demo_trial, draw_dodge, summarise, trial_to_draw
    from ..sim.workers import map_scenes

    trials = map_scenes(partial(demo_trial, settings), demo_specs(seed, throws), None, quiet=as_json)
    shown, summary = trial_to_draw(trials).spec, summarise(trials)
    with tempfile.TemporaryDirectory() as scratch:
        recording = Path(scratch, "demo.mcap")
        picture.save(draw_dodge(shown.scene(), TUNED, settings, recording))
        timeline = FlightTimeline(RecordedFlight(recording))
        write_report(timeline, f"simulated throw, seed {shown.seed}", page)
    if as_json:
        for trial in trials:
            emit_json(_record(trial))
        emit_json({**summary, "picture": output, "report": page})
    else:
        _show(trials, summary)
        click.echo(f"Seed {shown.seed} is pictured in {output}, and its flight is reported in {page}.")
        for event in timeline.events:
            if event.alarm:
                click.echo(event.alarm.line)
        click.echo("\nNext: `jink envelope` finds which throws each airframe escapes;")
        click.echo("      `jink replay LEFT RIGHT --calib FILE` runs on your own videos.")


def _record(trial: "DodgeTrial") -> Dict[str, Any]:
    return {
        "seed": trial.spec.seed,
        "kind": trial.spec.kind,
        "flight_s": round(trial.flight_s, 3),
        "without_jink": {"miss_m": round(trial.miss_m, 3), "hit": trial.hit},
        **{
            name: {
                "miss_m": round(result.miss_m, 3),
                "hit": result.hit,
                "warning_s": result.warning_s and round(result.warning_s, 3),
                "false_alarms": result.false_alarms,
            }
            for name, result in trial.results.items()
        },
    }


def _show(trials: Sequence["DodgeTrial"], summary: Dict[str, Any]) -> None:
    tuned, stock, throws = summary["airframe"], summary["stock_airframe"], summary["throws"]
    click.echo(f"\n{'':26}miss distance, between centres")
    _row("seed", "flight", "warning", "without jink", tuned, stock)
    for trial in trials:
        ours = trial.results[tuned]
        if trial.hit:
            warning = "none" if ours.warning_s is None else f"{ours.warning_s:.2f} s"
            cells = f"{trial.miss_m:.2f} m hit", _cell(ours), _cell(trial.results[stock])
            _row(str(trial.spec.seed), f"{trial.flight_s:.2f} s", warning, *cells)
        else:
            verdict = "FALSE ALARM" if ours.false_alarms else "no alarm"
            _row(str(trial.spec.seed), "-", "-", f"{trial.miss_m:.2f} m pass", verdict)
    click.echo(
        f"\nDodged: {summary['dodged']} of {throws} on the {tuned} profile, "
        f"and {summary['stock_dodged']} of {throws} on {stock}.\n"
        f"False alarms: {summary['false_alarms']}, before the throws and in the passes.\n"
        f"From frames to decision: {summary['latency_ms']:.2f} ms (median).\n"
        "Quicker throws outrun most airframes: a stock copter needs up to a second to move half a metre."
    )


def _cell(result: "AirframeResult") -> str:
    return f"{result.miss_m:.2f} m {'HIT' if result.hit else 'dodged'}"


def _row(seed: str, flight: str, warning: str, *misses: str) -> None:
    click.echo((f"{seed:>6}{flight:>8}{warning:>9}   " + "".join(f"{miss:<16}" for miss in misses)).rstrip())
