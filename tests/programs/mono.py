import numpy as np
from jink.runtime.camera.frame import Rig
from jink.runtime.perception.detectors.lgmd import Lgmd
from jink.runtime.perception.detectors.mono import MonoDetector


def build(backend):
    rig = Rig(640, 480, 420.0, 319.5, 239.5, 0.0)
    for detector in (MonoDetector, Lgmd):
        detector(rig, np.zeros((1, 480, 640), np.uint8), backend)
