"""Builds the messages that Foxglove's panels draw: CompressedImage, ImageAnnotations and Log."""

from typing import Any, Dict, Optional, Sequence

from .topics import Topic, encode, nanoseconds

INFO, WARNING = 2, 3  # its log levels
_LINE_LOOP, _LINE_STRIP = 2, 3
_TIME = {"sec": int, "nsec": int}
_COLOUR = dict.fromkeys("rgba", float)
_LINES = {
    "timestamp": _TIME,
    "type": int,
    "points": [{"x": float, "y": float}],
    "outline_color": _COLOUR,
    "outline_colors": [_COLOUR],
    "fill_color": _COLOUR,
    "thickness": float,
}
_RED, _AMBER, _GREEN, _CLEAR = (1, 0.3, 0.3, 1), (1, 0.75, 0.2, 1), (0.3, 0.9, 0.55, 1), (0, 0, 0, 0)
_GREY = 0.8, 0.8, 0.8, 1


def picture_topic(name: str) -> Topic:
    shape = {"timestamp": _TIME, "frame_id": str, "data": bytes, "format": str}
    return Topic.of(name, shape, "foxglove.CompressedImage")


def picture(time_s: float, camera: str, data: bytes, kind: str) -> bytes:
    return encode({"timestamp": _stamp(time_s), "frame_id": camera, "data": data, "format": kind})


def marks_topic(name: str) -> Topic:
    return Topic.of(name, {"circles": [{}], "points": [_LINES], "texts": [{}]}, "foxglove.ImageAnnotations")


def marks(
    time_s: float,
    box: Optional[Sequence[float]],
    alarm: bool,
    measured: bool,
    arrow: Optional[Sequence[float]],
    flown: bool,
) -> bytes:
    """Returns the annotations of one frame: the threat's box, grey if it is predicted, and the dodge.

    `box` is x, y, width and height, and `arrow` the x and y of its two ends.
    """
    lines = []
    if box:
        x, y, width, height = box
        corners = (x, y), (x + width, y), (x + width, y + height), (x, y + height)
        lines.append(_lines(time_s, _LINE_LOOP, corners, (_RED if alarm else _AMBER) if measured else _GREY))
    if arrow:
        lines.append(_lines(time_s, _LINE_STRIP, (arrow[:2], arrow[2:]), _GREEN if flown else _GREY))
    return encode({"circles": [], "points": lines, "texts": []})


def log_topic(name: str) -> Topic:
    shape = {"timestamp": _TIME, "level": int, "message": str, "name": str, "file": str, "line": int}
    return Topic.of(name, shape, "foxglove.Log")


def log_line(time_s: float, text: str, urgent: bool, source: str) -> bytes:
    level = WARNING if urgent else INFO
    return encode(
        {"timestamp": _stamp(time_s), "level": level, "message": text, "name": source, "file": "", "line": 0}
    )


def _stamp(time_s: float) -> Dict[str, int]:
    return dict(zip(_TIME, divmod(nanoseconds(time_s), 10**9)))


def _lines(
    time_s: float, kind: int, points: Sequence[Sequence[float]], colour: Sequence[float]
) -> Dict[str, Any]:
    return {
        "timestamp": _stamp(time_s),
        "type": kind,
        "points": [{"x": x, "y": y} for x, y in points],
        "outline_color": dict(zip(_COLOUR, colour)),
        "outline_colors": [],
        "fill_color": dict(zip(_COLOUR, _CLEAR)),
        "thickness": 2,
    }
