"""What each kernel costs the Nano's processor. Run it with the Nano's Python and Numba, on any machine.

nano_cost.py [--memory] [SUBJECT...]   a table for a simulated throw; needs llvm-mc and llvm-mca
nano_cost.py --check                   fails if a dense kernel has lost its NEON
"""

import multiprocessing
import sys

import numpy as np
from cortex_a57 import LINE, NANO_HZ, Emulated, retarget_numba

# For a pair of 640x480, about a fifth above what they take. A loop that is scalar takes 3 to 10 times more.
MAX_INSTRUCTIONS = {
    "stereo": {
        "downscale": 1.9e6,
        "build_cost_volume": 1.3e6,
        "select_disparities": 1.3e6,
        "find_change": 2.4e6,
    },
    "dehazing": {"cell_extremes": 1.6e6, "restore": 15e6},
}


def subjects(backend):
    """For each, what makes a function of a frame."""
    from jink.benchmarks.inputs import with_lenses
    from jink.runtime.perception.detectors.mono import MonoDetector
    from jink.runtime.perception.detectors.stereo import StereoDetector
    from jink.runtime.sim.scenes.geometry import centred_rig

    def looking(detector, rig, dehaze=False):
        made = detector(rig, None, backend, dehaze)
        forecast = made.plan.expected.copy()
        return lambda frame: made.detect(frame, forecast)

    rig = centred_rig(640, 480, 420, 0.12)
    return {
        "stereo": lambda: looking(StereoDetector, rig),
        "rectifying": lambda: looking(StereoDetector, with_lenses(rig)),
        "dehazing": lambda: looking(StereoDetector, rig, dehaze=True),
        "one-camera": lambda: looking(MonoDetector, rig._replace(baseline_m=0.0)),
    }


def last_traces(subject, frames, only=None, memory=False):
    from jink.runtime.camera.frame import Frame

    backend = Emulated(only)
    detect = subjects(backend)[subject]()
    for frame in frames[:-1]:
        detect(Frame(*frame))
    backend.traces.clear()
    backend.core.watch(memory)
    detect(Frame(*frames[-1]))
    return backend.traces


def check():
    retarget_numba()
    frames, faults = [(0.0, *np.random.default_rng(0).integers(0, 256, (2, 480, 640, 3), np.uint8))], []
    for subject, budgets in MAX_INSTRUCTIONS.items():
        traces = last_traces(subject, frames, budgets)
        for name, most in budgets.items():
            taken = sum(trace.counts()[0] for trace in traces[name])
            if not 0 < taken <= most:
                faults.append(f"{name} takes {taken:,} instructions on a Nano, and may take {most:,.0f}")
    sys.exit("\n".join(faults) or None)


def throw():
    from jink.runtime.sim.scenes.scene import make_scene

    scene = make_scene("throw", 200_000)
    frames = map(scene.render, scene.objects[0].launch_s + 0.3 + np.arange(3) / 60)
    return [(time_s, left.copy(), right.copy()) for time_s, left, right in frames]


def report(names, memory):
    with multiprocessing.get_context("fork").Pool(1) as pool:  # the renderer needs this machine's code
        frames = pool.apply(throw)
    retarget_numba()
    for subject in names or subjects(None):
        traces = last_traces(subject, frames, memory=memory)
        costs = {name: np.sum([(*t.counts(), t.cycles()) for t in each], 0) for name, each in traces.items()}
        lines = {name: set().union(*(t.cache_lines for t in each)) for name, each in traces.items()}
        costs["all"], lines["all"] = sum(costs.values()), set().union(*lines.values())
        print(f"\n{subject:<16}{'instructions':>13}{'NEON':>6}{'ms':>7}" + "  kB touched" * memory)
        for name, (every, neon, cycles) in costs.items():
            touched = f"{len(lines[name]) * LINE / 1000:>12.0f}" * memory
            print(f"{name:<16}{every:>13,.0f}{neon / every:>6.0%}{1000 * cycles / NANO_HZ:>7.2f}{touched}")


if __name__ == "__main__":
    if "--check" in sys.argv:
        check()
    report([word for word in sys.argv[1:] if word != "--memory"], "--memory" in sys.argv)
