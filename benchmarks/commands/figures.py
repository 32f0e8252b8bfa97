"""What every `jink bench` subject shares: its options, its progress bar, and its table or JSON."""

from contextlib import contextmanager
from typing import Any, Callable, Iterator, List, Mapping, NamedTuple, Optional, Sequence

import click

from ...runtime.cli.options import emit_json
from ...runtime.cli.scene_options import parse_size
from ...runtime.errors import InputError
from ...runtime.sim.scenes.options import SimOptions

Record = Mapping[str, Any]

size_option = click.option(
    "--size", default="640x480", show_default=True, metavar="WxH", help="Each camera's image."
)


def frames_option(default: int, least: int = 1) -> Callable[..., Any]:
    return click.option(
        "--frames",
        default=default,
        show_default=True,
        type=click.IntRange(least, 100_000),
        help="How many to time.",
    )


def usual_view(size: str, fps: float = SimOptions.fps) -> SimOptions:
    """The simulator's camera at another size."""
    width, height = parse_size(size)
    try:
        return SimOptions(width, height, fps, SimOptions.focal_px * width / SimOptions.width)
    except InputError as error:
        raise InputError(f"--size {size}: {error}") from None


@contextmanager
def progress(total: int, as_json: bool, unit: str = "frame") -> Iterator[Callable[[int], object]]:
    """Gives a function to call with how many more are done. The bar shows only on a terminal."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would wake during a timing
    with tqdm(total=total, unit=unit, leave=False, disable=as_json or None) as bar:
        yield bar.update


class Column(NamedTuple):
    title: str
    field: str
    form: str = ""  # of a number, as `format` takes it; without one the field is text


NAME = Column("", "name")
PERCENTILES = Column("p50 ms", "p50_ms", ".3f"), Column("p99 ms", "p99_ms", ".3f")
DESCRIPTION = Column("", "description")


def table(records: Sequence[Record], columns: Sequence[Column]) -> str:
    """Text stands to the left and numbers to the right. A missing number is a dash."""
    laid_out: List[List[str]] = []
    for title, field, form in columns:
        values = (record.get(field) for record in records)
        cells = [title, *(("-" if form else "") if each is None else format(each, form) for each in values)]
        width = max(map(len, cells))
        laid_out.append([cell.rjust(width) if form else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*laid_out))


def show(
    records: Sequence[Record],
    columns: Sequence[Column],
    as_json: bool,
    title: str,
    notes: Sequence[str] = (),
    gpu: Optional[str] = None,
    **about: Any,
) -> None:
    """A line of JSON for each record, with `about` and the hardware; or a table under both titles."""
    from ..machine import hardware

    about = {**about, "hardware": about.get("hardware") or hardware(gpu)}
    if as_json:
        for record in records:
            emit_json({**record, **about})
        return
    paragraphs = f"{title}\n{about['hardware']}", table(records, columns), "\n".join(filter(None, notes))
    click.echo("\n\n".join(filter(None, paragraphs)))


def without_gpu(problem: str) -> str:
    """The note for a problem that `find_gpu` gave, if it gave one."""
    return problem and f"CUDA was not timed: {problem}."
