"""Shared by the bridge's tests."""

import time
from functools import lru_cache

from jink.models.gestures.training import train
from jink.runtime.apps.emg.emulators.simulation import synthetic_arm

GESTURES = ("rest", "radial", "ulnar", "fist", "palm")


def eventually(condition, meanwhile=lambda: None, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while True:
        meanwhile()
        if condition():
            return
        assert time.monotonic() < deadline_s, "it never came true"
        time.sleep(0.005)


@lru_cache(maxsize=None)
def arm(seed=0):
    return synthetic_arm(GESTURES, seed)


@lru_cache(maxsize=None)
def trained(method="tangent"):
    return train(arm(), method)
