"""What `replay` and `run` share: their options, their set-up and what they print."""

import logging
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterable, Optional, Tuple

import click

from ..errors import InputError
from ..settings import load_settings
from .options import config_option, emit_json, json_option, set_option

if TYPE_CHECKING:
    from ..camera.rig import Rig
    from ..loop import Outcome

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
    import cv2

    from ..camera.mask import load_mask
    from ..camera.pacing import paced
    from ..camera.rectify import load_rig
    from ..camera.source import open_source
    from ..flight.copilot import Copilot
    from ..flight.settings import FlightSettings

    cv2.setNumThreads(settings.detector.threads)
    logging.basicConfig(
        stream=sys.stderr, level=logging.INFO if live else logging.ERROR, format="%(message)s"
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
        stack.enter_context(copilot)  # it finds the autopilot while the kernels load
        from ..loop import watch  # Numba is slow to import, and bad input should not wait for it
        from ..perception.reflex import Reflex

        reflex = Reflex(rig, settings, mask)
        frames = stack.enter_context(closing(paced(source))) if live else enumerate(source)
        lines = _lines(
            watch(frames, reflex, copilot), rig, live, f"{settings.detector.name} on {reflex.backend}"
        )
        if as_json:
            for line in lines:
                emit_json(line)
        else:
            _tell(lines, None if live else source.frame_count)


def _lines(outcomes: Iterable["Outcome"], rig: "Rig", live: bool, detector: str) -> Iterable[Dict[str, Any]]:
    """The documented JSON object of each frame."""
    from ..camera.rectify import captured_box
    from ..perception.threat import Threat

    nothing, start_s = Threat(False, None, None, None), None
    for number, frame, threat, reaction, latency_ms in outcomes:
        if start_s is None:  # said only now, so that an error in the first frame stands alone
            start_s = frame.time_s
            click.echo(f"detector {detector}", err=True)
        threat = threat or nothing
        line: Dict[str, Any] = {
            "frame": number,
            "t": round(frame.time_s - start_s, 6),
            "alarm": threat.alarm,
            "box": threat.box and captured_box(rig, threat.box),
            "depth_m": threat.depth_m and round(threat.depth_m, 3),
            "ttc_s": threat.ttc_s and round(threat.ttc_s, 3),
            "escape": threat.escape and [round(part, 6) for part in threat.escape],
            "latency_ms": round(latency_ms, 3),
        }
        if live:
            line.update(action=reaction.action, acted=reaction.acted, standing_down=reaction.standing_down)
        yield line


def _tell(lines: Iterable[Dict[str, Any]], frame_count: Optional[int]) -> None:
    from tqdm import tqdm

    frames = alarms = 0
    alarming, busy_ms = False, 0.0
    for line in tqdm(lines, total=frame_count, unit=" frames", leave=False, disable=None, delay=0.5):
        frames, busy_ms = frames + 1, busy_ms + line["latency_ms"]
        if line["alarm"] and not alarming:
            alarms += 1
            tqdm.write(
                f"{line['t']:8.3f} s  frame {line['frame']}: ALARM at {line['depth_m']:.1f} m, "
                f"{line['ttc_s']:.2f} s to contact; escape {_in_words(line['escape'])}"
            )
        alarming = line["alarm"]
    click.echo(f"frames: {frames}, alarms: {alarms}, mean latency: {busy_ms / max(frames, 1):.2f} ms")
    click.echo("Add --json for every frame's box, depth, time to contact and escape.")


def _in_words(escape: Iterable[float]) -> str:
    names = (("back", "forward"), ("left", "right"), ("up", "down"))
    parts = sorted(zip(escape, names), key=lambda pair: -abs(pair[0]))
    return " and ".join(name[part > 0] for part, name in parts if abs(part) > 0.4)
