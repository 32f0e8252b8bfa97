"""The options with which `jink sim` and `jink score` describe their scenes."""

from pathlib import Path
from typing import Any, Dict, Optional, Tuple

import click

from ..errors import InputError
from ..sim.scenes.options import CONDITIONS, KINDS, MIXED, SimOptions
from .options import option_group

MAX_SEEDS = 100_000
_USUAL = SimOptions()
scene_options = option_group(
    click.option(
        "--size", metavar="WxH", help=f"Each eye's image.  [default: {_USUAL.width}x{_USUAL.height}]"
    ),
    click.option("--fps", type=float, help=f"Frames a second.  [default: {_USUAL.fps:g}]"),
    click.option("--focal", type=float, metavar="PX", help="Focal length.  [default: 420 at a width of 640]"),
    click.option(
        "--baseline", type=float, metavar="M", help=f"Between the eyes.  [default: {_USUAL.baseline_m:g}]"
    ),
    click.option(
        "--rolling-shutter", type=float, metavar="S", help="From the top row's exposure to the last."
    ),
    click.option("--skew", type=float, metavar="S", help="How much later the right eye is exposed."),
    click.option("--propellers", is_flag=True, help="Put propellers in view, with a mask that hides them."),
    click.option(
        "--flight", type=(float, float), metavar="S S", help="A throw's shortest and longest flight."
    ),
    click.option("--bystanders", type=int, metavar="N", help="Harmless objects to add to each short scene."),
    click.option("--tour", type=float, metavar="S", help="How long a tour lasts."),
    click.option("--hovering", is_flag=True, help="The camera shakes, but neither turns nor flies."),
    click.option("--clean", is_flag=True, help="No blur, noise, JPEG, vignetting or unequal gain."),
    click.option("--visibility", type=float, metavar="M", help="Haze that hides what is this far away."),
    click.option(
        "--condition",
        multiple=True,
        type=click.Choice((*CONDITIONS, MIXED), case_sensitive=False),
        metavar="NAME",
        help=f"Repeatable: {', '.join(CONDITIONS)}; or {MIXED}, for a few drawn by each seed.",
    ),
    click.option("--backdrop", type=click.Path(path_type=Path), metavar="FILE", help="A photograph to use."),
    click.option(
        "--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]"
    ),
)
_FIELDS = {
    "fps": "fps",
    "focal": "focal_px",
    "baseline": "baseline_m",
    "rolling_shutter": "rolling_shutter_s",
    "skew": "skew_s",
    "propellers": "propellers",
    "flight": "flight_s",
    "bystanders": "bystanders",
    "tour": "tour_s",
    "hovering": "hovering",
    "clean": "clean",
    "visibility": "visibility_m",
    "condition": "conditions",
}

held_out_seed_option = click.option(
    "--first-seed",
    default=100_000,
    show_default=True,
    type=click.IntRange(0, 10**12),
    help="Seeds below the default are for tuning.",
)


def parse_size(size: str) -> Tuple[int, int]:
    try:
        width, height = map(int, size.lower().split("x"))
    except ValueError:
        raise InputError(f"--size {size}: not a size; write it as 640x480") from None
    return width, height


def sim_options(flags: Dict[str, Any]) -> SimOptions:
    fields = {field: flags[flag] for flag, field in _FIELDS.items() if flags[flag] is not None}
    if flags["size"] is not None:
        fields["width"], fields["height"] = parse_size(flags["size"])
        fields.setdefault("focal_px", _USUAL.focal_px * fields["width"] / _USUAL.width)  # the same view
    return SimOptions(**fields)


def read_backdrop(path: Optional[Path]) -> Any:
    """Reads a photograph in BGR, no larger than the simulator can show. None without one."""
    if path is None:
        return None
    import cv2

    from ..camera.files.stills import read_image
    from ..sim.scenes.textures import SIZE

    picture = read_image(path, cv2.IMREAD_COLOR)
    scale = SIZE / min(picture.shape[:2])
    return (
        picture if scale >= 1 else cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    )


# Which scenes a detector is scored on.
scoring_options = option_group(
    click.option(
        "--kind",
        "kinds",
        multiple=True,
        type=click.Choice(KINDS, case_sensitive=False),
        metavar="KIND",
        help=f"Repeatable; seeds take them in turn: {', '.join(KINDS)}.  [default: a fixed mix]",
    ),
    click.option(
        "--seeds",
        default=300,
        show_default=True,
        type=click.IntRange(1, MAX_SEEDS),
        help="How many scenes.",
    ),
    held_out_seed_option,
    click.option("--attitude", is_flag=True, help="Give the detectors an autopilot's noisy attitude."),
)
