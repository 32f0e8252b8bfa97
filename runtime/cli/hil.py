"""`jink hil`: the bench test."""

import itertools
import logging
import platform
from importlib import metadata
from pathlib import Path
from typing import Any, Iterator, List, Optional, Tuple

import click

from ..camera.settings import CameraSettings
from ..common.files import atomic_write, check_output
from ..errors import InputError
from ..service.boot import SETTINGS_FILE
from ..service.doctor.checks import Finding, fail
from ..service.status import read_status, status_file
from ..settings import load_settings
from .doctor import finding_lines, show_finding
from .options import (
    calib_option,
    config_option,
    dotted,
    emit_json,
    json_option,
    set_option,
    side_by_side_option,
)


@click.command("hil")
@click.argument("camera__sources", nargs=-1, metavar="[SOURCE [RIGHT]]")
@calib_option
@side_by_side_option
@click.option("--autopilot", "flight__autopilot", metavar="URL", help="The real one, which is only timed.")
@click.option(
    "--stimulus",
    type=click.Choice(["injected", "ball", "screen"], case_sensitive=False),
    default="injected",
    show_default=True,
    help="Simulated frames, a ball that you swing, or a disc on a screen, which also times the camera.",
)
@click.option(
    "--trials", type=click.IntRange(1, 100), default=6, show_default=True, help="Left and right in turn."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8461, show_default=True, help="Of the screen's page."
)
@click.option(
    "--screen-lag-ms",
    type=click.FloatRange(0, 500),
    metavar="MS",
    help="The screen's input lag.  [default: one refresh]",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The report.  [default: jink-hil-N.txt]"
)
@config_option
@set_option
@json_option
def command(
    stimulus: str,
    trials: int,
    port: int,
    screen_lag_ms: Optional[float],
    output: Optional[Path],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> int:
    """Test the real cameras and link on a bench, with the propellers off.

    Setpoints go to a simulated autopilot. The real one is never armed or commanded, and must be
    disarmed. Without --config it takes the service's settings. The status is 1 if the test fails.
    """
    config = config or (SETTINGS_FILE if SETTINGS_FILE.exists() else None)
    settings = load_settings(config, assignments, dotted(flags))
    numbered = (Path(f"jink-hil-{number}.txt") for number in itertools.count(1))
    output = output or next(path for path in numbered if not path.exists())
    check_output(output, (), overwrite=False)
    if (status := read_status(status_file())) and status.fresh:
        raise InputError("the service has the cameras and the link; run `sudo systemctl stop jink` first")

    from ..service.hil.bench_test import Procedure, bench_test

    # The findings tell what a pilot would be told.
    logging.basicConfig(level=logging.ERROR, format="%(message)s")
    report: List[str] = []

    def tell(text: str) -> None:
        report.append(text)
        click.echo(text, err=as_json)

    passed = True
    procedure = Procedure(stimulus, trials, port, tell, screen_lag_ms)
    for name, finding in _even_if_interrupted(bench_test(settings, procedure)):
        passed &= finding.level != "fail"
        report += finding_lines(name, finding)
        show_finding(name, finding, as_json)
    verdict = "PASS" if passed else "FAIL"
    title = f"{verdict}: jink {metadata.version('jink')} hil on {platform.node()}, stimulus {stimulus}"
    with atomic_write(output) as draft:
        draft.write_text("\n".join([title, "", *map(click.unstyle, report), ""]), encoding="utf-8")
    if as_json:
        emit_json({"passed": passed, "report": str(output)})
    else:
        advice = _next_step(stimulus, settings.camera) if passed else "Fix the failures, and run this again."
        click.echo(f"{verdict}. The report is {output}. {advice}")
    return int(not passed)


def _even_if_interrupted(findings: Iterator[Tuple[str, Finding]]) -> Iterator[Tuple[str, Finding]]:
    """Ends the findings with a failure at Ctrl-C, so that the trials so far are still reported."""
    try:
        yield from findings
    except (KeyboardInterrupt, SystemExit):
        yield "test", fail("it was interrupted", "let it finish, or ask for fewer --trials")


def _next_step(stimulus: str, camera: CameraSettings) -> str:
    """Advises what to test next.

    Only a real stimulus shows that the cameras hang as the settings say.
    """
    if not camera.sources:
        return "No camera was tested. Next: name yours, and run this again."
    if stimulus == "injected":
        return "The mounting and the camera's delay were not tested. Next: add --stimulus screen."
    stereo = camera.side_by_side or len(camera.sources) == 2
    return "Next: --stimulus ball." if stereo and stimulus == "screen" else "Next: a warn-only flight."
