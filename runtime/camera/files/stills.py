"""Reads and writes single image files: grey, colour or transparent, in 8 or 16 bits."""

import io
import struct
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterator, List, Optional, Sequence, Tuple

import cv2
import numpy as np

from ...common.files import atomic_write, read_bytes
from ...errors import InputError

IMAGE_SUFFIXES = (".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
WITH_PAGES = (".tif", ".tiff")
WITH_ALPHA = (".png", ".webp", *WITH_PAGES)
WITH_16_BITS = (".jp2", ".pgm", ".png", ".pnm", ".ppm", *WITH_PAGES)
GREY_OR_BGR = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
MAX_IMAGE_MB, MAX_MEGAPIXELS = 256, 250

_ORIENTATION_TAG, _SUBFILE_TYPE_TAG, _EXTRA_SAMPLES_TAG = 274, 254, 338
_IS_THUMBNAIL, _STRAIGHT_ALPHA = 1, (2,)
_PILLOW_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, LookupError, struct.error)

SizeCheck = Callable[[int, int], object]  # raises InputError for a width and height that are not wanted


class BitDepth:
    """Scales 16-bit pictures to 8 bits, by the fewest bits that hold all those seen so far.

    Sensors put 10, 12 or 14 bits in 16-bit files, and the files do not say so.
    """

    def __init__(self, choices: Sequence[int] = (8, 10, 12, 14, 16)) -> None:
        self._choices, self.bits = choices, choices[0]

    @property
    def step(self) -> float:
        """How many of the file's levels make one of 8 bits."""
        return (2**self.bits - 1) / 255

    def observe(self, picture: np.ndarray) -> None:
        if picture.dtype == np.uint16 and int(picture.max()) >> self.bits:
            # The median drops stuck pixels and columns, and the edge may hold a camera's counters.
            brightest = int(cv2.medianBlur(picture, 3)[1:-1, 1:-1].max(initial=0))
            self.bits = max(self.bits, next(bits for bits in self._choices if not brightest >> bits))

    def in_8_bits(self, picture: np.ndarray, out: Optional[np.ndarray] = None) -> np.ndarray:
        return picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, out, 1 / self.step)


def read_image(path: Path, flags: int = GREY_OR_BGR, check_size: Optional[SizeCheck] = None) -> np.ndarray:
    """Reads a file's one picture, upright. `flags` are OpenCV's; `check_size` is called before decoding."""
    return _read(path, flags, check_size, many=False)[0]


def read_pages(path: Path, flags: int, check_size: Optional[SizeCheck] = None) -> List[np.ndarray]:
    """Like `read_image`, but gives every page of a TIFF."""
    return _read(path, flags, check_size, many=True)


def read_bgr(path: Path, check_size: Optional[SizeCheck] = None) -> np.ndarray:
    """Reads a file's one picture as 8-bit BGR."""
    picture, depth = read_image(path, GREY_OR_BGR, check_size), BitDepth()
    depth.observe(picture)
    return as_bgr(depth.in_8_bits(picture))


def as_bgr(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture[..., :3]


def write_pages(path: Path, pages: Sequence[np.ndarray]) -> None:
    """Writes one picture, or to a TIFF several, whole or not at all."""
    suffix, picture = path.suffix.lower(), pages[0]
    if suffix == ".pgm" and picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    try:
        if len(pages) > 1:
            done, encoded = cv2.imencodemulti(suffix, pages)
        else:
            done, encoded = cv2.imencode(suffix, as_bgr(picture) if suffix == ".ppm" else picture)
    except cv2.error:
        done = False
    if not done:
        raise InputError(f"{path}: this format cannot hold the picture; end the name in .png")
    with atomic_write(path) as draft:
        draft.write_bytes(encoded.data)


@lru_cache(None)
def _pillow() -> Any:
    """Imports Pillow's `Image`, which reads the headers. OpenCV decodes."""
    from PIL import Image

    # Its own limit is under the size of a phone's photo. It also warns of odd EXIF.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)
    warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")
    return Image


def _read(path: Path, flags: int, check_size: Optional[SizeCheck], many: bool) -> List[np.ndarray]:
    data = read_bytes(path, MAX_IMAGE_MB)  # imread pads a cut-off JPEG with grey, where imdecode refuses it
    cause = "cut off, damaged or not an image" if data else "empty"
    damaged = InputError(f"{path}: the file is {cause}; copy or export it again")
    try:
        header = _header_of(data)
        numbers = _check_pages(path, header, check_size) if header else [0]
    except _pillow().DecompressionBombError:
        raise InputError(f"{path}: over {MAX_MEGAPIXELS} megapixels; resize it") from None
    except _PILLOW_ERRORS:
        raise damaged from None
    if len(numbers) > 1 and not many:
        raise InputError(f"{path}: holds {len(numbers)} pages; save each as a file of its own")
    encoded = np.frombuffer(data, np.uint8)
    pages: List[Any] = []
    with suppress(cv2.error, IndexError):
        decoded = cv2.imdecodemulti(encoded, flags)[1] if numbers[-1] else [cv2.imdecode(encoded, flags)]
        pages = [decoded[number] for number in numbers]
    if not pages or pages[0] is None:
        raise damaged
    for page in pages:
        if page.dtype not in (np.uint8, np.uint16):
            raise InputError(f"{path}: holds {page.dtype} pixels; save it with 8 or 16 unsigned bits")
    if header is None or flags != cv2.IMREAD_UNCHANGED:
        return pages
    if header.format == "TIFF":
        return [_with_straight_alpha(page, header, number) for page, number in zip(pages, numbers)]
    return [_upright(pages[0], _orientation_of(header, data))]  # which OpenCV does under every other flag


def _header_of(data: bytes) -> Any:
    """Opens the file in Pillow, which decodes no pixel yet. None if Pillow does not know the format."""
    with suppress(OSError, ValueError, RuntimeError):
        return _pillow().open(io.BytesIO(data))
    return None


def _check_pages(path: Path, header: Any, check_size: Optional[SizeCheck]) -> List[int]:
    """Refuses what is too large to decode. Returns the numbers of the pages that are not thumbnails."""
    numbers, pixels = [], 0
    for number, (width, height) in enumerate(_page_sizes(header)):
        if not number or not header.tag_v2.get(_SUBFILE_TYPE_TAG, 0) & _IS_THUMBNAIL:
            numbers.append(number)
            if check_size:
                check_size(width, height)
        pixels += width * height
        if pixels > MAX_MEGAPIXELS * 10**6:
            what, fix = ("its pages come to", "split") if number else (f"{width}x{height} is", "resize")
            raise InputError(f"{path}: {what} over {MAX_MEGAPIXELS} megapixels; {fix} it")
    if header.format not in ("TIFF", "MPO") and getattr(header, "is_animated", False):  # MPO: a preview
        raise InputError(f"{path}: an animation; save it as a video, or each frame as a file of its own")
    return numbers


def _page_sizes(header: Any) -> Iterator[Tuple[int, int]]:
    """Yields each page's size, and leaves `header` on that page."""
    yield header.size
    if header.format == "TIFF":
        for number in range(1, header.n_frames):
            header.seek(number)
            yield header.size


def _with_straight_alpha(page: np.ndarray, header: Any, number: int) -> np.ndarray:
    """OpenCV multiplies the colours of an 8-bit TIFF by its alpha, so Pillow decodes such a page again."""
    header.seek(number)
    if page.dtype == np.uint8 and header.tag_v2.get(_EXTRA_SAMPLES_TAG) == _STRAIGHT_ALPHA:
        with suppress(OSError):
            return cv2.cvtColor(np.asarray(header.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    return page


def _orientation_of(header: Any, data: bytes) -> Any:
    with suppress(*_PILLOW_ERRORS):
        if header.format == "PNG" and "exif" not in header.info and b"eXIf" in data:
            header.load()  # the chunk may follow the pixels
        exif = _pillow().Exif()
        exif.load(header.info.get("exif", b""))
        return exif.get(_ORIENTATION_TAG)
    return None


def _upright(picture: np.ndarray, orientation: Any) -> np.ndarray:
    """Undoes an EXIF orientation, from 1 to 8."""
    picture = picture.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else picture
    down, across = (-1 if orientation in flipped else 1 for flipped in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(picture[::down, ::across])
