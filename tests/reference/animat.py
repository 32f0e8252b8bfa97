"""The spiking network, a step at a time, with every synapse's state written out."""

import numpy as np
from jink.kernels.spiking.network import DEPRESSION_RATIO, STDP_MS, STEP_MS


def simulate(wiring, noise_state, pulses):
    """Returns the spikes as (time, neuron), and the final weights."""
    cells, synapses = wiring
    source, target, rate = synapses["source"], synapses["target"], synapses["learning_rate"]
    delay = np.rint(synapses["delay_ms"] / STEP_MS).astype(int)
    v = wiring.resting_mv.astype(float)
    u, current, fired_ms = cells["b"] * v, np.zeros(len(cells)), np.full(len(cells), -np.inf)
    weight, arrived_ms = synapses["weight"].astype(float), np.full(len(synapses), -np.inf)
    ready, use = np.ones(len(synapses)), np.zeros(len(synapses))
    history = np.zeros((len(pulses), len(cells)), bool)
    for step, pulse in enumerate(pulses):
        now_ms = step * STEP_MS
        noise_state = noise_state ^ (noise_state << 13)
        noise_state ^= noise_state >> 17
        noise_state ^= noise_state << 5
        drive = current + cells["noise"] * noise_state.view(np.int32) / 2**31 + cells["pulse"] * pulse
        dv, du = 0.04 * v**2 + 5 * v + 140 - u + drive, cells["a"] * (cells["b"] * v - u)
        v, u, current = v + STEP_MS * dv, u + STEP_MS * du, current * (1 - STEP_MS / cells["decay_ms"])
        history[step] = fired = v >= 30
        v, u, fired_ms[fired] = np.where(fired, cells["c"], v), u + fired * cells["d"], now_ms
        weight += fired[target] * rate * (1 - weight) * np.exp((arrived_ms - now_ms) / STDP_MS)

        for n in np.flatnonzero((delay <= step) & history[np.maximum(step - delay, 0), source]):
            cell, since_ms = cells[source[n]], now_ms - arrived_ms[n]
            use[n] *= np.exp(-since_ms / cell["facilitation_ms"])
            use[n] += cell["base_use"] * (1 - use[n])
            ready[n] = 1 - (1 - ready[n]) * np.exp(-since_ms / cell["recovery_ms"])
            current[target[n]] += synapses["strength"][n] * weight[n] * use[n] * ready[n]
            ready[n] *= 1 - use[n]
            weight[n] *= 1 - DEPRESSION_RATIO * rate[n] * np.exp((fired_ms[target[n]] - now_ms) / STDP_MS)
            arrived_ms[n] = now_ms
    return [(step * STEP_MS, neuron) for step, neuron in np.argwhere(history).tolist()], weight
