"""`jink report`: a recording as one page."""

from functools import partial
from pathlib import Path
from typing import Optional

import click

from ..record.folder import full_name
from .options import emit_json, json_option, with_progress
from .replay import what_was_read


@click.command("report")
@click.argument("recording", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="The page to write; by default the recording's name, in this folder.",
)
@click.option(
    "--around",
    "around_s",
    type=float,
    metavar="SECONDS",
    help="Show every picture kept near this time, in place of some from the whole flight.",
)
@json_option
def command(recording: Path, output: Optional[Path], around_s: Optional[float], as_json: bool) -> None:
    """Write one self-contained page: timeline, plots, and pictures of each alarm and of the whole flight.

    RECORDING is a .mcap file, the folder of one run, or the folder of all runs, for the newest.
    """
    from ..record.flight.reading import open_flight
    from ..record.pages.report import check_page, summary, write_report
    from ..record.pages.timeline import FlightTimeline

    flight = open_flight(recording)
    name = full_name(flight.path)
    output = output or Path(f"{Path(name).stem}.html")
    check_page(output)
    timeline = FlightTimeline(
        flight, partial(with_progress, total=None, unit=" messages", quiet=as_json), around_s
    )
    write_report(timeline, name, output)
    for line in what_was_read(flight, recording):
        click.echo(line, err=as_json)
    facts = summary(timeline)
    if as_json:
        emit_json(
            {
                **facts,
                "complete": not flight.gaps(),
                "camera_faults_s": timeline.camera_faults_s,
                "report": str(output).encode(errors="replace").decode(),
            }
        )
        return
    click.echo(
        f"frames: {timeline.frames} in {facts['duration_s']:.1f} s, {timeline.alarm_log.totals}, "
        f"marks: {timeline.marks}"
    )
    for fault, span_s in timeline.camera_faults_s.items():  # or "alarms: 0" would read as a quiet flight
        click.echo(f"{fault}: {span_s:.1f} s")
    replaying = " `jink replay` can try other settings on it." * bool(timeline.frames)
    click.echo(f"Open {click.format_filename(output)} in a browser.{replaying}")
