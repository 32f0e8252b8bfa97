"""`jink bench replay`: from files to decisions, beside a plain OpenCV script and beside decoding alone."""

import itertools
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Iterator, List, Optional, Sequence, Tuple

import click
import cv2
import msgspec
import numpy as np

from ..runtime.camera.files.source import open_source
from ..runtime.camera.frame import Frame, Rig
from ..runtime.camera.rectify import load_rig
from ..runtime.cli.options import config_option, json_option, set_option
from ..runtime.common.video_writer import VideoFile
from ..runtime.errors import InputError
from ..runtime.pipeline import open_replay
from ..runtime.settings import Settings, load_settings
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import make_scene
from . import harness
from .cli import frames_option, simulated_camera, size_option
from .harness import NAME, SPEEDUP, Column, Record
from .inputs import FIRST_SEED, ping_pong
from .latency_peers import OpenCvBiLgmd

# The names of each form's sources. One without a suffix is a folder of such images.
FORMS = {
    "two videos": ("left.mp4", "right.mp4"),
    "side by side": ("both.mp4",),
    "JPEG folders": ("left_jpg", "right_jpg"),
    "PNG folders": ("left_png", "right_png"),
}
_DISTORTION = np.array([-0.12, 0.02, 0.001, -0.001, 0])
_RENDERED_FRAMES = 30  # which are then played forwards and backwards
_COLUMNS = (
    NAME,
    *(Column(f"{name} ms", f"{name}_ms", ".2f") for name in ("jink", "opencv", "decoding")),
    SPEEDUP,
    *(Column(f"{name} CPU ms", f"{name}_cpu_ms", ".2f") for name in ("jink", "opencv")),
)
_NOTES = (
    "opencv    a script that decodes, remaps and runs the published LGMD in OpenCV calls",
    "decoding  jink's decoding alone, on the same threads: the floor",
)


@click.command("replay")
@size_option
@frames_option(600, minimum=20)
@config_option
@set_option
@json_option
def bench(
    size: str, frames: int, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Time a replay from files to decisions, beside a plain OpenCV script."""
    settings, options = load_settings(config, assignments), simulated_camera(size)
    width, height, threads = options.width, options.height, settings.detector.decoders(live=False)
    if width % 2 or height % 2:
        raise InputError(f"--size {size}: a video's sides are even; give two even numbers")
    with tempfile.TemporaryDirectory() as folder:
        timed = _time_forms(settings, options, frames, Path(folder))
        records = list(harness.progress_bar(as_json, "form", len(FORMS), timed))
    title = f"{frames} unrectified pairs of {size} on {threads} threads; the time for each, without start-up"
    harness.report_speed(
        records, _COLUMNS, as_json, title, _NOTES, width=width, height=height, threads=threads
    )


def _time_forms(settings: Settings, options: SimOptions, frame_count: int, folder: Path) -> Iterator[Record]:
    """A record for each form, in milliseconds a frame. The footage is unrectified, as a real camera's is."""
    contenders = {"jink": _jink, "opencv": _opencv_script, "decoding": _decoding}
    calibration = folder / "rig.yaml"
    pairs = _distorted_pairs(options, min(frame_count, _RENDERED_FRAMES), calibration)
    order = ping_pong(range(len(pairs)), frame_count)
    for form, names in FORMS.items():
        paths = [folder / name for name in names]
        for eye, path in enumerate(paths):
            pictures = [pair[eye] if len(paths) == 2 else np.hstack(pair) for pair in pairs]
            _write(path, pictures, order, options.fps)
        camera = msgspec.structs.replace(
            Settings().camera, calibration=(str(calibration),), fps=options.fps, side_by_side=len(paths) == 1
        )
        record: Record = {"name": form, "frames": frame_count}
        for name, contender in contenders.items():
            steps = contender(paths, msgspec.structs.replace(settings, camera=camera))
            record[f"{name}_ms"], record[f"{name}_cpu_ms"] = _throughput_ms(steps)
        yield {**record, "speedup": record["opencv_ms"] / record["jink_ms"]}


def _throughput_ms(steps: Iterator[object]) -> Tuple[float, float]:
    """Wall-clock time and all threads' CPU time for a frame, from the first frame on.

    The harness's `race` would not do: it times single steps on one thread, and these decode ahead on several.
    """
    next(steps)
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    count = sum(1 for _ in steps)
    return 1000 * (time.perf_counter() - began_s) / count, 1000 * (time.process_time() - began_cpu_s) / count


def _jink(paths: Sequence[Path], settings: Settings) -> Iterator[object]:
    with open_replay(list(map(str, paths)), settings) as pipeline:
        yield from pipeline


def _decoding(paths: Sequence[Path], settings: Settings) -> Iterator[object]:
    with open_source(paths, settings.camera, settings.detector.decoders(live=False)) as source:
        yield from source


def _opencv_script(paths: Sequence[Path], settings: Settings) -> Iterator[object]:
    """Decodes, remaps with fixed-point maps and runs the LGMD, on as many threads as OpenCV likes."""
    with ExitStack() as stack:
        for index, pictures in enumerate(zip(*(_read(path, stack) for path in paths))):
            pair = pictures if len(paths) == 2 else np.hsplit(pictures[0], 2)
            if index == 0:
                height, width = pair[0].shape[:2]
                rig = load_rig(settings.camera.calibration, width, height, False, settings.camera)
                assert rig.source_px is not None
                maps = [cv2.convertMaps(source_px, None, cv2.CV_16SC2) for source_px in rig.source_px]  # type: ignore[call-overload]
                model, ideal = OpenCvBiLgmd(rig), np.empty_like(pair)
            for eye, (whole, fraction), into in zip(pair, maps, ideal):
                cv2.remap(eye, whole, fraction, cv2.INTER_LINEAR, into)
            yield model.step(Frame(index / (settings.camera.fps or 1), ideal[0], ideal[1]))


def _read(path: Path, stack: ExitStack) -> Iterator[Any]:
    if path.is_dir():
        return (cv2.imread(str(file)) for file in sorted(path.iterdir()))
    capture = cv2.VideoCapture(str(path))
    stack.callback(capture.release)
    return (picture for _, picture in itertools.takewhile(lambda read: read[0], iter(capture.read, None)))


def _distorted_pairs(options: SimOptions, count: int, calibration: Path) -> List[Sequence[np.ndarray]]:
    """Renders a throw through two distorting lenses, and writes their calibration."""
    scene = make_scene("throw", FIRST_SEED, options)
    rig = scene.rig
    matrix = np.array([[rig.focal_px, 0, rig.centre_x_px], [0, rig.focal_px, rig.centre_y_px], [0, 0, 1]])
    _write_calibration(calibration, rig, matrix)
    size = rig.width, rig.height
    maps = cv2.initInverseRectificationMap(matrix, _DISTORTION, np.eye(3), matrix, size, cv2.CV_32FC1)
    frames = (scene.render(scene.objects[0].launch_s + index / options.fps) for index in range(count))
    return [
        [cv2.remap(eye, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for eye in frame[1:]]  # type: ignore[arg-type]
        for frame in frames
    ]


def _write_calibration(path: Path, rig: Rig, matrix: np.ndarray) -> None:
    entries = {"M1": matrix, "M2": matrix, "D1": _DISTORTION, "D2": _DISTORTION, "R": np.eye(3)}
    entries.update(T=np.array([-rig.baseline_m, 0, 0]), image_size=np.array([rig.width, rig.height]))
    path.write_text("".join(f"{key}: {value.tolist()}\n" for key, value in entries.items()))


def _write(path: Path, pictures: Sequence[np.ndarray], order: Sequence[int], fps: float) -> None:
    if path.suffix:
        with VideoFile(path, ()).writing(fps, *pictures[0].shape[1::-1]) as write:
            for index in order:
                write(pictures[index])
        return
    path.mkdir()
    files = [path / f"{number:06}.{path.name.rpartition('_')[2]}" for number in range(len(order))]
    for number, (index, file) in enumerate(zip(order, files)):
        if index == number:
            cv2.imwrite(str(file), pictures[index])
        else:
            os.symlink(files[index], file)
