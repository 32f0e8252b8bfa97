"""Decodes files on other threads, a few frames ahead of their use."""

import itertools
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Iterator, List, Optional, Sequence, Tuple, Union

import numpy as np

from .images import ImageReader

if TYPE_CHECKING:
    from .video import VideoReader

Reader = Union[ImageReader, "VideoReader"]
TimedImage = Tuple[Optional[float], np.ndarray]

_VIDEO_AHEAD = 3  # enough to ride over a key frame


def decoding(readers: Sequence[Reader], threads: int, stack: ExitStack) -> List[Iterator[TimedImage]]:
    """Returns each reader's images, valid until the next is asked for. Closing `stack` ends the threads."""
    if threads == 1:
        return [
            map(reader.picture, range(len(reader.names)))
            if isinstance(reader, ImageReader)
            else reader.pictures()
            for reader in readers
        ]
    shared = stack.enter_context(ThreadPoolExecutor(threads, "jink-decode"))
    streams = []
    for reader in readers:
        if not isinstance(reader, ImageReader):  # a video's frames come in order, so from one thread
            own = stack.enter_context(ThreadPoolExecutor(1, "jink-decode"))
            submit_next = partial(own.submit, next, reader.pictures(), None)
            streams.append(_ahead(iter(submit_next, None), _VIDEO_AHEAD))
        else:
            jobs = map(shared.submit, itertools.repeat(reader.picture), range(len(reader.names)))
            streams.append(_ahead(jobs, threads // len(readers) + 1))
    return streams


def _ahead(jobs: Iterator["Future[Any]"], count: int) -> Iterator[TimedImage]:
    """Yields the jobs' results up to the first None, and keeps `count` more jobs running."""
    started = deque(itertools.islice(jobs, count))
    while started:
        started.extend(itertools.islice(jobs, 1))
        if (result := started.popleft().result()) is None:
            return
        yield result
