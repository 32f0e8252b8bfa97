from jink.models.uav.model import general_model
from jink.runtime.apps.uav.spotter import Spotter


def build(backend):
    for method in ("jink", "paper"):
        Spotter(640, 480, general_model()._replace(method=method), backend=backend)
