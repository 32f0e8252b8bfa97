"""Options and output that the subcommands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Collection, Mapping, Optional, Sequence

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
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON, one object a line.")

# NumPy's scalars and arrays have tolist(); paths do not. msgspec writes NaN and infinity as null.
_ENCODER = msgspec.json.Encoder(enc_hook=lambda item: str(item) if isinstance(item, Path) else item.tolist())


def settings_without(
    spare: Collection[str],
    config: Optional[Path],
    assignments: Sequence[str],
    flags: Optional[Mapping[str, Any]] = None,
    base: Optional[Mapping[str, Any]] = None,
) -> "Settings":
    """Loads the settings, and only warns of a mistake in the `spare` sections."""
    from ..settings import load_leniently

    settings, notices = load_leniently(spare, config, assignments, flags, base)
    for notice in notices:
        click.echo(notice, err=True)
    return settings


def emit_json(record: Any) -> None:
    """Print one line of JSON and flush it."""
    click.echo(msgspec.json.format(_ENCODER.encode(record), indent=0).decode())
