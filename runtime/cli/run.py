"""`jink run`, and the options and the loop that `jink replay` and `jink service run` share with it."""

import logging
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional, Tuple

import click

from ..common.console import nonblocking_output
from ..service.boot import SPARE_SECTIONS
from ..settings import BRIDGE_SECTIONS, load_leniently
from .options import (
    calib_option,
    config_option,
    dotted,
    json_option,
    option_group,
    set_option,
    side_by_side_option,
)

if TYPE_CHECKING:
    from ..service.watchdog import Service


pipeline_options = option_group(
    calib_option,
    side_by_side_option,
    click.option(
        "--fps", "camera__fps", type=float, metavar="N", help="The rate of a source that has no times."
    ),
    click.option(
        "--detector",
        "detector__name",
        metavar="NAME",
        help="auto, stereo or mono; or, as published, bilgmd, lgmd or net.",
    ),
    click.option("--dehaze", "detector__dehaze", is_flag=True, default=None, help="Clear haze first."),
    click.option("--uav", "uav__enabled", is_flag=True, default=None, help="Look for other drones too."),
    click.option("--backend", "detector__backend", metavar="auto|cpu|cuda", help="Where the kernels run."),
    click.option("--threads", "detector__threads", type=int, metavar="N", help="CPU threads for decoding."),
    click.option(
        "--record", type=click.Path(path_type=Path), metavar="FILE.mcap", help="Record to this new file."
    ),
    config_option,
    set_option,
    json_option,
)


def watch_sources(
    live: bool,
    sources: Tuple[str, ...],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    record: Optional[Path] = None,
    service: Optional["Service"] = None,
    **flags: Any,
) -> None:
    """Loads the settings, opens the pipeline, and prints its outcomes until it ends."""
    optional = SPARE_SECTIONS if service else BRIDGE_SECTIONS if live else (*BRIDGE_SECTIONS, "view")
    settings, notices = load_leniently(optional, config, assignments, dotted(flags))
    from ..pipeline import STOPPED, open_replay, open_run

    with ExitStack() as stack:
        if live:  # with an aircraft to guard, it goes on even when the reader has gone
            stack.enter_context(nonblocking_output(outlive_reader=bool(service or settings.flight.autopilot)))
        console = logging.StreamHandler(sys.stderr)
        console.addFilter(lambda line: not line.getMessage().startswith(STOPPED))  # the last line will say it
        logging.basicConfig(
            handlers=[console], level=logging.INFO if live else logging.WARNING, format="%(message)s"
        )
        if live:
            pipeline = stack.enter_context(open_run(sources, settings, record, service, notices))
        else:
            pipeline = stack.enter_context(open_replay(sources, settings, record))
            for notice in notices:
                click.echo(notice, err=True)
        from .outcomes import print_json, print_summary

        reflex = pipeline.reflex
        chosen = f"detector {reflex.name} on {reflex.backend}"
        if live or not as_json:
            click.echo("\n".join([chosen, *pipeline.announcements]), err=as_json)
        if not as_json:
            print_summary(pipeline, pipeline.frame_count)
            return
        print_json(pipeline, reflex.rig, live)
        if not live:  # last, so that the error of a damaged file is the only line
            click.echo(chosen, err=True)


@click.command("run")
@click.argument("sources", nargs=-1, metavar="[SOURCE [RIGHT]]")
@pipeline_options
@click.option("--autopilot", "flight__autopilot", metavar="URL", help="Such as udpin:127.0.0.1:14550.")
@click.option(
    "--act", "flight__act", is_flag=True, default=None, help="Dodge, and not only warn. Needs --clear."
)
@click.option(
    "--clear", "flight__clear_m", type=float, metavar="METRES", help="Free room in every direction."
)
@click.option("--plan", "flight__plan", metavar="FILE", help="Waypoints to fly when ordered. Needs --act.")
@click.option("--view", "view__on", is_flag=True, default=None, help="Serve the live view on this computer.")
def command(**options: Any) -> None:
    """Watch live, warn the pilot and, with --act, dodge.

    A source is /dev/video0, csi://0, rtsp://... or gst:PIPELINE; without one, camera.sources names them.
    Files stand in for cameras: they play at their own pace, and the run ends when they do.
    """
    watch_sources(live=True, **options)
