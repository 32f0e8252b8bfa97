"""`jink calib make`: a calibration from a chessboard."""

import functools
import re
import shlex
from pathlib import Path
from typing import Optional, Tuple

import click

from ..common.outputs import check_output
from ..common.redaction import redact
from ..errors import InputError
from ..settings import load_settings
from .options import config_option, emit_json, json_option, set_option


@click.command()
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

    from ..camera.address import FILE
    from ..camera.calibration.read import blamed_on
    from ..camera.chessboard import collect, saving
    from ..camera.chessboard.board import Board
    from ..camera.chessboard.solve import solve
    from ..camera.kinds import addresses_of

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
    chessboard = Board(across, down, (square_mm or 25) / 1000)  # one lens does not depend on it

    @functools.lru_cache(maxsize=1)  # so that only changes are told
    def tell(count: int, hint: str) -> None:
        click.echo(f"{count:2} views: {hint}", err=True)

    if addresses[0].kind == FILE:
        views = collect.from_files(addresses, settings, chessboard)
    else:
        views = collect.from_cameras(addresses, settings, chessboard, seconds, tell)
    with blamed_on([address.shown for address in addresses]):
        fit = solve(views, settings.lens)
        saving.save(fit, output)
    focals_px = [float(camera.matrix[0, 0]) for camera in fit.cameras]
    baseline_m = None if fit.shift_m is None else float(np.linalg.norm(fit.shift_m))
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
