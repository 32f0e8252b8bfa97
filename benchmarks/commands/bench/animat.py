"""`jink bench animat`."""

import sys
from contextlib import ExitStack
from typing import Any, Iterator, Mapping, Optional

import click

from ....runtime.cli.options import json_option
from ....runtime.errors import InputError
from ..figures import NAME, Column, Record, show


@click.command("animat")
@click.option("--brian-python", metavar="PYTHON", help="A Python that has Brian2.  [default: this one]")
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(2, 1000), help="Runs of each.")
@click.option("--seed", default=200_000, show_default=True, type=click.IntRange(0), help="Of the network.")
@json_option
def command(brian_python: Optional[str], rounds: int, seed: int, as_json: bool) -> None:
    """Compare the animat's speed and spike statistics with the same network's in Brian2."""
    from ....runtime.apps.animat.circuit import wire_brain
    from ...animat import race, simulators
    from ...machine import hardware

    python = brian_python or sys.executable
    has_peer = simulators.has_brian(python)
    if brian_python and not has_peer:
        raise InputError(f"{python}: not a Python that can import Brian2; {simulators.GET_BRIAN}")
    wiring, pulses = wire_brain(seed), race.stimulus()
    with ExitStack() as stack:
        runners = {"jink": simulators.jink(wiring, pulses)}
        if has_peer:
            click.echo("Compiling and running Brian2, which takes a minute or so.", err=True)
            version, runners["Brian2"] = stack.enter_context(simulators.brian(python, wiring, pulses))
        else:
            click.echo(f"Brian2 is absent, so jink runs alone. To compare, {simulators.GET_BRIAN}.", err=True)
        results = race.race(runners, rounds)

    records = [{"name": name, **result._asdict()} for name, result in results.items()]
    speeds = {name: result.times_real_time for name, result in results.items()}
    columns = [NAME]
    for name in results:
        columns += [Column(name, name, ".3f"), Column("deviation", f"{name} deviation", ".3f")]
    show(
        records if as_json else [*_by_figure(results), {"name": "times real time", **speeds}],
        columns,
        as_json,
        f"{race.DURATION_S:.0f} s of the network, on one thread: the mean of {rounds} runs",
        [f"jink runs {speeds['jink'] / speeds['Brian2']:.1f} times as fast as Brian2's cpp_standalone."]
        if has_peer
        else [],
        hardware=hardware(None) + (f", Brian2 {version}" if has_peer else ""),
    )


def _by_figure(results: Mapping[str, Any]) -> Iterator[Record]:
    for figure in results["jink"].means:
        row = {"name": figure.replace("_", " ")}
        for name, result in results.items():
            row.update({name: result.means[figure], f"{name} deviation": result.deviations[figure]})
        yield row
