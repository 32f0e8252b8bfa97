"""`jink bench biomotion`."""

import click

from ....runtime.cli.options import json_option
from ..figures import Column, show

_COLUMNS = (
    Column("k", "k", "g"),
    Column("jink ms", "jink_ms", ".2f"),
    Column("NumPy ms", "numpy_ms", ".2f"),
    Column("x jink", "ratio", ".1f"),
)


@click.command("biomotion")
@click.option(
    "--rounds", default=15, show_default=True, type=click.IntRange(1, 1000), help="For each median."
)
@json_option
def command(rounds: int, as_json: bool) -> None:
    """Time 960 trials of the observer beside the same in vectorised NumPy."""
    from ...biomotion.speed import race

    records = [{**each._asdict(), "ratio": each.numpy_ms / each.jink_ms} for each in race(rounds)]
    show(records, _COLUMNS, as_json, "CPU time for 960 trials through all four levels, on one thread")
