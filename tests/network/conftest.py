import cv2
import numpy as np
import pytest
from jink.models.network.evaluation import looming_clip
from jink.models.network.forms import DEFAULT
from jink.runtime.sim.scenes.geometry import centred_rig


@pytest.fixture(scope="session")
def approach():
    """A rig, and the times and frames of a disc that arrives at 0.9 s."""
    clip = looming_clip(DEFAULT)
    images = [cv2.cvtColor(canvas[0], cv2.COLOR_GRAY2BGR) for canvas in clip.canvases]
    return centred_rig(160, 128, clip.focal_px, 0.0), list(zip(clip.times_s.tolist(), images))


@pytest.fixture
def table(tmp_path, approach):
    """Two approaches and two retreats, as folders of images."""
    rows = ["file,kind,onset_frame,contact_frame,fps"]
    for name, step, turns in (("hit", 1, 0), ("hit-2", 1, 2), ("away", -1, 0), ("away-2", -1, 2)):
        (tmp_path / name).mkdir()
        for number, (_, image) in enumerate(approach[1][::step]):
            cv2.imwrite(str(tmp_path / name / f"{number:02}.png"), np.rot90(image, turns))
        rows.append(f"{name},collision,5,22,30" if step > 0 else f"{name},harmless,,,30")
    (tmp_path / "labels.csv").write_text("\n".join(rows) + "\n")
    return tmp_path / "labels.csv"
