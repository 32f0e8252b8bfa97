"""`jink bench recorder`: what the recorder and the live view cost the loop."""

import click

from ....runtime.cli.options import json_option
from ....runtime.sim.scenes.options import SimOptions
from ..figures import NAME, PERCENTILES, Column, frames_option, progress, show

_COLUMNS = (
    NAME,
    *PERCENTILES,
    Column("CPU p99", "cpu_p99_ms", ".3f"),
    Column("then p50", "after_p50_ms", ".3f"),
    Column("then p99", "after_p99_ms", ".3f"),
)


@click.command("recorder")
@frames_option(3000, least=10)
@click.option(
    "--scene",
    default="throw",
    show_default=True,
    type=click.Choice(["throw", "hover"]),
    help="An alarm every two seconds, or none.",
)
@json_option
def command(frames: int, scene: str, as_json: bool) -> None:
    """Time the live loop with and without the recorder and a watched live view.

    Frames come at 60 a second, so it takes a while. It records into this folder, and removes that again.
    """
    from ...recorder.cost import compare

    options = SimOptions(hovering=True)
    with progress(2 * frames, as_json) as advance:
        off, on = compare(scene, frames, options, advance)
    records = [
        {"name": name, **cost._asdict(), "p99_ratio": cost.p99_ms / off.p99_ms}
        for name, cost in (("neither", off), ("recorder and view", on))
    ]
    title = (
        f"{frames} pairs of {options.width}x{options.height} each way, {on.alarm_share:.0%} of them alarming"
    )
    notes = (
        f"p99 latency changes by {on.p99_ms / off.p99_ms - 1:+.0%}. "
        "`then` runs from the commands until the loop can take a frame again.",
        f"Written: {on.disk_mbps:.1f} MB/s, with {on.lossless_frames} lossless and {on.lost_frames} lost. "
        f"Pictures served: {on.views}. Other processes: {on.other_cores:.2f} cores.",
    )
    show(records, _COLUMNS, as_json, title, notes)
