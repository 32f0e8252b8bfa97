"""The runner's copies and calls, on a stand-in for the driver, and on a GPU where there is one."""

import numpy as np
import pytest
from jink.kernels.cuda.driver import one_frame
from jink.kernels.cuda.gpu import find_gpu
from jink.kernels.cuda.runner import CudaRunner
from jink.kernels.program import CpuRunner, KernelLaunch, Program
from jink.kernels.simt import block_stride, grid_stride, helper
from jink.runtime.camera.frame import Frame
from jink.runtime.perception.detectors.stereo import StereoDetector
from jink.runtime.perception.preprocess import Preprocessor
from jink.runtime.sim.scenes.geometry import centred_rig
from pretend_gpu import Gpu
from reference import drawn

SMALL, LARGE = (49, 65, 3), (150, 160, 3)


@pytest.fixture(params=["pretend", "real"])
def any_gpu(request, monkeypatch):
    if request.param != "real":
        Gpu(monkeypatch)
    elif not find_gpu()[0]:
        pytest.skip("no GPU")


@helper
def add_rows(source, target):
    for y in grid_stride(len(source)):
        for x in block_stride(source.shape[1]):
            target[y, x] += source[y, x]


def summing(shape, eyes=2):
    """A function that adds a frame to the sums of those before, and gives them."""
    seen = Preprocessor(centred_rig(shape[1], shape[0], 400, 0.1), count=eyes)
    sums = [np.ones_like(each) for each in seen.inputs]
    run = CudaRunner(
        Program([KernelLaunch(add_rows, pair, 16) for pair in zip(seen.inputs, sums)], seen.inputs, sums)
    )
    return lambda left, right=None: run(*seen.of(Frame(0, left, right))) or np.reshape(sums, (eyes, *shape))


def pairs(shape, count):
    return [[np.zeros(shape, np.uint8) for _ in range(2)] for _ in range(count)]


BUFFERS = {
    "reused": lambda shape: pairs(shape, 1) * 8,
    "fresh": lambda shape: (pairs(shape, 1)[0] for _ in range(30)),
    "both eyes in one": lambda shape: [np.zeros((2, *shape), np.uint8)] * 8,
    "side by side": lambda shape: [np.hsplit(np.hstack(pairs(shape, 1)[0]), 2)] * 8,
    "upside down": lambda shape: [np.zeros((2, *shape), np.uint8)[:, ::-1]] * 8,
    "not NumPy's": lambda shape: [np.ndarray((2, *shape), np.uint8, bytearray(2 * np.prod(shape)))] * 8,
    "a ring of 3": lambda shape: pairs(shape, 3) * 5,
}


@pytest.mark.parametrize("shape", [SMALL, LARGE])
def test_frames_reach_two_programs_from_any_buffers(any_gpu, shape):
    rng = np.random.default_rng(0)
    for name, buffers in BUFFERS.items():
        both, one, wanted = summing(shape), summing(shape, eyes=1), np.ones((2, *shape), np.uint8)
        for left, right in buffers(shape):
            left[:], right[:] = given = np.frombuffer(rng.bytes(wanted.size), np.uint8).reshape(wanted.shape)
            wanted += given
            with one_frame:
                assert np.array_equal(both(left, right), wanted), name
                assert np.array_equal(one(left), wanted[:1]), name


def test_frames_and_results_still_arrive_after_a_child_process_is_started(monkeypatch):
    gpu, add, image = Gpu(monkeypatch), summing(LARGE, eyes=1), np.ones(LARGE, np.uint8)
    for _ in range(4):
        add(image)
    gpu.fork()
    image[:] = 10
    assert (add(image) == 15).all()


def test_a_frame_is_uploaded_once_and_only_while_it_stands(monkeypatch):
    gpu, image = Gpu(monkeypatch), np.ones(LARGE, np.uint8)
    first, second = summing(LARGE, eyes=1), summing(LARGE, eyes=1)
    gpu.clear()
    with one_frame:
        first(image), second(image)
        assert gpu.moved["HtoD"] == gpu.moved["DtoD"] == image.nbytes
        first(np.zeros_like(image))  # which takes its place on the device
        assert (second(image) == 3).all()
    image[:] = 5
    assert (first(image) == 7).all()


def test_a_stereo_frame_takes_four_driver_calls_and_gives_the_cpus_evidence(monkeypatch):
    gpu, rig, wall = (
        Gpu(monkeypatch),
        centred_rig(200, 120, 130, 0.12),
        drawn.wall(120, 200, 1),
    )
    on_gpu, on_cpu = (StereoDetector(rig, None, backend) for backend in (CudaRunner, CpuRunner))
    forecast = on_cpu.plan.expected.copy()
    for step in range(4):
        frame = Frame(step / 60, *drawn.pair(wall, 2.2, [drawn.Disc(80 + 4 * step, 60, 6, 9)]))
        forecast[0] = 0.001 * step
        gpu.clear()
        found, wanted = on_gpu.detect(frame, forecast), on_cpu.detect(frame, forecast)
        np.testing.assert_equal(tuple(found), tuple(wanted))
    assert found.detections.any()
    assert gpu.calls == [*["cuMemcpyHtoDAsync_v2"] * 2, "cuGraphLaunch", "cuStreamSynchronize"]
    assert gpu.copies == {"HtoD": 3, "DtoH": 1}
    assert gpu.moved["HtoD"] <= 2 * frame.left.nbytes + 1024
    assert gpu.moved["DtoH"] < 10_000


def test_a_failure_is_an_error_of_the_system(monkeypatch):
    gpu, add = Gpu(monkeypatch), summing(SMALL, eyes=1)
    gpu.status = 700
    with pytest.raises(OSError, match="the GPU failed: cuGraphLaunch returned CUDA error 700"):
        add(np.zeros(SMALL, np.uint8))
