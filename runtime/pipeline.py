"""Builds what `loop` runs on, and closes it in order.

    source -> rectify -> [dehaze] -> detectors -> tracker -> supervisor -> gate -> MAVLink
    camera    '---------------- Reflex -----------------'    '------ FlightInterface ----'

The `FlightRecorder` sees every outcome. `open_replay` takes every frame of files; `open_run` takes the newest
frame of cameras, or of files played at their own pace.
"""

import gc
import logging
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Iterable, Iterator, List, Optional, Sequence

import cv2
import numpy as np

from .camera.feed import open_feed, replay_events
from .camera.files.source import open_source
from .camera.files.synchronise import LagCheck
from .camera.frame import FrameEvent, Rig
from .camera.load_shedding import LoadShedder, OptionalTask
from .camera.mask import load_mask
from .camera.rectify import load_rig
from .common.redaction import redact
from .flight.interface import FlightInterface
from .flight.mavlink.transport import require_device
from .flight.settings import FlightSettings
from .perception.threat import UNSEEN
from .record.flight.recorder import FlightRecorder
from .settings import Settings, check_flyable

if TYPE_CHECKING:
    from .loop import Outcome
    from .perception.reflex import Reflex
    from .service.watchdog import Service

log = logging.getLogger(__name__)

STOPPED = "STOPPED: "


class Pipeline:
    """The loop, ready to run.

    Iterate it once, inside its `with` block, for each frame event's `Outcome`.
    """

    def __init__(
        self,
        events: Iterable[FrameEvent],
        reflex: "Reflex",
        mask: Optional[np.ndarray],
        interface: FlightInterface,
        recorder: FlightRecorder,
        frame_count: Optional[int] = None,
    ) -> None:
        self.reflex, self.frame_count, self.announcements = reflex, frame_count, recorder.announcements
        self._events, self._interface, self._recorder, self._mask = events, interface, recorder, mask

    def __iter__(self) -> Iterator["Outcome"]:
        from .loop import run_loop

        self._interface.await_autopilot()  # a short file would be over before the autopilot was found
        return self._recorder.record(
            run_loop(self._events, self.reflex, self._interface), self.reflex, self._mask
        )


@contextmanager
def open_replay(
    sources: Sequence[str], settings: Settings, record: Optional[Path] = None
) -> Iterator[Pipeline]:
    """Opens a pipeline that takes every frame of files, and never talks to an autopilot."""
    camera, interface = settings.camera, FlightInterface(FlightSettings())
    threads = settings.detector.decoders(live=False)
    cv2.setNumThreads(threads)
    with ExitStack() as stack:
        source = stack.enter_context(open_source(sources, camera, threads))
        rig = load_rig(camera.calibration, source.width, source.height, source.grey, camera, source.stereo)
        mask = load_mask(camera, rig)
        recorder = stack.enter_context(FlightRecorder(settings, interface, record, live=False))
        reflex = stack.enter_context(closing(_make_reflex(rig, settings, mask, live=False)))
        start_s = source.right_start_s
        lag = None if start_s is None else LagCheck(rig, start_s, chose=camera.right_start_s is not None)
        yield Pipeline(replay_events(source, rig, lag), reflex, mask, interface, recorder, source.frame_count)


@contextmanager
def open_run(
    sources: Sequence[str],
    settings: Settings,
    record: Optional[Path] = None,
    service: Optional["Service"] = None,
    notices: Sequence[str] = (),
) -> Iterator[Pipeline]:
    """Opens the live pipeline, which may fly. Leaving the block brakes and hands the aircraft back.

    `notices` go to the log, the recording and the ground station.
    """
    settings = service.adopt(settings) if service else settings
    check_flyable(settings)
    if not service:  # at boot an adapter may be slow to appear
        require_device(settings.flight.autopilot)
    interface = FlightInterface(settings.flight)
    threads = settings.detector.decoders(live=True)
    cv2.setNumThreads(threads)
    with ExitStack() as stack:
        # The recorder closes after the flight interface, so that it records the last hand-back.
        recording = stack.enter_context(ExitStack())
        feed = stack.enter_context(open_feed(sources, settings.camera, threads))
        stack.enter_context(interface)  # it finds the autopilot while the cameras start and kernels load
        recorder = recording.enter_context(FlightRecorder(settings, interface, record, live=True))
        stack.enter_context(_report_failure(interface))
        for notice in notices:
            log.error("%s", notice)

        # Wait for the cameras: the reflex is built for their frames' size.
        _inhibit(interface, time.monotonic(), None)
        while recorder.announcements and not sources:  # the settings' cameras are waited for, however long
            log.info("%s", recorder.announcements.pop(0))
        for event in service.waiting(feed.waiting(), interface) if service else feed.waiting():
            _inhibit(interface, event.time_s, event.inhibit_reason)
        reflex = _make_reflex(feed.rig, settings, feed.mask, live=True, unattended=bool(service))
        stack.callback(reflex.close)
        for fallback in reflex.fallbacks:
            interface.tell(fallback.summary)
            if service:
                service.note_fallback(str(fallback))

        gc.freeze()  # a full collection of what Numba has made would take the time of several frames
        stack.callback(gc.unfreeze)
        shedder = LoadShedder(_optional_tasks(reflex, recorder), interface.tell)
        events = shedder.monitor(service.running(feed, interface) if service else feed)
        yield Pipeline(events, reflex, feed.mask, interface, recorder)


@contextmanager
def _report_failure(interface: FlightInterface) -> Iterator[None]:
    """Tells the pilot of an exception, while there is still a link and a recording."""
    try:
        yield
    except Exception as error:
        interface.tell(STOPPED + redact(str(error)))
        raise


def _make_reflex(
    rig: Rig, settings: Settings, mask: Optional[np.ndarray], live: bool, unattended: bool = False
) -> "Reflex":
    # Numba is slow to import, and bad input should not wait for it.
    from .perception.reflex import Reflex

    return Reflex(rig, settings, mask, live=live, unattended=unattended)


def _optional_tasks(reflex: "Reflex", recorder: FlightRecorder) -> List[OptionalTask]:
    """Lists the work that load shedding may pause, the least needed first."""
    detector_set = reflex.detector_set
    assert detector_set
    return [
        *(
            OptionalTask(name, partial(recorder.pause, name), partial(recorder.resume, name))
            for name in recorder.optional_work
        ),
        *(
            OptionalTask(name, partial(detector_set.pause, name), partial(detector_set.resume, name))
            for name in detector_set.extras
        ),
    ]


def _inhibit(interface: FlightInterface, time_s: float, why: Optional[str]) -> None:
    """Inhibits movement until the first frame, so that the pilot does not hear "ready" before it."""
    interface.react(time_s, None, UNSEEN, why or "starting up")
