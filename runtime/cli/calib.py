"""`jink calib`: shows a camera calibration, or makes one from a chessboard."""

import functools
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Optional, Tuple

import click

from ..common.files import check_output
from ..common.redaction import redact
from ..errors import InputError
from ..settings import load_settings
from .options import config_option, emit_json, json_option, set_option

if TYPE_CHECKING:
    from ..camera.calibration.model import Mode


@click.group("calib")
def command() -> None:
    """Make a camera calibration, or read one."""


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


@command.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE [RIGHT]]")
@click.option("--board", default="9x6", show_default=True, metavar="NxM", help="Its inner corners.")
@click.option("--square-mm", type=float, metavar="MM", help="A square's side, as measured. Stereo needs it.")
@click.option("--side-by-side", is_flag=True, default=None, help="Both eyes in one picture.")
@click.option("--lens", metavar="pinhole|fisheye", help="[default: the one that fits]")
@click.option(
    "--seconds", default=300, show_default=True, type=click.IntRange(1), help="The longest that cameras run."
)
@click.option(
    "-o", "--output", default="calibration.yaml", show_default=True, type=click.Path(path_type=Path)
)
@config_option
@set_option
@json_option
def make(
    sources: Tuple[str, ...],
    board: str,
    square_mm: Optional[float],
    side_by_side: Optional[bool],
    lens: Optional[str],
    seconds: int,
    output: Path,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Calibrate one camera or a pair from a chessboard.

    A source is a camera, a folder of pictures or a video; by default camera.sources. With cameras, it
    says where to hold the board next, and ends when it has seen enough. A poor result is not saved.
    """
    flags = {"camera.side_by_side": side_by_side, "camera.lens": lens}
    settings = load_settings(config, assignments, flags).camera
    across, down = _corner_counts(board)

    import numpy as np

    from ..camera.addresses import addresses_of
    from ..camera.calibration.chessboard import Chessboard, from_cameras, from_files
    from ..camera.calibration.read import reported_for
    from ..camera.calibration.solve import save, solve
    from ..camera.settings import FILE

    addresses = addresses_of(sources or settings.sources, settings)
    if square_mm is None and (len(addresses) == 2 or settings.side_by_side):
        raise InputError(
            "every depth scales with the squares; measure one, and give its side with --square-mm"
        )
    if square_mm is not None and not 1 <= square_mm <= 1000:
        raise InputError(f"--square-mm {square_mm:g}: not a square's side; give 1 to 1000, in millimetres")
    if output.suffix.lower() not in ("", ".yaml", ".yml"):
        raise InputError(f"{output}: a calibration is written as YAML; end the name in .yaml")
    check_output(output, (), overwrite=False)
    chessboard = Chessboard(across, down, (square_mm or 25) / 1000)  # one lens does not depend on it

    @functools.lru_cache(maxsize=1)  # so that only changes are told
    def tell(count: int, hint: str) -> None:
        click.echo(f"{count:2} views: {hint}", err=True)

    if addresses[0].kind == FILE:
        views = from_files(addresses, settings, chessboard)
    else:
        views = from_cameras(addresses, settings, chessboard, seconds, tell)
    with reported_for([address.shown for address in addresses]):
        fit = solve(views, settings.lens)
        save(fit, output)
    focals_px = [float(camera.matrix[0, 0]) for camera in fit.cameras]
    baseline_m = None if fit.translation_m is None else float(np.linalg.norm(fit.translation_m))
    lens = "fisheye" if fit.cameras[0].fisheye else "pinhole"
    if as_json:
        emit_json(
            {
                "focal_px": focals_px[0],
                "right_focal_px": focals_px[1] if baseline_m else None,
                "baseline_m": baseline_m,
                "rms_px": fit.error_px,
                "views": len(fit.errors_px),
                "lens": lens,
                "file": output,
            }
        )
        return
    click.echo(f"{len(fit.errors_px)} views of {fit.size[0]}x{fit.size[1]}, a {lens} lens")
    click.echo(f"focal length  {' and '.join(f'{each:.1f}' for each in focals_px)} px")
    if baseline_m:
        click.echo(f"baseline      {1000 * baseline_m:.1f} mm; check it against a ruler")
    click.echo(f"RMS error     {fit.error_px:.2f} px")
    # Cameras are named again. Pictures of a board are not what the user will watch.
    if addresses[0].kind == FILE:
        words = ["LEFT", "RIGHT"] if len(addresses) == 2 else ["SOURCE"]
    else:
        words = [address.shown for address in addresses] if sources else []
    words += ["--side-by-side"] * bool(side_by_side) + ["--config", str(config)] * bool(config)
    words += [word for assignment in assignments for word in ("--set", redact(assignment))]
    click.echo(f"\nSaved. Next: {shlex.join(['jink', 'run', *words, '--calib', str(output)])}")


def _corner_counts(board: str) -> Tuple[int, int]:
    counts = re.fullmatch(r"\s*(\d{1,2})\s*[xX*,]\s*(\d{1,2})\s*", board)
    if not counts or min(map(int, counts.groups())) < 3:
        raise InputError(f"--board {board}: not a board; give its inner corners, 3 or more each way, as 9x6")
    return int(counts[1]), int(counts[2])
