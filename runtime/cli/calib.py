"""`jink calib`: camera calibrations."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Optional, Tuple

import click

from ..settings import load_settings
from .calib_make import make
from .options import config_option, emit_json, json_option, set_option

if TYPE_CHECKING:
    from ..camera.calibration.model import Mode


@click.group("calib")
def command() -> None:
    """Make a camera calibration, or read one."""


command.add_command(make)


@command.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@config_option
@set_option
@json_option
def show(
    files: Tuple[Path, ...], config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Check a calibration and say what it holds.

    FILES are the files of one calibration, in any order: from OpenCV, ROS, Kalibr, EuRoC, KITTI,
    Middlebury, ZED, VINS or DepthAI.
    """
    from ..camera.calibration.read import read_calibration

    calibration = read_calibration(files, load_settings(config, assignments).camera)
    modes = [_summary(mode) for mode in calibration.modes]
    if as_json:
        emit_json({**modes[0], "format": calibration.format, "modes": modes})
        return
    stereo = modes[0]["baseline_m"] is not None
    click.echo(f"{calibration.format}, {'a stereo pair' if stereo else 'one camera'}\n")
    row = "{:<26}{:<12}{:<9}{:>10}{:>12}".format
    click.echo(row("mode", "size", "lens", "focal, px", "baseline, m"))
    for mode in modes:
        size = "{width}x{height}".format(**mode) if mode["width"] else "not given"
        baseline = f"{mode['baseline_m']:.5f}" if stereo else "-"
        click.echo(row(mode["mode"], size, mode["lens"], f"{mode['focal_px']:.3f}", baseline))
    if stereo:
        words = [word for file in files for word in ("--calib", str(file))]
        words += ["--config", str(config)] * bool(config)
        words += [word for assignment in assignments for word in ("--set", assignment)]
        click.echo(f"\nNext: jink replay LEFT RIGHT {shlex.join(words)}")


def _summary(mode: "Mode") -> Dict[str, Any]:
    left = mode.cameras[0]
    width, height = mode.size or (None, None)
    return {
        "focal_px": float(left.matrix[0, 0]),
        "baseline_m": mode.baseline,
        "mode": mode.name,
        "width": width,
        "height": height,
        "lens": "fisheye" if left.fisheye else "pinhole",
    }
