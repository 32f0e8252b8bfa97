"""`jink doctor`: checks this board and its set-up."""

from pathlib import Path
from typing import Any, Counter, List, Optional, Tuple

import click

from ..errors import InputError
from ..service.boot import SETTINGS_FILE
from ..service.doctor.checks import CHECKS, Board, Finding, examine
from ..service.status import read_status, status_file
from ..settings import Settings, load_settings
from .options import (
    calib_option,
    config_option,
    dotted,
    emit_json,
    json_option,
    set_option,
    side_by_side_option,
)


@click.command("doctor")
@click.argument("camera__sources", nargs=-1, metavar="[SOURCE [RIGHT]]")
@calib_option
@side_by_side_option
@click.option("--autopilot", "flight__autopilot", metavar="URL", help="Such as /dev/jink-uart,921600.")
@click.option("--only", multiple=True, type=click.Choice(list(CHECKS)), help="Run this check; repeatable.")
@config_option
@set_option
@json_option
def command(
    only: Tuple[str, ...],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> int:
    """Check this board, its cameras and its autopilot, and say how to fix what fails.

    Without --config it takes the service's settings, where they are installed. It changes nothing,
    and never moves the aircraft. The status is 1 if a check fails.
    """
    config = config or (SETTINGS_FILE if SETTINGS_FILE.exists() else None)
    settings = load_settings(config, assignments, dotted(flags))
    levels: Counter[str] = Counter()
    with Board(settings, status=read_status(status_file())) as board:
        if board.status and SETTINGS_FILE.exists() and not _same_devices(board.settings):
            raise InputError(
                "the service is running, and can answer only for its own cameras and autopilot; "
                "run `sudo systemctl stop jink` first"
            )
        for name, finding in examine(board, only):
            levels[finding.level] += 1
            show_finding(name, finding, as_json)
    if not as_json:
        onwards = "The other checks were not run." if only else "Next: `jink hil`, propellers off."
        advice = "Fix the failures, and run this again." if levels["fail"] else onwards
        click.echo(f"failures: {levels['fail']}, warnings: {levels['warn']}. {advice}")
    return int(levels["fail"] > 0)


def _same_devices(settings: Settings) -> bool:
    its = load_settings(SETTINGS_FILE)
    return (settings.camera.sources, settings.flight.autopilot) == (its.camera.sources, its.flight.autopilot)


_COLOURS = {"ok": "green", "skip": None, "warn": "yellow", "fail": "red"}


def finding_lines(name: str, finding: Finding) -> List[str]:
    level = click.style(f"{finding.level:4}", fg=_COLOURS[finding.level])
    return [f"{level}  {name:12} {finding.text}", *([f"{'':18} fix: {finding.fix}"] if finding.fix else [])]


def show_finding(name: str, finding: Finding, as_json: bool) -> None:
    if as_json:
        emit_json({"check": name, **finding._asdict()})
    else:
        click.echo("\n".join(finding_lines(name, finding)))
