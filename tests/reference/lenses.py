"""Turns an ideal pair into what two distorting cameras, each a little askew, would have captured."""

import cv2
import numpy as np
from jink.runtime.camera.frame import Frame

_DISTORTION = np.array([-0.12, 0.02, 0.001, -0.001, 0])
_TURNS = (0.008, 0.004, 0.01), (-0.008, -0.006, -0.012)


class Lenses:
    def __init__(self, ideal):
        size, focal_px = (ideal.width, ideal.height), ideal.focal_px
        matrix = np.array([[focal_px, 0, ideal.centre_x_px], [0, focal_px, ideal.centre_y_px], [0, 0, 1]])
        grid = np.float32(np.dstack(np.meshgrid(*map(np.arange, size))))
        self._shown_px, source_px = [], []
        for turn in _TURNS:
            rotation = cv2.Rodrigues(np.array(turn))[0]
            shown = cv2.undistortPoints(grid.reshape(-1, 1, 2), matrix, _DISTORTION, R=rotation, P=matrix)
            self._shown_px.append(shown.reshape(grid.shape))
            source_px.append(
                cv2.initUndistortRectifyMap(matrix, _DISTORTION, rotation, matrix, size, cv2.CV_32FC2)[0]
            )
        self.rig = ideal._replace(source_px=np.array(source_px))

    def capture(self, frame):
        eyes = [
            cv2.remap(eye, shown_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for eye, shown_px in zip(frame[1:], self._shown_px)
        ]
        return Frame(frame.time_s, *eyes)
