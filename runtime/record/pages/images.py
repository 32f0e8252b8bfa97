"""Pictures as the pages hold them."""

import base64
from pathlib import Path

import cv2
import numpy as np

KEY = Path(__file__).with_name("key.html").read_text("utf-8")  # to the marks on a picture
MAX_WIDTH_PX = 640
NEAREST_M, FARTHEST_M = 1.0, 20.0  # the ends of the depth map's colours
_UNKNOWN_BGR = (34, 27, 22)


def shrunk(image: np.ndarray) -> np.ndarray:
    scale = MAX_WIDTH_PX / image.shape[1]
    return image if scale >= 1 else cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def address_of(image: np.ndarray, kind: str = "jpeg") -> str:
    """A data URL."""
    data = cv2.imencode(f".{kind}", image, [cv2.IMWRITE_JPEG_QUALITY, 70] if kind == "jpeg" else [])[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"


def depth_colours(nearness: np.ndarray) -> np.ndarray:
    """Red is near and blue is far, in equal steps of ratio."""
    share = np.log(np.clip(nearness * FARTHEST_M, 1, FARTHEST_M / NEAREST_M)) / np.log(FARTHEST_M / NEAREST_M)
    colours = cv2.applyColorMap((25 + 215 * share).astype(np.uint8), cv2.COLORMAP_TURBO)
    colours[nearness < 0] = _UNKNOWN_BGR
    return colours
