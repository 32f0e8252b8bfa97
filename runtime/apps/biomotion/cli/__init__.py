"""`jink biomotion`: the biological-motion observer."""

import click

from .experiments import fit, trials
from .watching import film, train, watch


@click.group("biomotion", commands=[film, fit, train, trials, watch])
def command() -> None:
    """Tell from a point-light figure which way a ball will go.

    Start with `jink biomotion trials`, which needs no files.
    """
