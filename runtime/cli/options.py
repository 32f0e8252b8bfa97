"""Options and output that the subcommands share."""

import sys
from functools import reduce
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Collection,
    Dict,
    Iterable,
    Mapping,
    Optional,
    Sequence,
    TypeVar,
)

import click
import msgspec

if TYPE_CHECKING:
    from ..settings import Settings

config_option = click.option(
    "--config", type=click.Path(path_type=Path), metavar="FILE", help="A TOML file of settings."
)
set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="SECTION.KEY=VALUE",
    help="Change one setting; repeatable.",
)
# A flag that stands for a setting names it in its parameter, with `__` for the dot.
calib_option = click.option(
    "--calib", "camera__calibration", multiple=True, metavar="FILE", help="Calibration; repeatable."
)
side_by_side_option = click.option(
    "--side-by-side", "camera__side_by_side", is_flag=True, default=None, help="Both eyes in one picture."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON, one object a line.")

# NumPy's scalars and arrays have tolist(); paths do not. msgspec writes NaN and infinity as null.
_ENCODER = msgspec.json.Encoder(enc_hook=lambda item: str(item) if isinstance(item, Path) else item.tolist())


def option_group(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Returns one decorator that adds all these options, in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def dotted(flags: Mapping[str, Any]) -> Dict[str, Any]:
    """Renames flags from `section__key` to `section.key`."""
    return {key.replace("__", "."): flag for key, flag in flags.items()}


def settings_without(
    optional: Collection[str],
    config: Optional[Path],
    assignments: Sequence[str],
    flags: Optional[Mapping[str, Any]] = None,
    base: Optional[Mapping[str, Any]] = None,
) -> "Settings":
    """Loads the settings, and only warns of a mistake in the `optional` sections."""
    from ..settings import load_leniently

    settings, notices = load_leniently(optional, config, assignments, flags, base)
    for notice in notices:
        click.echo(notice, err=True)
    return settings


def emit_json(record: Any) -> None:
    """Prints one line of JSON and flushes it."""
    click.echo(msgspec.json.format(_ENCODER.encode(record), indent=0).decode())


def picture_option(default: str) -> Any:
    """Returns the `-o` option of the commands that draw."""
    return click.option(
        "-o",
        "--output",
        default=default,
        show_default=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="The picture to write, JPEG or PNG.",
    )


Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], total: Optional[int], unit: str, quiet: bool = False
) -> Iterable[Item]:
    """Wraps the items in a progress bar. It shows only on a terminal, and only then imports tqdm."""
    if quiet or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, leave=False)


def say(line: str) -> None:
    """Prints a line above the bar, if there is one."""
    from tqdm import tqdm

    tqdm.write(line)
