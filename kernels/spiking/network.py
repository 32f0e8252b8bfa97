"""Izhikevich neurons with axonal delays, short-term plasticity and STDP, in steps of half a millisecond.

Only the membranes are stepped, in one vectorised loop. All else happens when a spike leaves or arrives.
"""

import numpy as np
from numpy import float32, uint32

from ..compiler.counting import count_to
from ..simt import helper, kernel
from .neurons import PEAK_MV, izhikevich, tsodyks_markram

STEP_MS = 0.5
STDP_MS = 10.0  # the time constant of both halves of the window
DEPRESSION_RATIO = 2.0  # of a late arrival's effect to an early one's
LONG_AGO = -(10**9)  # in steps

# The rows of `traits`, which the vectorised loop reads.
A, B, NOISE, PULSE, KEEP = range(5)
NEURON = np.dtype(
    [
        ("last_spike", np.int64),
        *(
            (name, np.float32)
            for name in ("c", "d", "base_use", "recovery_ms", "facilitation_ms", "ready", "use")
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
FLIGHT = np.dtype(
    [("due", np.int64), ("next", np.uint32), ("end", np.uint32), ("released", np.float32)], align=True
)

_STEP_MS, _DEPRESSION_RATIO = float32(STEP_MS), float32(DEPRESSION_RATIO)
_WINDOW_STEPS = round(12 * STDP_MS / STEP_MS)
_WINDOW = np.append(np.exp(-np.arange(_WINDOW_STEPS) * STEP_MS / STDP_MS), 0).astype(np.float32)
_FAINT = float32(1e-6)  # a current below it is dropped, as denormal numbers are slow


@helper
def _step_membranes(
    traits: np.ndarray,
    pulse: float32,
    v: np.ndarray,
    u: np.ndarray,
    current: np.ndarray,
    dice: np.ndarray,
    fired: np.ndarray,
) -> None:
    for n in count_to(len(v)):
        bits = dice[n]  # Marsaglia's xorshift, one for each neuron
        bits = uint32(bits ^ (bits << uint32(13)))
        bits = uint32(bits ^ (bits >> uint32(17)))
        bits = uint32(bits ^ (bits << uint32(5)))
        dice[n] = bits
        noise = traits[NOISE, n] * float32(np.int32(bits)) * float32(2.0**-31)
        drive = current[n] + noise + traits[PULSE, n] * pulse
        v[n], u[n] = izhikevich(v[n], u[n], drive, traits[A, n], traits[B, n], _STEP_MS)
        current[n] = current[n] * traits[KEEP, n] if abs(current[n]) > _FAINT else float32(0)
        fired[n] = v[n] >= PEAK_MV


@helper
def _nearness(steps: int) -> float32:
    return _WINDOW[np.uintp(min(steps, _WINDOW_STEPS))]


@helper
def _release(neuron: np.void, now: int) -> float32:
    since_ms = float32(now - neuron["last_spike"]) * _STEP_MS
    released, neuron["ready"], neuron["use"] = tsodyks_markram(
        neuron["ready"],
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
    for index in inputs[neuron["first_in"] : neuron["end_in"]]:
        synapse = synapses[index]
        room = float32(1) - synapse["weight"]
        synapse["weight"] += synapse["learning_rate"] * room * _nearness(now - synapse["last_arrival"])


@helper
def _deliver(
    flights: np.ndarray, flying: int, now: int, neurons: np.ndarray, synapses: np.ndarray, current: np.ndarray
) -> int:
    """Returns how many spikes are still in flight."""
    index = 0
    while index < flying:
        flight = flights[np.uintp(index)]
        index += 1
        while flight["due"] == now:
            synapse = synapses[flight["next"]]
            target = synapse["target"]
            current[target] += synapse["strength"] * synapse["weight"] * flight["released"]
            lateness = _nearness(now - neurons[target]["last_spike"])
            synapse["weight"] -= _DEPRESSION_RATIO * synapse["learning_rate"] * synapse["weight"] * lateness
            synapse["last_arrival"] = now
            flight["next"] += 1
            if flight["next"] == flight["end"]:
                index, flying = index - 1, flying - 1
                flights[index] = flights[flying]
                break
            flight["due"] += synapses[flight["next"]]["delay"] - synapse["delay"]
    return flying


@kernel
def advance(
    pulses: np.ndarray,
    start: int,
    traits: np.ndarray,
    v: np.ndarray,
    u: np.ndarray,
    current: np.ndarray,
    dice: np.ndarray,
    fired: np.ndarray,
    neurons: np.ndarray,
    synapses: np.ndarray,
    inputs: np.ndarray,
    flights: np.ndarray,
    flying: int,
    spikes: np.ndarray,
) -> tuple:
    """Takes a step for each of `pulses`. Returns the counts of `spikes` (step, neuron) and of `flights`.

    `fired` is padded to whole words, and `inputs` lists the plastic synapses by target.
    """
    count = 0
    words = fired.view(np.uint64)
    for step in count_to(len(pulses)):
        now = start + step
        _step_membranes(traits, float32(pulses[step]), v, u, current, dice, fired)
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
                flight = flights[flying]
                flight["released"] = _release(neuron, now)
                flight["next"], flight["end"] = neuron["first_out"], neuron["end_out"]
                if flight["next"] < flight["end"]:
                    flight["due"] = now + synapses[flight["next"]]["delay"]
                    flying += 1
        flying = _deliver(flights, flying, now, neurons, synapses, current)
    return count, flying
