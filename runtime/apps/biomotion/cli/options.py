"""What the biomotion commands share."""

import math
from pathlib import Path
from typing import Any, Optional

import click

FILE = click.Path(path_type=Path)


class Number(click.FloatRange):
    """Unlike click's, it refuses NaN."""

    def convert(self, value: Any, param: Optional[click.Parameter], ctx: Optional[click.Context]) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.DEFAULT


def number_option(name: str, default: Optional[float], low: float, high: float, text: str) -> Any:
    return click.option(
        name, default=default, show_default=True, type=Number(low, high), metavar="N", help=text
    )


rotation_option = click.option(
    "--rotation/--no-rotation", default=True, help="Use the rotation detectors, as by default."
)
limb_option = click.option(
    "--limb", type=click.Choice(["foot", "hand"]), help="What sends the ball. By default the faster."
)
seed_option = click.option(
    "--seed", default=0, show_default=True, type=click.IntRange(0), metavar="N", help="Of the noise."
)
heading_option = number_option(
    "--heading", None, -180, 180, "The ball's true direction in the BVH file, in degrees from +Z towards +X."
)
angle_option = number_option(
    "--angle", None, -45, 45, "Turn a BVH file so that the ball goes this many degrees to the viewer's right."
)
