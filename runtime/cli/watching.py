"""What `replay` and `run` share: their options and their set-up."""

import logging
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Callable, Optional, Tuple

import click

from ..errors import InputError
from ..settings import load_settings
from .options import config_option, json_option, set_option

_AHEAD_DEG = 20

# Each flag stands for a setting, which its parameter names with `__` for the dot.
_OPTIONS = (
    click.argument("sources", nargs=-1, required=True, metavar="SOURCE [RIGHT]"),
    click.option(
        "--calib", "camera__calibration", multiple=True, metavar="FILE", help="Calibration; repeatable."
    ),
    click.option(
        "--side-by-side", "camera__side_by_side", is_flag=True, default=None, help="Both eyes in one picture."
    ),
    click.option(
        "--fps", "camera__fps", type=float, metavar="N", help="The rate of a source that has no times."
    ),
    click.option("--detector", "detector__name", metavar="NAME", help="stereo (the default) or bilgmd."),
    click.option("--backend", "detector__backend", metavar="auto|cpu|cuda", help="Where the kernels run."),
    click.option("--threads", "detector__threads", type=int, metavar="N", help="CPU threads for decoding."),
    config_option,
    set_option,
    json_option,
)


def watching_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def watch_sources(
    live: bool,
    sources: Tuple[str, ...],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """A live run keeps the source's pace and may fly. A replay takes every frame, and never does."""
    settings = load_settings(
        config, assignments, {key.replace("__", "."): flag for key, flag in flags.items()}
    )
    if live and settings.flight.act and settings.detector.name == "bilgmd":
        raise InputError(
            "bilgmd alarms falsely whenever the camera moves, so it may not fly; drop --act or --detector"
        )
    import cv2

    from ..camera.mask import load_mask
    from ..camera.pacing import Slip, paced
    from ..camera.rectify import load_rig
    from ..camera.source import open_source
    from ..flight.copilot import Copilot
    from ..flight.settings import FlightSettings

    cv2.setNumThreads(settings.detector.threads)
    logging.basicConfig(
        stream=sys.stderr, level=logging.INFO if live else logging.ERROR, format="%(message)s"
    )
    if (
        live
        and settings.flight.plan
        and max(abs(settings.mount.yaw_deg), abs(settings.mount.pitch_deg)) > _AHEAD_DEG
    ):
        raise InputError(
            f"--plan flies nose first; turn the cameras, and [mount], to within {_AHEAD_DEG} degrees of ahead"
        )
    copilot = Copilot(settings.flight if live else FlightSettings())
    with ExitStack() as stack:
        source = stack.enter_context(open_source(sources, settings.camera, settings.detector.threads))
        if not source.stereo:
            raise InputError(
                f"{sources[0]}: one camera, and jink needs two; add the right one, or --side-by-side"
            )
        rig = load_rig(settings.camera.calibration, source.width, source.height, source.grey, settings.camera)
        mask = load_mask(settings.camera, rig)
        # Numba is slow to import, and bad input should not wait for it.
        from ..loop import watch
        from ..perception.reflex import Reflex
        from .outcomes import compiling_announced, print_json, print_summary

        stack.enter_context(copilot)  # it finds the autopilot while the kernels load
        with compiling_announced():
            reflex = Reflex(rig, settings, mask)
        chosen = f"detector {settings.detector.name} on {reflex.backend}"
        if live or not as_json:
            click.echo(chosen, err=as_json)
        copilot.await_autopilot()  # a short file would be over before the autopilot was found
        slip = Slip()
        frames = stack.enter_context(closing(paced(source, slip))) if live else enumerate(source)
        outcomes = watch(frames, reflex, copilot, slip)
        if not as_json:
            print_summary(outcomes, None if live else source.frame_count)
            return
        print_json(outcomes, rig, live)
        if not live:  # last, so that the error of a damaged file is the only line
            click.echo(chosen, err=True)
