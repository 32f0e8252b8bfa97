"""The same network in Brian2's `cpp_standalone`. A script, as Brian2 may need a Python of its own.

    python -I animat_peers.py FOLDER

It compiles FOLDER/network.npz and prints Brian2's version. Then, for each line that it reads, it runs the
network with fresh noise, writes FOLDER/run.npz, and prints the CPU seconds that Brian2 counts for the steps.
"""

import sys
from pathlib import Path
from typing import Any, Dict, Tuple

import brian2 as b2
import numpy as np

NEURON = """
dv/dt = (0.04 * v * v + 5 * v + 140 - u + current + jolt + pulse * pulsing) / ms : 1
du/dt = a * (b * v - u) / ms : 1
dcurrent/dt = -current / (decay_ms * ms) : 1
jolt = noise * (2 * rand() - 1) : 1 (constant over dt)
pulsing = stimulus(t) : 1 (shared)
fired : integer
"""
RESET = "v = c; u += d; fired = t_in_timesteps"
# Each synapse keeps its own transmitter, which is how Brian2 lets a release travel with its spike.
SYNAPSE = """
strength : 1 (constant)
learning_rate : 1 (constant)
weight : 1
ready : 1
use : 1
arrived : integer
"""
ARRIVE = """
since_ms = (t_in_timesteps - arrived) * step_ms
use *= exp(-since_ms / facilitation_ms_pre)
use += base_use_pre * (1 - use)
ready = 1 - (1 - ready) * exp(-since_ms / recovery_ms_pre)
current_post += strength * weight * use * ready
ready -= use * ready
arrived = t_in_timesteps
"""
DEPRESS = "weight -= ratio * learning_rate * weight * exp((fired_post - t_in_timesteps) * step_ms / stdp_ms)"
POTENTIATE = "weight += learning_rate * (1 - weight) * exp((arrived - t_in_timesteps) * step_ms / stdp_ms)"
LONG_AGO = -(10**6)


def build(saved: Dict[str, np.ndarray], folder: Path) -> Tuple[Any, Any]:
    """Returns the spike monitor and the plastic synapses."""
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.prefs.core.default_float_dtype = np.float32
    b2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j2"]
    names: Dict[str, Any] = {name: float(saved[name]) for name in ("step_ms", "stdp_ms", "ratio")}
    step = b2.defaultclock.dt = names["step_ms"] * b2.ms
    names["stimulus"] = b2.TimedArray(saved["pulses"].astype(float), dt=step)

    cells, links = saved["cells"], saved["synapses"]
    traits = {name: cells[name] for name in cells.dtype.names or ()}
    model = NEURON + "".join(f"{name} : 1 (constant)\n" for name in traits)
    neurons = b2.NeuronGroup(len(cells), model, threshold="v >= 30", reset=RESET, method="euler")
    resting = {"v": saved["resting_mv"], "u": cells["b"] * saved["resting_mv"], "fired": LONG_AGO}
    neurons.set_states({**traits, **resting})
    neurons.resetter["spike"].when = "after_thresholds"

    learns = links["learning_rate"] > 0
    plastic = _connect(neurons, links[learns], on_pre=ARRIVE + DEPRESS, on_post=POTENTIATE)
    plastic.post.order = plastic.pre.order - 1  # an arrival in the very step of a spike did not cause it
    monitor = b2.SpikeMonitor(neurons)
    network = b2.Network(neurons, plastic, _connect(neurons, links[~learns], on_pre=ARRIVE), monitor)
    network.run(len(saved["pulses"]) * step, namespace=names)
    b2.device.build(directory=str(folder / "brian2"), run=False, with_output=False)
    return monitor, plastic


def _connect(neurons: Any, links: np.ndarray, **pathways: str) -> Any:
    synapses = b2.Synapses(neurons, neurons, SYNAPSE, **pathways)
    synapses.connect(i=links["source"], j=links["target"])
    synapses.delay = links["delay_ms"] * b2.ms
    given = {name: links[name] for name in ("strength", "learning_rate", "weight")}
    synapses.set_states({**given, "ready": 1, "arrived": LONG_AGO})
    return synapses


def serve(folder: Path) -> None:
    monitor, plastic = build(dict(np.load(folder / "network.npz")), folder)
    print(b2.__version__, flush=True)
    for _ in sys.stdin:
        b2.device.run(with_output=False)
        np.savez(folder / "run.npz", times_ms=monitor.t / b2.ms, neurons=monitor.i, weights=plastic.weight)
        print(b2.device._last_run_time, flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
