"""No kernel of the reflex races or strays on a GPU. It takes a while, so pytest runs it only by name."""

import cv2
import numpy as np
import pytest
from jink.benchmarks.inputs import with_lenses
from jink.kernels.program import CpuRunner, KernelLaunch
from jink.kernels.records import PREDICTION_FIELDS, PREDICTIONS
from jink.kernels.simt import block_stride, grid_stride, helper, is_first_thread, syncthreads
from jink.runtime.camera.frame import Frame
from jink.runtime.perception.detectors.mono import MonoDetector
from jink.runtime.perception.detectors.stereo import StereoDetector
from jink.runtime.sim.scenes.geometry import centred_rig
from races import RaceChecker
from reference import drawn

WIDTH, HEIGHT, FRAMES = 83, 59, 9
# Labels only ever fall, and are passed on until none does, so any order of reading them ends alike.
HARMLESS = {("cluster_flows", "labels")}


def frames():
    """A wall that looms, one disc that crosses it and one at its edge."""
    wall = drawn.wall(HEIGHT, WIDTH, 1)
    for number in range(FRAMES):
        zoom = cv2.getRotationMatrix2D((wall.shape[1] / 2, wall.shape[0] / 2), 0, 1.025**number)
        discs = [drawn.Disc(25 + 3 * number, 30, 6, 9), drawn.Disc(76, 6 + 2 * number, 4, 7, (200, 30, 30))]
        yield Frame(number / 30, *drawn.pair(cv2.warpAffine(wall, zoom, wall.shape[1::-1]), 2.2, discs))


@pytest.mark.parametrize(
    ("detector", "baseline_m", "dehaze", "field"),
    [(StereoDetector, 0.12, True, "detections"), (MonoDetector, 0.0, False, "looms")],
)
def test_a_busy_frame(detector, baseline_m, dehaze, field):
    calls = {}

    def noting(step):
        def call(*arguments):
            calls[step.kernel] = step, [each.copy() for each in arguments]
            step.kernel(*arguments)

        return step._replace(kernel=call)

    def backend(program):
        return CpuRunner(program._replace(steps=list(map(noting, program.steps))))

    looking = detector(with_lenses(centred_rig(WIDTH, HEIGHT, 100, baseline_m)), None, backend, dehaze)
    forecast = looking.plan.expected.copy()
    forecast[PREDICTIONS : PREDICTIONS + PREDICTION_FIELDS] = 0.1, 0, 1.4, 0.1
    for frame in frames():
        evidence = looking.detect(frame, forecast)
    assert getattr(evidence, field).any()
    assert {
        (kernel.__name__, name) for kernel, call in calls.items() for name in RaceChecker(*call).races
    } <= HARMLESS


@helper
def unsynced(scratch, out):
    for i in block_stride(8):
        scratch[i] = i + 1
    for i in block_stride(7):
        out[i] = scratch[i + 1]


@helper
def shared_by_blocks(scratch, out):
    for item in grid_stride(2):
        if is_first_thread():
            scratch[0] = item + 1


@helper
def diverging(scratch, out):
    if is_first_thread():
        syncthreads()


@helper
def straying(scratch, out):
    for i in block_stride(9):
        out[i] = 1


def test_each_fault_would_be_found():
    arrays = np.zeros(8, np.int32), np.zeros(8, np.int32)
    for kernel, blocks in ((unsynced, 1), (shared_by_blocks, 2)):
        assert RaceChecker(KernelLaunch(kernel, arrays, blocks), arrays).races == {"scratch"}
    for kernel, error in ((diverging, AssertionError), (straying, IndexError)):
        with pytest.raises(error):
            RaceChecker(KernelLaunch(kernel, arrays, 1), arrays)
