"""`jink service`: what the systemd unit and the installer run."""

from pathlib import Path
from typing import Optional, Tuple

import click

from ..service.boot import SPARE_SECTIONS, precompile
from ..settings import link_settings
from .options import config_option, emit_json, set_option, settings_without

_HEARTBEATS_S = 3.0


@click.group("service")
def command() -> None:
    """What the boot service and the installer run. To set them up, see `make install`."""


@command.command()
@config_option
@set_option
def run(config: Optional[Path], assignments: Tuple[str, ...]) -> None:
    """`jink run`, unattended.

    It feeds systemd's watchdog, records, waits for missing devices, and acts only if the settings
    also name a transmitter switch.
    """
    from ..service.watchdog import Service
    from .run import watch_sources

    with Service() as service:
        service.report_to(link_settings(config, assignments))
        watch_sources(
            live=True, sources=(), config=config, assignments=assignments, as_json=False, service=service
        )


@command.command()
@config_option
@set_option
@click.option("--warnings", type=click.Path(path_type=Path), metavar="FILE", help="List any fallbacks here.")
def warm(config: Optional[Path], assignments: Tuple[str, ...], warnings: Optional[Path]) -> None:
    """Compile the kernels that these settings need."""
    settings = settings_without(SPARE_SECTIONS, config, assignments)
    lines = {}
    for line, fallbacks in precompile(settings):
        click.echo(line)
        lines.update(dict.fromkeys(fallbacks))
    if warnings:
        warnings.write_text("".join(f"{line}\n" for line in lines), "utf-8")


@command.command()
@config_option
@set_option
def armed(config: Optional[Path], assignments: Tuple[str, ...]) -> None:
    """Ask the autopilot whether it is armed. Prints JSON: null where none answers."""
    flight = settings_without(SPARE_SECTIONS, config, assignments).flight
    from ..flight.mavlink.link import listen, listening

    with listening(flight) as link:
        listen(link, lambda: link.telemetry, _HEARTBEATS_S)
        emit_json({"armed": link.telemetry and link.telemetry.armed.value})
