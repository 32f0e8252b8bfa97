"""The `-o` of the commands that draw."""

from pathlib import Path
from typing import Any

import click


def picture_option(default: str) -> Any:
    return click.option(
        "-o",
        "--output",
        default=default,
        show_default=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="The picture to write, JPEG or PNG.",
    )
