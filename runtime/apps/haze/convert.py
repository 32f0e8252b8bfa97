"""Dehazes files: a picture, a folder of pictures or a video."""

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

Progress = Generator[None, None, None]


class DehazeOptions(NamedTuple):
    method: str
    backend: Backend
    fps: Optional[float]  # a video's rate in place of its own, or that of a folder's frames
    overwrite: bool


class DehazeJob(NamedTuple):
    """A lazy conversion: nothing is written until `steps` is iterated. It yields after each picture."""

    output: Path
    pictures: Optional[int]
    steps: Progress


def plan_job(source: Path, output: Path, options: DehazeOptions) -> DehazeJob:
    """Checks the paths and returns the job. A file keeps its name if `output` is a folder."""
    try:
        source.stat()
    except OSError as error:
        raise unreadable(source, error) from None
    if source.is_dir():
        to_video = output.suffix.lower() in CODECS and not os.path.isdir(output)
        return (_folder_to_video if to_video else _folder_to_folder)(source, output, options)
    if not source.is_file():
        raise InputError(f"{source}: neither a file nor a folder; give a picture, a folder or a video")
    output = output / source.name if os.path.isdir(output) else output
    if source.suffix.lower() not in IMAGE_SUFFIXES:
        from ...camera.files.video import VideoReader

        video = _video_file(output, [source], options)
        reader = VideoReader(source, options.fps, core_count())
        return DehazeJob(output, reader.frame_count, _dehaze_video(reader, video, options))
    _check_target(output, [source], options)
    if output.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{output}: not the name of a picture; end it in .png or .jpg")
    return DehazeJob(output, 1, _dehaze_pictures({source: output}, options))


def _check_target(output: Path, sources: Sequence[Path], options: DehazeOptions) -> None:
    check_output(output, sources, overwrite=True)
    if os.path.lexists(output) and not options.overwrite:
        raise InputError(f"{output}: exists already; name another output, or add --overwrite")


def _video_file(output: Path, sources: Sequence[Path], options: DehazeOptions) -> VideoFile:
    _check_target(output, sources, options)
    return VideoFile(output, sources, options.overwrite)


def _folder_to_video(source: Path, output: Path, options: DehazeOptions) -> DehazeJob:
    reader = ImageReader(source, options.fps, partial(_check_size, source, options))
    video, fps = _video_file(output, reader.files, options), _rate_hz(source, reader.rate_hz, options)
    reader.warn_of_steps()
    return DehazeJob(output, reader.frame_count, _write_video(_frames(reader), fps, source, video, options))


def _folder_to_folder(source: Path, output: Path, options: DehazeOptions) -> DehazeJob:
    targets = {file: output / file.name for file in list_images(source)}
    if os.path.lexists(output) and not os.path.isdir(output):
        raise InputError(f"{output}: exists, and is not a folder; a folder is dehazed into a folder")
    if output.suffix.lower() in IMAGE_SUFFIXES and not os.path.isdir(output):
        raise InputError(f"{output}: names one picture, but {source} is a folder; name a folder or a video")
    if os.path.isdir(output):
        # Inputs may be links into the output folder, under any name.
        linked = {file.resolve(): file for file in targets}
        for file, target in targets.items():
            _check_target(target, [file, linked.get(target.resolve(), file)], options)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{output}: cannot be made a folder ({error.strerror}); name another") from None
    return DehazeJob(output, len(targets), _dehaze_pictures(targets, options))


def _check_size(source: Path, options: DehazeOptions, width: int, height: int) -> None:
    try:
        check_size(width, height, options.method)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _dehazer_for(image: np.ndarray, source: Path, options: DehazeOptions) -> Dehazer:
    _check_size(source, options, *image.shape[1::-1])
    return Dehazer(image.shape[1], image.shape[0], options.method, options.backend)


def _dehaze_pictures(targets: Dict[Path, Path], options: DehazeOptions) -> Progress:
    """Dehazes each source into its target, with parallel decoding. A bad picture is reported at the end."""
    errors: Dict[Path, InputError] = {}

    def read(source: Path) -> List[np.ndarray]:
        try:
            return _read_pages(source, targets[source], options)
        except InputError as error:
            errors[source] = error
            return []

    def dehazed() -> Iterator[Tuple[Path, List[np.ndarray]]]:
        dehazer, depth = None, BitDepth(_SENSOR_BITS)
        for index, (source, pages) in enumerate(zip(targets, parallel_map(read, targets))):
            time_s = index / options.fps if options.fps and len(pages) == 1 else None
            try:
                for number, page in enumerate(pages):
                    if dehazer is None or dehazer.size != page.shape[1::-1]:
                        dehazer = _dehazer_for(page, source, options)
                    depth = BitDepth(_SENSOR_BITS) if time_s is None else depth  # frames share a scale
                    if targets[source].suffix.lower() not in stills.WITH_16_BITS:
                        page = pages[number] = _to_8_bits(page, depth, source)
                    _dehaze_in_place(page, dehazer, depth, time_s)
            except InputError as error:
                errors[source] = error
            if source not in errors:
                yield source, pages

    def write(done: Tuple[Path, List[np.ndarray]]) -> None:
        try:
            stills.write_pages(targets[done[0]], done[1])
        except InputError as error:
            errors[done[0]] = error

    yield from parallel_map(write, dehazed())
    if errors:
        rest = f" ({len(targets) - len(errors)} of the {len(targets)} pictures were written)"
        raise InputError(f"{errors[min(errors)]}{rest if len(targets) > 1 else ''}")


def _read_pages(source: Path, target: Path, options: DehazeOptions) -> List[np.ndarray]:
    """Reads the pages of `source`, with their alpha if `target` can hold it."""
    suffix = target.suffix.lower()
    flags = cv2.IMREAD_UNCHANGED if suffix in stills.WITH_ALPHA else stills.GREY_OR_BGR
    pages = stills.read_pages(source, flags, partial(_check_size, source, options))
    if len(pages) > 1 and suffix not in stills.WITH_PAGES:
        raise InputError(f"{source}: holds {len(pages)} pages, and {target} only one; end the name in .tif")
    return pages


def _colours(picture: np.ndarray) -> np.ndarray:
    """Returns a view without the alpha channel."""
    return picture if picture.ndim == 2 else picture[..., :3]


def _dehaze_in_place(picture: np.ndarray, dehazer: Dehazer, depth: BitDepth, time_s: Optional[float]) -> None:
    """Dehazes a grey, BGR or BGRA picture. One of 16 bits keeps its scale and its low bits."""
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


def _to_8_bits(picture: np.ndarray, depth: BitDepth, source: Path) -> np.ndarray:
    """Converts a picture for an output format that holds only 8 bits."""
    if picture.dtype == np.uint8:
        return picture
    before = depth.bits
    depth.observe(_colours(picture))
    if before < depth.bits < 16:
        log.warning(
            "%s: uses only %d of its 16 bits, which are stretched to the output's 8", source, depth.bits
        )
    converted = BitDepth([16]).in_8_bits(picture)  # alpha fills its range
    _colours(converted)[...] = depth.in_8_bits(_colours(picture))
    return converted


def _frames(reader: ImageReader) -> Iterator[TimedImage]:
    shape = None
    for index, (time_s, frame) in enumerate(parallel_map(reader.picture, range(reader.frame_count))):
        shape = shape or frame.shape
        if frame.shape != shape:
            raise InputError(
                f"{reader.place(index)}: not the size of {reader.names[0]}; give a video frames of one size"
            )
        yield time_s, frame


def _rate_hz(source: Path, own_hz: Optional[float], options: DehazeOptions) -> float:
    if not (rate_hz := options.fps or own_hz):
        raise InputError(f"{source}: these frames have no times; give their rate with --fps")
    return rate_hz


def _dehaze_video(reader: "VideoReader", video: VideoFile, options: DehazeOptions) -> Progress:
    with closing(reader):
        fps = _rate_hz(reader.path, reader.rate_hz, options)
        yield from _write_video(reader.pictures(), fps, reader.path, video, options, reader.presentation)


def _write_video(
    frames: Iterator[TimedImage],
    fps: float,
    source: Path,
    video: VideoFile,
    options: DehazeOptions,
    presentation: Optional[Presentation] = None,
) -> Progress:
    first = next(frames)
    dehazer, depth = _dehazer_for(first[1], source, options), BitDepth(_SENSOR_BITS)
    with video.writing(fps, *dehazer.size, presentation) as write:
        for time_s, image in chain([first], frames):
            write(dehazer(_to_8_bits(image, depth, source), time_s), time_s)
            yield
