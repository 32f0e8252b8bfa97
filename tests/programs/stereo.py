import numpy as np
from jink.runtime.camera.frame import Rig
from jink.runtime.perception.detectors.lgmd import BiLgmd
from jink.runtime.perception.detectors.stereo import StereoDetector


def build(backend):
    rig = Rig(640, 480, 420.0, 319.5, 239.5, 0.12)
    unrectified = rig._replace(source_px=np.zeros((2, 480, 640, 2), np.float32))
    for detector in (StereoDetector, BiLgmd):
        detector(rig, None, backend)
        detector(unrectified, np.ones((2, 480, 640), np.uint8), backend)
