import pytest
from jink.runtime.perception.detectors import DETECTORS
from jink.runtime.sim.scenes.export import write_scene
from jink.runtime.sim.scenes.scene import make_scene


@pytest.fixture(scope="package")
def scene():
    """The throw of a pink ball."""
    return make_scene("throw", 3)


@pytest.fixture(scope="package")
def footage(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage") / "throw"
    write_scene(scene, folder, "videos")
    return [str(folder / name) for name in ("left.avi", "right.avi", "calib.yml")]


@pytest.fixture(autouse=True)
def forgetting_added_detectors():
    before = set(DETECTORS)
    yield
    for name in DETECTORS.keys() - before:
        del DETECTORS[name]
