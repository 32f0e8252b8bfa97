"""The three top-level commands, their tables of subjects, and the options that the subjects share.

Nothing slow is imported here, so that `--help` is quick.
"""

import importlib
from pathlib import Path
from typing import Any, Callable, List, Mapping, Optional, Tuple

import click

from ..runtime.cli.options import config_option, json_option, picture_option, set_option
from ..runtime.cli.scene_options import (
    MAX_SEEDS,
    held_out_seed_option,
    parse_size,
    read_backdrop,
    scene_options,
    scoring_options,
    sim_options,
)
from ..runtime.common.files import PictureFile
from ..runtime.errors import InputError
from ..runtime.settings import load_settings
from ..runtime.sim.scenes.options import SimOptions, assign_kinds

# Each subject's "module:command", and its line in `--help`.
BENCH_SUBJECTS = {
    "animat": ("animat:bench", "The animat's spiking network, beside Brian2."),
    "biomotion": ("biomotion:bench", "The biological-motion observer, beside NumPy."),
    "emg": ("emg:bench", "A gesture decision beside its peers, and the whole live path."),
    "gpu": ("gpu:bench", "Dehazing, stereo and flow on the GPU, beside PyTorch."),
    "haze": ("haze:bench", "Each dehazer, beside the dark channel in OpenCV."),
    "mono": ("mono:bench", "One camera's flow and loop, beside DIS and MobileNetV2."),
    "net": ("net:bench", "The network, beside stock MobileNetV2."),
    "recorder": ("recorder:bench", "What the recorder and the live view cost the loop."),
    "replay": ("replay:bench", "From files to decisions, beside a plain OpenCV script."),
    "soak": ("soak:bench", "Hours of flight, in which memory and latency must not grow."),
    "uav": ("uav:bench", "The UAV spotter, beside OpenCV with scikit-learn."),
}
SCORE_SUBJECTS = {
    "biomotion": ("biomotion:score", "The observer, against its paper's Table 1 and athletes."),
    "cameras": ("detection:score_cameras", "What a rolling shutter, or skew between the eyes, costs."),
    "clusters": ("clusters:score", "Optical Flow Clustering, beside scikit-learn's methods."),
    "emg": ("emg:score", "Gesture recognition, beside its peers."),
    "haze": ("haze:score", "What dehazing does to pictures, and to the reflex."),
    "mono": ("mono:score", "One camera's detection, on simulated scenes or real clips."),
    "quiet": ("detection:score_quiet", "False alarms an hour, over harmless flight."),
    "uav": ("uav:score", "The UAV spotter's hit rate, beside its peers."),
}
MAX_FRAMES = 100_000
_MIN_SGBM_WIDTH = 128  # room for its 64 disparities
_MAX_ENVELOPE_SEEDS = 10_000

Decorator = Callable[..., Any]

size_option = click.option(
    "--size", default="640x480", show_default=True, metavar="WxH", help="Each camera's image."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]"
)


def count_option(name: str, default: int, minimum: int, maximum: int, text: str) -> Decorator:
    return click.option(
        name, default=default, show_default=True, type=click.IntRange(minimum, maximum), help=text
    )


def frames_option(default: int, minimum: int = 1) -> Decorator:
    return count_option("--frames", default, minimum, MAX_FRAMES, "How many to time.")


def seeds_option(text: str) -> Decorator:
    return count_option("--seeds", 60, 1, MAX_SEEDS, text)


def detectors_option(default: Tuple[str, ...], text: str) -> Decorator:
    return click.option(
        "--detector",
        "detectors",
        multiple=True,
        default=default,
        show_default=True,
        metavar="NAME",
        help=text,
    )


def simulated_camera(size: str, fps: float = SimOptions.fps) -> SimOptions:
    """The simulator's camera at `--size`, with its usual field of view."""
    width, height = parse_size(size)
    try:
        return SimOptions(width, height, fps, SimOptions.focal_px * width / SimOptions.width)
    except InputError as error:
        raise InputError(f"--size {size}: {error}") from None


class SubjectGroup(click.Group):
    """A command that runs by itself, or else runs a subject. A subject is imported only when it is named."""

    def __init__(self, *arguments: Any, subjects: Mapping[str, Tuple[str, str]], **options: Any) -> None:
        options.update(invoke_without_command=True, subcommand_metavar="[SUBJECT [OPTIONS]]")
        super().__init__(*arguments, **options)
        self._subjects = subjects

    def list_commands(self, ctx: click.Context) -> List[str]:
        return list(self._subjects)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Optional[click.Command]:
        if cmd_name not in self._subjects:
            return None
        module, command = self._subjects[cmd_name][0].split(":")
        return getattr(importlib.import_module(f".{module}", __package__), command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Subjects"):
            formatter.write_dl([(name, summary) for name, (_, summary) in self._subjects.items()])


def _subject_follows() -> bool:
    """Whether a subject is named. Options before it would be lost, so they are refused."""
    context = click.get_current_context()
    subject = context.invoked_subcommand
    typed = click.core.ParameterSource.COMMANDLINE
    if subject and any(context.get_parameter_source(name) is typed for name in context.params):
        raise click.UsageError(f"Options go after `{subject}`.")
    return subject is not None


@click.group(cls=SubjectGroup, subjects=BENCH_SUBJECTS)
@size_option
@click.option(
    "--frames",
    type=click.IntRange(1, MAX_FRAMES),
    help="How many to time.  [default: 1000, or fewer on a slow board]",
)
@json_option
def bench(size: str, frames: Optional[int], as_json: bool) -> None:
    """Time jink on this machine, beside its peers and in flight.

    Without a subject, it prints a table of each configuration, on one CPU thread and on any GPU. It
    opens no camera and no autopilot.
    """
    if _subject_follows():
        return
    options = simulated_camera(size)
    if options.width < _MIN_SGBM_WIDTH:
        raise InputError(
            f"--size {size}: too narrow for SGBM's search; give a width of {_MIN_SGBM_WIDTH} or more"
        )

    from .latency import report_latency

    report_latency(options, frames, as_json)


@click.group(cls=SubjectGroup, subjects=SCORE_SUBJECTS)
@detectors_option(("stereo", "bilgmd"), "Repeatable.")
@scoring_options
@scene_options
@config_option
@set_option
@json_option
def score(
    detectors: Tuple[str, ...],
    kinds: Tuple[str, ...],
    seeds: int,
    first_seed: int,
    attitude: bool,
    jobs: Optional[int],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Measure detection and false alarms on simulated scenes, every detector on the same frames."""
    if _subject_follows():
        return
    options = sim_options(flags)
    scenes = assign_kinds(kinds, range(first_seed, first_seed + seeds), options)
    settings = {name: load_settings(config, assignments, {"detector.name": name}) for name in detectors}
    backdrop = read_backdrop(flags["backdrop"])

    from .detection import report_detection

    report_detection(settings, options, backdrop, attitude, scenes, jobs, as_json)


@click.command()
@click.option("--airframe", "airframes", multiple=True, metavar="NAME", help="Repeatable.  [default: all]")
@count_option("--seeds", 100, 1, _MAX_ENVELOPE_SEEDS, "How many.")
@held_out_seed_option
@jobs_option
@picture_option("jink-envelope.png")
@config_option
@set_option
@json_option
def envelope(
    airframes: Tuple[str, ...],
    seeds: int,
    first_seed: int,
    jobs: Optional[int],
    output: Path,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Measure which throws each airframe escapes, beside an oracle.

    The real loop flies a simulated, hovering copter against throws of 0.65 to 1.5 s and level flyers.
    Of the settings, only [detector] and [alarm] apply.
    """
    from ..runtime.sim.aircraft.airframes import AIRFRAMES

    settings = load_settings(config, assignments, {})
    names = list(dict.fromkeys(name.lower() for name in airframes or AIRFRAMES))
    for name in names:
        if name not in AIRFRAMES:
            raise InputError(f"--airframe {name}: no such profile; choose from {', '.join(AIRFRAMES)}")
    picture = PictureFile(output, "envelope")

    from .envelope import plot_envelope, report_envelope

    summaries = report_envelope(names, settings, range(first_seed, first_seed + seeds), jobs, as_json)
    picture.save(plot_envelope(summaries))
    if not as_json:
        click.echo(f"\nThe plot is {output}. For finer figures, raise --seeds.")
