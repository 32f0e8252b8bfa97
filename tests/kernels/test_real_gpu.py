"""What the CUDA simulator cannot show."""

from functools import reduce

import numpy as np
import pytest
from jink.kernels.cuda import driver as cuda_driver
from jink.kernels.cuda.gpu import find_gpu
from jink.runtime.camera.frame import Frame
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.options import MIX
from jink.runtime.sim.scenes.scene import THREATS, make_scene

pytestmark = pytest.mark.skipif(find_gpu()[0] is None, reason="no GPU")


def reflex_on(backend, rig):
    return Reflex(rig, load_settings(flags={"detector.backend": backend}))


def alarms(backend, rig, frames, rounding_seed=None):
    """The frames that alarm. A seed stirs the last bits of the evidence, as another order of sums would."""
    reflex = reflex_on(backend, rig)
    update, rng = reflex.tracker.update, np.random.default_rng(rounding_seed)

    def stirred(evidence):
        for values in (evidence.motion, evidence.detections):
            values *= np.float32(1 + 1e-6 * rng.standard_normal(values.shape))
        return update(evidence)

    if rounding_seed is not None:
        reflex.tracker.update = stirred
    return np.flatnonzero([bool(threat and threat.alarm) for threat in map(reflex.step, frames)])


@pytest.mark.parametrize("kind", sorted(set(MIX)))
def test_a_scene_gives_the_same_alarms_to_within_a_frame(kind):
    """Of what the CPU may give: a level flyer's alarm begins and ends some frames apart on rounding alone."""
    scene = make_scene(kind, 50000)
    frames = [Frame(time_s, left.copy(), right.copy()) for time_s, left, right in scene.frames()]
    on_gpu = alarms("cuda", scene.rig, frames)
    on_cpu = [alarms("cpu", scene.rig, frames, seed) for seed in (None, *range(24))]
    assert bool(on_cpu[0].size) == bool(on_gpu.size) == (kind in THREATS)
    possible, certain = reduce(np.union1d, on_cpu), reduce(np.intersect1d, on_cpu)
    for ours, theirs in ((certain, on_gpu), (on_gpu, possible)):
        assert all(np.abs(theirs - frame).min() <= 1 for frame in ours)


def test_a_frame_takes_one_graph_launch_and_one_sync(monkeypatch):
    from jink.kernels.cuda import runner as cuda_runner

    scene = make_scene("throw", 50000)
    reflex, calls, call = reflex_on("cuda", scene.rig), [], cuda_driver._call
    for time_s in scene.times_s[:4]:
        reflex.step(scene.render(time_s))
    monkeypatch.setattr(cuda_driver, "_call", lambda name, *rest: (calls.append(name), call(name, *rest)))
    monkeypatch.setattr(cuda_runner, "for_cuda", None)  # nothing is launched through Numba
    for time_s in scene.times_s[4:14]:
        reflex.step(scene.render(time_s))
    assert [name for name in calls if "Memcpy" not in name] == ["cuGraphLaunch", "cuStreamSynchronize"] * 10
