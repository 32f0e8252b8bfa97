"""A network of Izhikevich neurons with axonal delays, short-term plasticity and STDP, in steps of 0.5 ms.

Only the membranes are clock-driven, in one vectorised loop. Synapses are event-driven: they change when a
spike leaves or arrives. The network is too small to gain from a GPU.
"""

import numpy as np
from numpy import float32, uint32

from ..compiler.intrinsics import count_to
from ..simt import helper, kernel
from .neurons import PEAK_MV, izhikevich, tsodyks_markram

STEP_MS = 0.5
STDP_MS = 10.0  # the time constant of both halves of the spike-timing-dependent plasticity (STDP) window
DEPRESSION_RATIO = 2.0  # of depression to potentiation
NEVER = -(10**9)  # in steps

# The rows of `parameters`, which the vectorised loop reads.
A, B, NOISE, PULSE, DECAY = range(5)
NEURON = np.dtype(
    [
        ("last_spike", np.int64),
        *(
            (name, np.float32)
            for name in ("c", "d", "base_use", "recovery_ms", "facilitation_ms", "resources", "use")
        ),
        *((name, np.uint32) for name in ("first_out", "end_out", "first_in", "end_in")),
    ],
    align=True,
)
# Sorted by source, then by delay. An arrival adds strength x weight x the transmitter released.
SYNAPSE = np.dtype(
    [
        ("last_arrival", np.int64),
        ("target", np.uint32),
        ("delay", np.int32),
        *((name, np.float32) for name in ("strength", "weight", "learning_rate")),
    ],
    align=True,
)
# A spike on its way along an axon, which has yet to reach the synapses from `next` to `end`.
SPIKE_EVENT = np.dtype(
    [("due", np.int64), ("next", np.uint32), ("end", np.uint32), ("released", np.float32)], align=True
)

_STEP_MS, _DEPRESSION_RATIO = float32(STEP_MS), float32(DEPRESSION_RATIO)
_STDP_STEPS = round(12 * STDP_MS / STEP_MS)
_STDP_WINDOW = np.append(np.exp(-np.arange(_STDP_STEPS) * STEP_MS / STDP_MS), 0).astype(np.float32)
_MIN_CURRENT = float32(1e-6)  # a current below it is dropped, as denormal numbers are slow


@helper
def _step_membranes(
    parameters: np.ndarray,
    pulse: float32,
    v: np.ndarray,
    u: np.ndarray,
    current: np.ndarray,
    rng_state: np.ndarray,
    fired: np.ndarray,
) -> None:
    for n in count_to(len(v)):
        bits = rng_state[n]  # Marsaglia's xorshift, one for each neuron
        bits = uint32(bits ^ (bits << uint32(13)))
        bits = uint32(bits ^ (bits >> uint32(17)))
        bits = uint32(bits ^ (bits << uint32(5)))
        rng_state[n] = bits
        noise = parameters[NOISE, n] * float32(np.int32(bits)) * float32(2.0**-31)
        drive = current[n] + noise + parameters[PULSE, n] * pulse
        v[n], u[n] = izhikevich(v[n], u[n], drive, parameters[A, n], parameters[B, n], _STEP_MS)
        current[n] = current[n] * parameters[DECAY, n] if abs(current[n]) > _MIN_CURRENT else float32(0)
        fired[n] = v[n] >= PEAK_MV


@helper
def _stdp_window(steps: int) -> float32:
    return _STDP_WINDOW[np.uintp(min(steps, _STDP_STEPS))]


@helper
def _release(neuron: np.void, now: int) -> float32:
    """Updates a firing neuron's short-term plasticity, and returns the transmitter that it releases."""
    since_ms = float32(now - neuron["last_spike"]) * _STEP_MS
    released, neuron["resources"], neuron["use"] = tsodyks_markram(
        neuron["resources"],
        neuron["use"],
        since_ms,
        neuron["base_use"],
        neuron["recovery_ms"],
        neuron["facilitation_ms"],
    )
    neuron["last_spike"] = now
    return released


@helper
def _potentiate(neuron: np.void, now: int, synapses: np.ndarray, inputs: np.ndarray) -> None:
    """STDP at a postsynaptic spike: strengthens each input by how lately a spike arrived there."""
    for index in inputs[neuron["first_in"] : neuron["end_in"]]:
        synapse = synapses[index]
        headroom = float32(1) - synapse["weight"]
        synapse["weight"] += synapse["learning_rate"] * headroom * _stdp_window(now - synapse["last_arrival"])


@helper
def _deliver(
    events: np.ndarray, pending: int, now: int, neurons: np.ndarray, synapses: np.ndarray, current: np.ndarray
) -> int:
    """Delivers the spikes that are due, with STDP's depression. Returns how many are still pending."""
    index = 0
    while index < pending:
        event = events[np.uintp(index)]
        index += 1
        while event["due"] == now:
            synapse = synapses[event["next"]]
            target = synapse["target"]
            current[target] += synapse["strength"] * synapse["weight"] * event["released"]
            pairing = _stdp_window(now - neurons[target]["last_spike"])
            synapse["weight"] -= _DEPRESSION_RATIO * synapse["learning_rate"] * synapse["weight"] * pairing
            synapse["last_arrival"] = now
            event["next"] += 1
            if event["next"] == event["end"]:
                index, pending = index - 1, pending - 1
                events[index] = events[pending]
                break
            event["due"] += synapses[event["next"]]["delay"] - synapse["delay"]
    return pending


@kernel
def advance(
    pulses: np.ndarray,
    start: int,
    parameters: np.ndarray,
    v: np.ndarray,
    u: np.ndarray,
    current: np.ndarray,
    rng_state: np.ndarray,
    fired: np.ndarray,
    neurons: np.ndarray,
    synapses: np.ndarray,
    inputs: np.ndarray,
    events: np.ndarray,
    pending: int,
    spikes: np.ndarray,
) -> tuple:
    """Takes a step for each of `pulses`. Returns the counts of `spikes` (step, neuron) and of `events`.

    `fired` is padded to whole words, and `inputs` lists the plastic synapses by target.
    """
    count = 0
    words = fired.view(np.uint64)
    for step in count_to(len(pulses)):
        now = start + step
        _step_membranes(parameters, float32(pulses[step]), v, u, current, rng_state, fired)
        for word in count_to(len(words)):
            if not words[word]:
                continue
            for n in range(8 * word, 8 * word + 8):
                if not fired[n]:
                    continue
                neuron = neurons[n]
                v[n], u[n] = neuron["c"], u[n] + neuron["d"]
                spikes[count, 0], spikes[count, 1] = now, n
                count += 1
                _potentiate(neuron, now, synapses, inputs)
                event = events[pending]
                event["released"] = _release(neuron, now)
                event["next"], event["end"] = neuron["first_out"], neuron["end_out"]
                if event["next"] < event["end"]:
                    event["due"] = now + synapses[event["next"]]["delay"]
                    pending += 1
        pending = _deliver(events, pending, now, neurons, synapses, current)
    return count, pending
