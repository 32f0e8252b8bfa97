from jink.runtime.apps.haze import METHODS
from jink.runtime.apps.haze.dehazer import Dehazer


def build(backend):
    for method in METHODS:
        Dehazer(640, 480, method, backend)
