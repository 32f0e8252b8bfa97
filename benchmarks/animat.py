"""`jink bench animat`: the spiking network's speed and spike statistics, beside the same network in Brian2.

Each simulator runs one experiment, with fresh noise each time: rest, training at 10 Hz, and rest again.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Mapping, NamedTuple, Optional, Tuple

import click
import numpy as np

from ..kernels.spiking.network import DEPRESSION_RATIO, STDP_MS, STEP_MS
from ..runtime.apps.animat.brain import MAX_STIMULUS_HZ, TRAINING_S, PulseGenerator
from ..runtime.apps.animat.circuit import CULTURE_SIZE, EXCITATORY, READOUT_BAND, Role, wire_brain
from ..runtime.apps.animat.network import Spikes, SpikingNetwork, Wiring
from ..runtime.cli.options import json_option
from ..runtime.errors import InputError
from . import harness, machine
from .cli import count_option
from .harness import NAME, Column, Record

REST_S, SAMPLE_S = 30.0, 5.0
DURATION_S = 2 * REST_S + TRAINING_S


@click.command("animat")
@click.option("--brian-python", metavar="PYTHON", help="A Python that has Brian2.  [default: this one]")
@count_option("--rounds", 5, 2, 1000, "Runs of each.")
@click.option("--seed", default=200_000, show_default=True, type=click.IntRange(0), help="Of the network.")
@json_option
def bench(brian_python: Optional[str], rounds: int, seed: int, as_json: bool) -> None:
    """Compare the animat's speed and spike statistics with the same network's in Brian2."""
    python = brian_python or sys.executable
    has_peer = has_brian(python)
    if brian_python and not has_peer:
        raise InputError(f"{python}: not a Python that can import Brian2; {GET_BRIAN}")
    wiring, pulses, hardware = wire_brain(seed), _stimulus(), machine.hardware(None)
    with ExitStack() as stack:
        simulators = {"jink": jink_simulator(wiring, pulses)}
        if has_peer:
            click.echo("Compiling and running Brian2, which takes a minute or so.", err=True)
            version, simulators["Brian2"] = stack.enter_context(brian_simulator(python, wiring, pulses))
            hardware += f", Brian2 {version}"
        else:
            click.echo(f"Brian2 is absent, so jink runs alone. To compare, {GET_BRIAN}.", err=True)
        records = _compare(simulators, rounds)

    def layout(records: List[Record]) -> Iterator[str]:
        yield f"{DURATION_S:.0f} s of the network, on one thread: the mean of {rounds} runs\n{hardware}"
        yield _table_by_figure(records)
        if has_peer:
            ours, theirs = (record["times_real_time"] for record in records)
            yield f"jink runs {ours / theirs:.1f} times as fast as Brian2's cpp_standalone."

    harness.report(({**record, "hardware": hardware} for record in records), as_json, layout)


def _table_by_figure(records: List[Record]) -> str:
    rows = {
        figure: {"name": figure.replace("_", " ")} for figure in [*records[0]["means"], "times_real_time"]
    }
    columns = [NAME]
    for record in records:
        name = record["name"]
        columns += [Column(name, name, ".3f"), Column("deviation", f"{name} deviation", ".3f")]
        for figure, mean in record["means"].items():
            rows[figure].update({name: mean, f"{name} deviation": record["deviations"][figure]})
        rows["times_real_time"][name] = record["times_real_time"]
    return harness.table(rows.values(), columns)


def _stimulus() -> np.ndarray:
    generator = PulseGenerator()
    parts = ((REST_S, 0.0), (TRAINING_S, MAX_STIMULUS_HZ), (REST_S, 0.0))
    return np.concatenate([generator.pulses(1000 * seconds, hz) for seconds, hz in parts])


def _compare(simulators: Mapping[str, "Simulator"], rounds: int) -> List[Record]:
    """Runs the simulators in turn. Each gives its own CPU time, as Brian2 runs in another process."""
    costs_s: Dict[str, List[float]] = {name: [] for name in simulators}
    figures: Dict[str, List[Dict[str, float]]] = {name: [] for name in simulators}
    for _ in range(rounds):
        for name, simulator in simulators.items():
            run = simulator()
            costs_s[name].append(run.cpu_s)
            figures[name].append(_figures(run))
    records = []
    for name, rows in figures.items():
        values = np.array([list(row.values()) for row in rows])
        records.append(
            {
                "name": name,
                "times_real_time": DURATION_S / float(np.median(costs_s[name])),
                "means": dict(zip(rows[0], values.mean(0).tolist())),
                "deviations": dict(zip(rows[0], values.std(0, ddof=1).tolist())),
            }
        )
    return records


# The contenders

GET_BRIAN = (
    "run `python3 -m venv brian && brian/bin/pip install brian2 'numpy<2.3'`, "
    "and give --brian-python brian/bin/python; it also needs g++ and make"
)


class SimulatorRun(NamedTuple):
    cpu_s: float
    spikes: Spikes
    weights: np.ndarray  # of the plastic synapses, at the end


Simulator = Callable[[], SimulatorRun]


def jink_simulator(wiring: Wiring, pulses: np.ndarray) -> Simulator:
    SpikingNetwork(wiring, 0).run(pulses[:1])  # compiles
    seeds = itertools.count()

    def run() -> SimulatorRun:
        network = SpikingNetwork(wiring, next(seeds))
        started_s = time.thread_time()
        spikes = network.run(pulses)
        cpu_s = time.thread_time() - started_s
        return SimulatorRun(cpu_s, spikes, network.weights[wiring.synapses["learning_rate"] > 0])

    return run


def has_brian(python: str) -> bool:
    try:
        return not subprocess.run([python, "-I", "-c", "import brian2"], capture_output=True).returncode
    except OSError:
        return False


@contextmanager
def brian_simulator(python: str, wiring: Wiring, pulses: np.ndarray) -> Iterator[Tuple[str, Simulator]]:
    """Compiles the network in a Brian2 process. Gives Brian2's version, and the simulator."""
    with tempfile.TemporaryDirectory(prefix="jink-") as scratch, tempfile.TemporaryFile("w+") as errors:
        folder = Path(scratch)
        constants: Dict[str, Any] = {"step_ms": STEP_MS, "stdp_ms": STDP_MS, "ratio": DEPRESSION_RATIO}
        state = {**wiring._asdict(), "resting_mv": wiring.resting_mv, "pulses": pulses}
        np.savez(folder / "network.npz", **constants, **state)
        arguments = [python, "-I", str(Path(__file__).with_name("animat_peers.py")), scratch]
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

            def run() -> SimulatorRun:
                print("run", file=peer.stdin)
                cpu_s = float(answer())
                with np.load(folder / "run.npz") as saved:
                    times_ms = np.rint(saved["times_ms"] / STEP_MS) * STEP_MS
                    return SimulatorRun(cpu_s, Spikes(times_ms, saved["neurons"]), saved["weights"])

            yield answer(), run


# The measures

BIN_MS = 25.0
BURST_SHARE = 0.08  # of the culture, firing in one bin


class Bursting(NamedTuple):
    excitatory_hz: float
    inhibitory_hz: float
    interval_cv: float  # of the intervals between a neuron's spikes, the mean over neurons
    bursts_hz: float
    burst_share: float  # of the spikes


class Locking(NamedTuple):
    """How closely the readout band follows the stimulus."""

    spikes_per_pulse: float
    vector_strength: float  # 1 if every spike has the same lag, 0 if the lags are spread evenly
    lag_ms: float


def within(spikes: Spikes, start_s: float, duration_s: float) -> Spikes:
    """The culture's spikes in this span, timed from `start_s`."""
    start_ms, end_ms = 1000 * start_s, 1000 * (start_s + duration_s)
    kept = (start_ms <= spikes.times_ms) & (spikes.times_ms < end_ms) & (spikes.neurons < CULTURE_SIZE)
    return Spikes(spikes.times_ms[kept] - start_ms, spikes.neurons[kept])


def bursting(spikes: Spikes, duration_s: float) -> Bursting:
    counts = np.bincount(spikes.neurons, minlength=CULTURE_SIZE)
    trains = np.split(spikes.times_ms[np.argsort(spikes.neurons, kind="stable")], np.cumsum(counts))
    intervals = [np.diff(train) for train in trains if len(train) > 3]
    bins = np.bincount((spikes.times_ms // BIN_MS).astype(int))
    busy = bins >= BURST_SHARE * CULTURE_SIZE
    return Bursting(
        counts[:EXCITATORY].mean() / duration_s,
        counts[EXCITATORY:].mean() / duration_s,
        float(np.mean([each.std() / each.mean() for each in intervals])),
        np.count_nonzero(np.diff(busy.astype(int), prepend=0) > 0) / duration_s,
        bins[busy].sum() / bins.sum(),
    )


def locking(spikes: Spikes, duration_s: float, hz: float) -> Locking:
    """Phase locking to pulses at 0, 1 / `hz` and so on."""
    times_s = spikes.of(READOUT_BAND) / 1000
    mean = np.exp(2j * np.pi * hz * times_s).mean()
    lag_ms = np.angle(mean) / (2 * np.pi) % 1 * 1000 / hz
    return Locking(len(times_s) / len(READOUT_BAND) / (duration_s * hz), abs(mean), lag_ms)


def _figures(run: SimulatorRun) -> Dict[str, float]:
    figures = {}
    for stage, rest_s, sample_s in (
        ("naive", 0.0, REST_S),
        ("taught", REST_S + TRAINING_S, REST_S + TRAINING_S - SAMPLE_S),
    ):
        sample = within(run.spikes, sample_s, SAMPLE_S)
        found = {
            **bursting(within(run.spikes, rest_s, REST_S), REST_S)._asdict(),
            **locking(sample, SAMPLE_S, MAX_STIMULUS_HZ)._asdict(),
        }
        figures.update({f"{stage} {name}": value for name, value in found.items()})
    del figures["naive lag_ms"]  # without locking there is none
    for role in (Role.PHASE_FILTER, Role.FREQUENCY_FILTER, Role.SHUT_JAWS):
        figures[f"{role.name.lower()} spikes"] = len(run.spikes.of(role))
    return {**figures, "mean weight": run.weights.mean(), "weight deviation": run.weights.std()}
