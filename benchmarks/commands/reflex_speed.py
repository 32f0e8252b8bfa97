"""`jink bench`: this board's speed, beside peers and in flight."""

from typing import Optional

import click

from ...runtime.cli.options import json_option
from ...runtime.errors import InputError
from .figures import NAME, PERCENTILES, Column, progress, show, size_option, usual_view, without_gpu
from .subjects import Subjects, subject_named

MIN_WIDTH = 128  # SGBM needs room for its 64 disparities
_COLUMNS = (
    NAME,
    Column("frames", "frames", "d"),
    *PERCENTILES,
    Column("60 Hz", "verdict"),
    Column("x jink", "ratio", ".2f"),
    Column("ready s", "ready_s", ".2f"),
    Column("peak MB", "peak_mb", ".0f"),
    Column("Python", "python_calls", "d"),
    Column("C", "c_calls", "d"),
    Column("kernels", "kernels", "d"),
    Column("driver", "driver_calls", "d"),
    Column("kB up", "uploaded_kb", "d"),
    Column("down", "downloaded_kb", "d"),
    Column("used", "buffers_kb", "d"),
)
_LEGEND = """
In flight, a frame includes the supervisor and the recorder; the other rows end at the decision.
60 Hz needs p99 within 16 ms. Ready is from a fresh process to its first decision, with the kernels cached.
The rest is for each frame: calls of each kind, and kB to a GPU, back from it, and in the kernels' buffers."""


@click.group("bench", cls=Subjects, folder="bench")
@size_option
@click.option(
    "--frames",
    type=click.IntRange(1, 100_000),
    help="How many to time.  [default: 1000, or fewer on a slow board]",
)
@json_option
def command(size: str, frames: Optional[int], as_json: bool) -> None:
    """Time jink on this machine, beside its peers and in flight.

    Without a subject, it prints a table of each configuration, on one CPU thread and on any GPU, that you can
    send to us. It opens no camera and no autopilot.
    """
    if subject_named():
        return
    options = usual_view(size)
    if options.width < MIN_WIDTH:
        raise InputError(f"--size {size}: too narrow for SGBM's search; give a width of {MIN_WIDTH} or more")

    from ...kernels.cuda.gpu import find_gpu
    from .. import board, machine

    gpu, problem = find_gpu()
    with progress(board.total_frames(frames, bool(gpu)), as_json) as advance:
        records = board.measure(options, frames, bool(gpu), advance)
    facts = machine.board()  # last, when it is warm
    title = [f"jink bench: simulated frames of {options.width}x{options.height}, one thread"]
    title += [f"{name}: {fact}" for name, fact in facts.items()]
    names = [f"{each['name']:<15}{each['description']}" for each in records if "cuda" not in each["name"]]
    show(
        records
        if as_json
        else [{**each, "verdict": "yes" if each["keeps_60_hz"] else "NO"} for each in records],
        _COLUMNS,
        as_json,
        "\n".join(title),
        [*names, _LEGEND, without_gpu(problem)],
        gpu,
        width=options.width,
        height=options.height,
        board=facts,
    )
