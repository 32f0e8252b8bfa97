"""Writes a scene as files that `jink replay` and other tools read."""

import json
import os
import shlex
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Dict, List

import cv2
import numpy as np

from ...camera.frame import Frame, Rig
from ...common.video_writer import FFV1, VideoFile
from ..workers import map_frames
from .sequence import StereoSequence

TRUTH_VERSION = 1
_OBJECT_KEYS = ("box", "depth_m", "ttc_s", "visible")  # a GroundTruth's fields, as truth.json names them
_SOURCES = {"images": ("left", "right"), "videos": ("left.avi", "right.avi"), "side-by-side": ("pair.avi",)}


def write_scene(
    sequence: StereoSequence, folder: Path, layout: str, parallel: bool = False
) -> Dict[str, Any]:
    """Writes the new `folder` atomically, and returns a summary with the command that replays it."""
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        sources = [draft / name for name in _SOURCES[layout]]
        (_write_images if layout == "images" else _write_videos)(sequence, sources, parallel)
        (draft / "times.txt").write_text("".join(f"{time_s:.9f}\n" for time_s in sequence.times_s))
        (draft / "calib.yml").write_text(_calibration_yaml(sequence.rig))
        (draft / "truth.json").write_text(json.dumps(_truth_json(sequence)) + "\n")
        if sequence.mask is not None:
            (draft / "mask.png").write_bytes(_png(np.hstack(list(sequence.mask))))
        os.rename(draft, folder)  # which refuses a folder that holds anything

    replay = ["jink", "replay", *(str(folder / name) for name in _SOURCES[layout])]
    replay += ["--calib", str(folder / "calib.yml")] + ["--side-by-side"] * (layout == "side-by-side")
    if sequence.mask is not None:
        replay += ["--set", f"camera.mask={folder / 'mask.png'}"]
    return {
        "kind": sequence.kind,
        "seed": sequence.seed,
        "folder": str(folder),
        "frames": len(sequence.times_s),
        "replay": shlex.join(replay),
    }


def _png(image: Any) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def _write_images(sequence: StereoSequence, folders: List[Path], parallel: bool) -> None:
    for folder in folders:
        folder.mkdir()
    for index, pngs in enumerate(map_frames(lambda frame: list(map(_png, frame[1:])), sequence, parallel)):
        for folder, png in zip(folders, pngs):
            (folder / f"{index:06}.png").write_bytes(png)


def _write_videos(sequence: StereoSequence, paths: List[Path], parallel: bool) -> None:
    """Writes FFV1, which is lossless, so that the videos hold the same pixels as images would."""
    size = sequence.rig.width * 2 // len(paths), sequence.rig.height
    with ExitStack() as stack:
        writers = [
            stack.enter_context(VideoFile(path, (), codec=FFV1).writing(sequence.fps, *size))
            for path in paths
        ]

        def images_of(frame: Frame) -> Any:
            eyes: Any = frame[1:]
            return eyes if len(paths) == 2 else [np.hstack(eyes)]

        for images in map_frames(images_of, sequence, parallel):
            for write, image in zip(writers, images):
                write(image)


def _calibration_yaml(rig: Rig) -> str:
    camera = np.array([[rig.focal_px, 0, rig.centre_x_px], [0, rig.focal_px, rig.centre_y_px], [0, 0, 1]])
    entries: Dict[str, Any] = {
        "version": 1,
        "image_width": rig.width,
        "image_height": rig.height,
        "baseline_unit": "m",
    }
    entries.update(M1=camera, D1=np.zeros((1, 5)), M2=camera, D2=np.zeros((1, 5)))
    entries.update(R=np.eye(3), T=np.array([[-rig.baseline_m], [0], [0]]))
    storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in entries.items():
        storage.write(name, value)
    return storage.releaseAndGetString()


def _truth_json(sequence: StereoSequence) -> Dict[str, Any]:
    frames = []
    for index, time_s in enumerate(sequence.times_s):
        position, rotation = sequence.pose(time_s)
        camera = {"position_m": position.tolist(), "rotation": rotation.tolist()}
        objects = [dict(zip(_OBJECT_KEYS, truth)) for truth in sequence.truth(time_s)]
        frames.append({"frame": index, "t": time_s, **camera, "objects": objects})
    header = {"version": TRUTH_VERSION, "kind": sequence.kind, "seed": sequence.seed, "fps": sequence.fps}
    return {**header, **sequence.metadata(), "frames": frames}
