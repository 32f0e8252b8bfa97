"""jink and Brian2, each as a function that runs one network through one stimulus with fresh noise."""

import itertools
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, NamedTuple, Tuple

import numpy as np

from ...kernels.spiking.network import DEPRESSION_RATIO, STDP_MS, STEP_MS
from ...runtime.apps.animat.network import Spikes, SpikingNetwork, Wiring
from ...runtime.errors import InputError

GET_BRIAN = (
    "run `python3 -m venv brian && brian/bin/pip install brian2 'numpy<2.3'`, "
    "and give --brian-python brian/bin/python; it also needs g++ and make"
)


class Run(NamedTuple):
    cpu_s: float
    spikes: Spikes
    weights: np.ndarray  # of the plastic synapses, at the end


Simulator = Callable[[], Run]


def jink(wiring: Wiring, pulses: np.ndarray) -> Simulator:
    SpikingNetwork(wiring, 0).run(pulses[:1])  # compiles
    seeds = itertools.count()

    def run() -> Run:
        network = SpikingNetwork(wiring, next(seeds))
        started_s = time.thread_time()
        spikes = network.run(pulses)
        cpu_s = time.thread_time() - started_s
        return Run(cpu_s, spikes, network.weights[wiring.synapses["learning_rate"] > 0])

    return run


def has_brian(python: str) -> bool:
    try:
        return not subprocess.run([python, "-I", "-c", "import brian2"], capture_output=True).returncode
    except OSError:
        return False


@contextmanager
def brian(python: str, wiring: Wiring, pulses: np.ndarray) -> Iterator[Tuple[str, Simulator]]:
    """Gives Brian2's version too."""
    with tempfile.TemporaryDirectory(prefix="jink-") as scratch, tempfile.TemporaryFile("w+") as errors:
        folder = Path(scratch)
        constants: Dict[str, Any] = {"step_ms": STEP_MS, "stdp_ms": STDP_MS, "ratio": DEPRESSION_RATIO}
        state = {**wiring._asdict(), "resting_mv": wiring.resting_mv, "pulses": pulses}
        np.savez(folder / "network.npz", **constants, **state)
        arguments = [python, "-I", str(Path(__file__).with_name("brian_peer.py")), scratch]
        with subprocess.Popen(
            arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True, bufsize=1
        ) as peer:

            def answer() -> str:
                line = peer.stdout and peer.stdout.readline().strip()
                if not line:
                    peer.wait()
                    errors.seek(0)
                    cause = errors.read().strip().rpartition("\n")[2]
                    raise InputError(f"{python}: Brian2 failed ({cause}); {GET_BRIAN}")
                return line

            def run() -> Run:
                print("run", file=peer.stdin)
                cpu_s = float(answer())
                with np.load(folder / "run.npz") as saved:
                    times_ms = np.rint(saved["times_ms"] / STEP_MS) * STEP_MS
                    return Run(cpu_s, Spikes(times_ms, saved["neurons"]), saved["weights"])

            yield answer(), run
