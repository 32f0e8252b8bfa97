"""The PyTorch peer computes what jink's kernels do, in a form that a CUDA graph can hold."""

import json

import numpy as np
import pytest
from jink.benchmarks.gpu import FusedDetector
from jink.kernels import records
from jink.kernels.cuda.runner import CudaRunner
from jink.kernels.haze.plan import IN_FLIGHT, TemporalFilter
from jink.kernels.program import CpuRunner
from jink.kernels.resampling import UNIT_GAIN
from jink.runtime.camera.frame import Frame
from jink.runtime.sim.scenes.geometry import centred_rig
from pretend_gpu import Gpu
from reference import drawn, haze

RIG = centred_rig(618, 206, 400, 0.12)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="the train extra is absent")


@pytest.fixture(scope="module")
def frames():
    wall = (drawn.wall(RIG.height, RIG.width, 3) - 120) * 2 + 110
    pairs = (
        drawn.pair(wall, 9, [drawn.Disc(200 + 14 * i, 90, 14, 30)], (5.2 * i, -2.6 * i)) for i in range(2)
    )
    return [Frame(i / 60, *(haze.under_haze(eye, 0.5, 0.7) for eye in pair)) for i, pair in enumerate(pairs)]


def test_the_peer_agrees_with_each_stage_of_ours(torch, frames):
    from jink.benchmarks.gpu_peers import DenseStages

    ours, pace = FusedDetector(RIG, CpuRunner), TemporalFilter(IN_FLIGHT)
    stages, stereo = DenseStages(RIG, ours), ours.stereo
    for frame in frames:
        stereo.gains[:] = UNIT_GAIN
        ours.detect(frame, stereo.expected)
        stages.motion[:] = torch.tensor(stereo.motion)
        found = stages(torch.tensor(np.array(frame[1:])), torch.tensor(pace.at(frame.time_s)))
    found = {name: each.numpy() for name, each in found.items()}

    for name, eyes in (("clear", (ours.eyes.left, ours.eyes.right)), ("colour", (stereo.left, stereo.right))):
        off = np.moveaxis(found[name], 1, 3).ravel() - np.ravel(eyes)
        assert np.abs(off).max() <= 1 and np.mean(off != 0) < 0.001
    assert np.abs(ours.eyes.left - frames[1].left.reshape(RIG.height, -1).astype(int)).mean() > 10

    # At the left edge jink's matches run on into the row above.
    cells, inner = found["motion_energy"].shape, np.s_[..., 1:-1, 9:-2]
    costs = stereo.costs[:, stereo.across + 1 : -stereo.across - 1].reshape(-1, *cells)
    assert np.mean(found["costs"][inner] == costs[inner]) > 0.99
    inverse_depth = stereo.inverse_depth.reshape(cells)[inner]
    assert np.mean(inverse_depth > 0) > 0.9
    assert np.mean(np.abs(found["inverse_depth"][inner] - inverse_depth) < 0.001) > 0.9

    energy = stereo.motion_energy.reshape(cells)
    assert stereo.motion[records.INLIERS] > 20 and energy.max() > 500
    assert np.abs(found["motion_energy"] - energy)[inner].sum() < 0.1 * energy[inner].sum()

    assert np.median(np.abs(ours.flow.flow - np.reshape([2.6, -1.3], (2, 1, 1)))) < 0.1
    assert np.mean(np.abs(found["flow"] - ours.flow.flow) < 0.15) > 0.9


def test_the_peer_never_waits_for_its_data(torch):
    """Tensors that hold nothing refuse any branch on their values, and any tensor from the host."""
    from jink.benchmarks.gpu_peers import RESULTS, DenseStages

    stages = DenseStages(RIG, FusedDetector(RIG, CpuRunner)).to("meta")
    pair = torch.empty(2, RIG.height, RIG.width, 3, dtype=torch.uint8, device="meta")
    found = stages(pair, torch.empty(3, device="meta"))
    assert all(found[name].is_meta for name in RESULTS)


def test_ours_takes_one_upload_of_each_picture_one_graph_and_one_sync(monkeypatch, frames):
    gpu = Gpu(monkeypatch)
    ours = FusedDetector(RIG, CudaRunner)
    for frame in frames:
        gpu.clear()
        ours.detect(frame, ours.stereo.expected)
    assert gpu.calls == [*["cuMemcpyHtoDAsync_v2"] * 2, "cuGraphLaunch", "cuStreamSynchronize"]
    assert gpu.copies == {"HtoD": 3, "DtoH": 1}
    assert np.median(ours.flow.field[0]) == pytest.approx(5.2, abs=0.2)


def test_the_command_can_be_rehearsed(torch, jink):
    status, out, _ = jink("bench", "gpu", "--rehearse", "--size", "160x120", "--frames", "2", "--json")
    ours, peer = map(json.loads, out.splitlines())
    assert (status, ours["name"], peer["name"], peer["frames"]) == (0, "jink", "pytorch", 2)
    assert peer["ratio"] == pytest.approx(peer["p50_ms"] / ours["p50_ms"])


def test_without_a_gpu_it_says_so(jink, monkeypatch):
    monkeypatch.setattr("jink.kernels.cuda.gpu.find_gpu", lambda: (None, "no NVIDIA driver found"))
    status, _, error = jink("bench", "gpu")
    assert status == 2 and "no NVIDIA driver found; run this where there is a GPU" in error
