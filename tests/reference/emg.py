"""The gesture kernels in plain NumPy."""

import numpy as np


def tangent_features(window, gains, whitening):
    covariance = window.T @ window / len(window)
    correlations = (window[1:] * window[:-1]).mean(0) / (covariance.diagonal() + 0.2)
    values, vectors = np.linalg.eigh(
        whitening @ (covariance * np.outer(gains, gains) + 0.2 * np.eye(8)) @ whitening
    )
    logarithm = (vectors * np.log(values)) @ vectors.T * np.where(np.eye(8), 1, 2**0.5)
    return np.r_[logarithm[np.tril_indices(8)], correlations]


def active_transmitter(currents):
    """After each 5 ms, from one regular-spiking neuron, with its synapse as differential equations."""
    v, u, ready, use, active, trace = -70.0, -14.0, 1.0, 0.0, 0.0, []
    for current in np.minimum(currents, 400):
        for _ in range(10):
            v, u = v + 0.5 * (0.04 * v * v + 5 * v + 140 - u + current), u + 0.5 * 0.02 * (0.2 * v - u)
            ready += (1 - ready) * -np.expm1(-0.5 / 20)
            use, active = use * np.exp(-0.5 / 50), active * np.exp(-0.5 / 120)
            if v >= 30:
                use += 0.1 * (1 - use)
                v, u, active, ready = -65.0, u + 8, active + use * ready, ready * (1 - use)
        trace.append(active)
    return np.array(trace)


def measures(window, features, hidden, scoring, rejection, centres, spread):
    """Of the last of 13 rows of features."""
    inputs = np.maximum(features @ hidden[:, :-1].T + hidden[:, -1], 0) if len(hidden) else features
    scores = (inputs @ scoring[:, :-1].T + scoring[:, -1])[::4]
    weights = np.exp(-((np.square(features[::4] - features[-1]).sum(1) / (2.5 * spread)) ** 2))
    odds = np.exp(weights @ scores / weights.sum())
    axis, offset = centres[odds.argmax()] - centres[-1], features[-1] - centres[-1]
    effort = offset @ axis / (axis @ axis)
    projected, lengths = np.split(
        (weights @ features[::4] / weights.sum() - centres[-1]) @ rejection, [features.shape[1]]
    )
    distances = projected @ projected - np.maximum(lengths, 0).reshape(-1, 16) ** 2
    own, impostor = distances[odds.argmax(), 0], np.delete(distances, odds.argmax(), 0)[:, 1:].min()
    own += 0.45 * (1 - 1 / weights.sum())
    power_ratio = np.square(window[-10:]).mean() / np.square(window).mean()
    return [
        odds.argmax(),
        odds.max() / odds.sum(),
        effort,
        own / np.clip(impostor, 1e-3, 5) ** 0.3,
        power_ratio,
    ]
