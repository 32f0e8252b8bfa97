"""Dehazing what is on disk: a picture, a folder of them or a video."""

import logging
import os
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Dict, Generator, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import cv2
import numpy as np

from ....kernels.program import Backend
from ...camera.files import stills
from ...camera.files.images import ImageReader, list_images
from ...camera.files.readers import TimedImage
from ...camera.files.stills import IMAGE_SUFFIXES, BitDepth, as_bgr
from ...common.files import check_output, unreadable
from ...common.process import core_count, parallel_map
from ...common.video_writer import CODECS, Presentation, VideoFile
from ...errors import InputError
from .dehazer import Dehazer, check_size

if TYPE_CHECKING:
    from ...camera.files.video import VideoReader

log = logging.getLogger(__name__)

# A picture that fills 14 of its 16 bits is more likely a dark one than a sensor's own output.
_SENSOR_BITS = (8, 10, 12, 16)

Steps = Generator[None, None, None]


class Choices(NamedTuple):
    method: str
    backend: Backend
    fps: Optional[float]  # a video's rate in place of its own, or that of a folder's frames
    overwrite: bool


class Work(NamedTuple):
    """Nothing is written until `steps` is iterated, and it yields after each picture."""

    output: Path
    pictures: Optional[int]
    steps: Steps


def plan_work(source: Path, output: Path, choices: Choices) -> Work:
    """Refuses at once whatever can be known to fail. A file keeps its name if `output` is a folder."""
    try:
        source.stat()
    except OSError as error:
        raise unreadable(source, error) from None
    if source.is_dir():
        to_video = output.suffix.lower() in CODECS and not os.path.isdir(output)
        return (_film_work if to_video else _folder_work)(source, output, choices)
    if not source.is_file():
        raise InputError(f"{source}: neither a file nor a folder; give a picture, a folder or a video")
    output = output / source.name if os.path.isdir(output) else output
    if source.suffix.lower() not in IMAGE_SUFFIXES:
        from ...camera.files.video import VideoReader

        video = _video_file(output, [source], choices)
        reader = VideoReader(source, choices.fps, core_count())
        return Work(output, reader.frame_count, _video_steps(reader, video, choices))
    _check(output, [source], choices)
    if output.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{output}: not the name of a picture; end it in .png or .jpg")
    return Work(output, 1, _picture_steps({source: output}, choices))


def _check(output: Path, sources: Sequence[Path], choices: Choices) -> None:
    check_output(output, sources, overwrite=True)
    if os.path.lexists(output) and not choices.overwrite:
        raise InputError(f"{output}: exists already; name another output, or add --overwrite")


def _video_file(output: Path, sources: Sequence[Path], choices: Choices) -> VideoFile:
    _check(output, sources, choices)
    return VideoFile(output, sources, choices.overwrite)


def _film_work(source: Path, output: Path, choices: Choices) -> Work:
    reader = ImageReader(source, choices.fps, partial(_check_size, source, choices))
    video, fps = _video_file(output, reader.files, choices), _rate_hz(source, reader.rate_hz, choices)
    reader.warn_of_steps()
    return Work(output, reader.frame_count, _film_steps(_frames(reader), fps, source, video, choices))


def _folder_work(source: Path, output: Path, choices: Choices) -> Work:
    targets = {file: output / file.name for file in list_images(source)}
    if os.path.lexists(output) and not os.path.isdir(output):
        raise InputError(f"{output}: exists, and is not a folder; a folder is dehazed into a folder")
    if output.suffix.lower() in IMAGE_SUFFIXES and not os.path.isdir(output):
        raise InputError(f"{output}: names one picture, but {source} is a folder; name a folder or a video")
    if os.path.isdir(output):
        # Inputs may be links into the output folder, under any name.
        linked = {file.resolve(): file for file in targets}
        for file, target in targets.items():
            _check(target, [file, linked.get(target.resolve(), file)], choices)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{output}: cannot be made a folder ({error.strerror}); name another") from None
    return Work(output, len(targets), _picture_steps(targets, choices))


def _check_size(source: Path, choices: Choices, width: int, height: int) -> None:
    try:
        check_size(width, height, choices.method)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _dehazer_for(image: np.ndarray, source: Path, choices: Choices) -> Dehazer:
    _check_size(source, choices, *image.shape[1::-1])
    return Dehazer(image.shape[1], image.shape[0], choices.method, choices.backend)


def _picture_steps(targets: Dict[Path, Path], choices: Choices) -> Steps:
    """Every core decodes and encodes. A bad picture does not hold up the rest: it is reported at the end."""
    faults: Dict[Path, InputError] = {}

    def read(source: Path) -> List[np.ndarray]:
        try:
            return _read_pages(source, targets[source], choices)
        except InputError as error:
            faults[source] = error
            return []

    def cleared() -> Iterator[Tuple[Path, List[np.ndarray]]]:
        dehazer, depth = None, BitDepth(_SENSOR_BITS)
        for index, (source, pages) in enumerate(zip(targets, parallel_map(read, targets))):
            time_s = index / choices.fps if choices.fps and len(pages) == 1 else None
            try:
                for number, page in enumerate(pages):
                    if dehazer is None or dehazer.size != page.shape[1::-1]:
                        dehazer = _dehazer_for(page, source, choices)
                    depth = BitDepth(_SENSOR_BITS) if time_s is None else depth  # a film keeps one scale
                    if targets[source].suffix.lower() not in stills.WITH_16_BITS:
                        page = pages[number] = _in_8_bits(page, depth, source)
                    _clear(page, dehazer, depth, time_s)
            except InputError as error:
                faults[source] = error
            if source not in faults:
                yield source, pages

    def write(done: Tuple[Path, List[np.ndarray]]) -> None:
        try:
            stills.write_pages(targets[done[0]], done[1])
        except InputError as error:
            faults[done[0]] = error

    yield from parallel_map(write, cleared())
    if faults:
        rest = f" ({len(targets) - len(faults)} of the {len(targets)} pictures were written)"
        raise InputError(f"{faults[min(faults)]}{rest if len(targets) > 1 else ''}")


def _read_pages(source: Path, target: Path, choices: Choices) -> List[np.ndarray]:
    """The pictures in `source`, with their alpha if `target` can hold it."""
    suffix = target.suffix.lower()
    flags = cv2.IMREAD_UNCHANGED if suffix in stills.WITH_ALPHA else stills.GREY_OR_BGR
    pages = stills.read_pages(source, flags, partial(_check_size, source, choices))
    if len(pages) > 1 and suffix not in stills.WITH_PAGES:
        raise InputError(f"{source}: holds {len(pages)} pages, and {target} only one; end the name in .tif")
    return pages


def _colours(picture: np.ndarray) -> np.ndarray:
    """A view without the alpha."""
    return picture if picture.ndim == 2 else picture[..., :3]


def _clear(picture: np.ndarray, dehazer: Dehazer, depth: BitDepth, time_s: Optional[float]) -> None:
    """Dehazes a picture of any kind in place. One of 16 bits keeps its scale, and its finest levels."""
    colours = _colours(picture)
    depth.observe(colours)
    hazy = depth.in_8_bits(colours)
    clear = dehazer(as_bgr(hazy), time_s)
    if picture.ndim == 2:
        clear = cv2.cvtColor(clear, cv2.COLOR_BGR2GRAY)
    if picture.dtype == np.uint16:
        change = cv2.subtract(clear, hazy, dtype=cv2.CV_16S)
        clear = cv2.addWeighted(colours, 1, change, depth.step, 0, dtype=cv2.CV_16U)
        np.minimum(clear, 2**depth.bits - 1, out=clear)
    colours[...] = clear


def _in_8_bits(picture: np.ndarray, depth: BitDepth, source: Path) -> np.ndarray:
    """For an output that holds no more."""
    if picture.dtype == np.uint8:
        return picture
    before = depth.bits
    depth.observe(_colours(picture))
    if before < depth.bits < 16:
        log.warning(
            "%s: uses only %d of its 16 bits, which are stretched to the output's 8", source, depth.bits
        )
    shallow = BitDepth([16]).in_8_bits(picture)  # alpha fills its range
    _colours(shallow)[...] = depth.in_8_bits(_colours(picture))
    return shallow


def _frames(reader: ImageReader) -> Iterator[TimedImage]:
    shape = None
    for index, (time_s, frame) in enumerate(parallel_map(reader.picture, range(reader.frame_count))):
        shape = shape or frame.shape
        if frame.shape != shape:
            raise InputError(
                f"{reader.place(index)}: not the size of {reader.names[0]}; give a video frames of one size"
            )
        yield time_s, frame


def _rate_hz(source: Path, own_hz: Optional[float], choices: Choices) -> float:
    if not (rate_hz := choices.fps or own_hz):
        raise InputError(f"{source}: these frames have no times; give their rate with --fps")
    return rate_hz


def _video_steps(reader: "VideoReader", video: VideoFile, choices: Choices) -> Steps:
    with closing(reader):
        fps = _rate_hz(reader.path, reader.rate_hz, choices)
        yield from _film_steps(reader.pictures(), fps, reader.path, video, choices, reader.presentation)


def _film_steps(
    frames: Iterator[TimedImage],
    fps: float,
    source: Path,
    video: VideoFile,
    choices: Choices,
    like: Optional[Presentation] = None,
) -> Steps:
    first = next(frames)
    dehazer, depth = _dehazer_for(first[1], source, choices), BitDepth(_SENSOR_BITS)
    with video.writing(fps, *dehazer.size, like) as write:
        for time_s, image in chain([first], frames):
            write(dehazer(_in_8_bits(image, depth, source), time_s), time_s)
            yield
