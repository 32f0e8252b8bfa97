import numpy as np
from jink.runtime.camera.frame import Frame, Rig
from jink.runtime.perception.reflex import Reflex
from jink.runtime.service.boot import precompile
from jink.runtime.settings import load_settings
from numba.core import event
from pretend_gpu import Gpu


def test_after_the_install_no_camera_needs_anything_compiled():
    settings = load_settings(
        None, ["detector.name=bilgmd", "detector.backend=cpu"]
    )  # the quickest to compile
    assert list(precompile(settings)) == [("compiled for two cameras, on cpu", [])]
    images = np.random.default_rng(0).integers(0, 256, (3, 2, 101, 163, 3), np.uint8)
    with event.install_recorder("numba:compile") as compiled:
        for source_px in (None, np.ones((2, 101, 163, 2), np.float32)):
            reflex = Reflex(Rig(163, 101, 90.0, 80.0, 50.0, 0.06, source_px), settings, live=True)
            for number, pair in enumerate(images):
                reflex.step(Frame(number / 30, *pair))
    assert not compiled.buffer


def test_a_board_with_a_gpu_has_the_cpus_kernels_ready_too(monkeypatch):
    Gpu(monkeypatch)
    monkeypatch.setattr("jink.kernels.cuda.gpu.find_gpu", lambda: ("Orin", ""))
    lines = [
        line for line, _ in precompile(load_settings(None, ["detector.name=bilgmd", "detector.backend=cuda"]))
    ]
    assert lines == ["compiled for two cameras, on cuda (Orin)", "compiled for two cameras, on cpu"]
