"""`jink bench emg`."""

from typing import List

import click

from ....runtime.cli.options import json_option
from ..figures import NAME, Column, Record, show

_COLUMNS = (
    NAME,
    Column("live us", "live_us", ".1f"),
    Column("x jink", "live_ratio", ".2f"),
    Column("file us", "file_us", ".1f"),
    Column("x jink", "file_ratio", ".2f"),
    Column("of a core", "core_share", ".2%"),
)


@click.command("emg")
@click.option(
    "--seconds", default=20, show_default=True, type=click.IntRange(1, 3600), help="Of driving the emulators."
)
@json_option
def command(seconds: int, as_json: bool) -> None:
    """Time a gesture decision beside its peers, and the whole live path."""
    from ...emg.speed import live_share, race

    costs = race()
    ours = costs["jink"]
    records: List[Record] = [
        {
            "name": name,
            **cost._asdict(),
            "live_ratio": cost.live_us / ours.live_us,
            "file_ratio": cost.file_us / ours.file_us,
        }
        for name, cost in costs.items()
    ]
    records.append({"name": "live path", "core_share": live_share(seconds)})
    title = "CPU time for a decision among nine gestures, on one thread"
    show(records, _COLUMNS, as_json, title, ["The live path runs from the dongle's bytes to the brick's."])
