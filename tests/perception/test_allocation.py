"""The default detector allocates no array in a frame, in NumPy or in compiled code."""

import sys
import tracemalloc

import numpy as np
import pytest
from jink.runtime.camera.frame import Frame
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.scene import SimOptions, make_scene
from numba import njit
from numba.core.runtime import _nrt_python, rtsys
from reference.lenses import Lenses

ARRAYS = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]


@pytest.fixture(scope="module", params=["rectified", "unrectified"])
def watch_a_throw(request):
    scene = make_scene("throw", 50000, SimOptions(fps=30, hovering=True))
    rig, frames = scene.rig, map(scene.render, scene.objects[0].launch_s + np.arange(12) / 30)
    if request.param == "unrectified":
        lenses = Lenses(rig)
        rig, frames = lenses.rig, map(lenses.capture, frames)
    frames = [Frame(time_s, left.copy(), right.copy()) for time_s, left, right in frames]
    reflex, attitude = Reflex(rig, load_settings(flags={"detector.backend": "cpu"})), np.eye(3)

    def watch():
        threats = [reflex.step(frame, attitude) for frame in frames]
        assert threats[-1].alarm

    return watch


def numpy_arrays(work):
    """Looks at every call and return, since a temporary is gone by the end."""
    seen = set()
    tracemalloc.start()
    sys.setprofile(lambda *_: seen.update(tracemalloc.take_snapshot().filter_traces(ARRAYS).traces))
    try:
        work()
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    return seen


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def numba_allocations(work):
    getattr(_nrt_python, "memsys_enable_stats", lambda: None)()  # they are always on in Numba 0.56
    before = rtsys.get_allocation_stats().alloc
    work()
    return rtsys.get_allocation_stats().alloc - before


def test_numpy_allocates_nothing(watch_a_throw):
    assert numpy_arrays(lambda: np.ones(3) + 1)
    assert not numpy_arrays(watch_a_throw)
    assert peak_bytes(watch_a_throw) < 16_000  # the threats; the smallest map is larger


def test_numba_allocates_nothing(watch_a_throw):
    wasteful = njit(lambda: np.empty(3))
    wasteful()
    assert numba_allocations(wasteful)
    assert not numba_allocations(watch_a_throw)
