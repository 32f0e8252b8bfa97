"""`jink bench soak`: a long flight, in which nothing may grow."""

import tempfile
from pathlib import Path
from typing import Optional, Tuple

import click

from ....runtime.cli.options import config_option, json_option, set_option
from ....runtime.settings import load_settings
from ..figures import PERCENTILES, Column, progress, show, size_option, usual_view

_QUOTA_MB = 1000
_COLUMNS = (
    *(Column(name, name, "d") for name in ("frames", "alarms", "dodges")),
    *(
        Column(title, f"{process}_{field}", form)
        for process in ("loop", "recorder")
        for title, field, form in (
            (f"{process} MB", "mb", ".1f"),
            ("files", "descriptors", "d"),
            ("threads", "threads", "d"),
        )
    ),
    *PERCENTILES,
    Column("disk MB", "disk_mb", ".0f"),
)


@click.command("soak")
@click.option(
    "--frames", default=1_000_000, show_default=True, type=click.IntRange(100, 10**8), help="How many to fly."
)
@size_option
@click.option(
    "--record", type=click.Path(path_type=Path), metavar="FILE.mcap", help="Keep it all, in this new file."
)
@config_option
@set_option
@json_option
def command(
    frames: int,
    size: str,
    record: Optional[Path],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Fly for hours, faster than real time, and fail if memory, files, threads or latency grow.

    The loop, the recorder, the live view and the link are real, and a simulated copter dodges a throw every
    minute. It records into this folder, within a quota of 1 GB, and removes that again.
    """
    import dataclasses

    from ...soak.flight import soak
    from ...soak.vitals import growth

    view = usual_view(size)
    # Smaller frames get cameras farther apart, and so see as far.
    options = dataclasses.replace(view, hovering=True, baseline_m=min(view.baseline_m * 640 / view.width, 1))
    with tempfile.TemporaryDirectory(prefix=".jink-bench-", dir=".") as folder:  # on a real disk
        settings = load_settings(
            config, assignments, {"record.folder": folder}, {"record.quota_mb": _QUOTA_MB}
        )
        with progress(frames, as_json) as advance:
            tenths = soak(settings, options, frames, record, advance)
    faults = growth(tenths)
    if not record and max(tenth.disk_mb for tenth in tenths) > settings.record.quota_mb:
        faults.append("the recording outgrew its quota")
    title = (
        f"{tenths[-1].frames} pairs of {size}: {frames / options.fps / 3600:.2f} hours of flight, by tenths"
    )
    show([tenth._asdict() for tenth in tenths], _COLUMNS, as_json, title, ["Nothing grew." * (not faults)])
    if faults:
        raise OSError(f"the soak failed: {'; '.join(faults)}")
