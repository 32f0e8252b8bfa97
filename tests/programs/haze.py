from jink.runtime.apps.haze.dehazer import Dehazer
from jink.runtime.apps.haze.methods import METHODS


def build(backend):
    for method in METHODS:
        Dehazer(640, 480, method, backend)
