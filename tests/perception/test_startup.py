"""Whatever a GPU or the network's libraries do at the start, a reflex runs on the CPU and says why."""

import os
import sys
import time
from unittest import mock

import cv2
import numpy as np
import pytest
from flying import aircraft
from jink.runtime.camera.frame import Frame
from jink.runtime.cli.main import main
from jink.runtime.common import backend
from jink.runtime.common.backend import StartError, probe
from jink.runtime.errors import InputError
from jink.runtime.perception import startup
from jink.runtime.perception.reflex import Reflex
from jink.runtime.pipeline import open_run
from jink.runtime.service.doctor.checks import Board, examine
from jink.runtime.service.status import read_status, status_file
from jink.runtime.service.watchdog import Service
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.geometry import centred_rig
from live_autopilot import live_autopilot
from numba.core import event
from pretend_gpu import Gpu
from reference import drawn

ONE_CAMERA, STEREO = (centred_rig(200, 120, 130, baseline_m) for baseline_m in (0.0, 0.12))
ABORT = """
import os, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def abort():
    os.write(2, b"Assertion '__n < this->size()' failed.\\n")
    os.abort()
"""
CRASHED = "crashed (Aborted): Assertion '__n < this->size()' failed."


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Gives each new interpreter a module of this name and source."""
    monkeypatch.setattr(backend, "_passed", set())
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name, source: (tmp_path / f"{name}.py").write_text(source)


def reflex_with(rig, *assignments, **how):
    return Reflex(rig, load_settings(None, assignments), **how)


def evidence_of(reflex):
    wall = drawn.wall(120, 200, 1)
    for step in range(4):
        reflex.step(Frame(step / 60, *drawn.pair(wall, 2.2, [drawn.Disc(80 + 4 * step, 60, 6, 9)])))
    assert reflex.evidence.detections.any()
    return tuple(reflex.evidence)


def test_a_gpu_that_aborts_leaves_the_cpu(library, monkeypatch, caplog):
    library("sitecustomize", ABORT + "from jink.kernels.cuda import gpu\ngpu.find_gpu = abort")
    monkeypatch.setattr("jink.kernels.cuda.gpu.has_driver", lambda: True)
    reflex = reflex_with(STEREO)
    assert reflex.backend == f"cpu (CUDA {CRASHED})"
    assert f"GPU failed, running on the CPU: CUDA {CRASHED}" in caplog.text
    np.testing.assert_equal(evidence_of(reflex), evidence_of(reflex_with(STEREO, "detector.backend=cpu")))


@pytest.mark.parametrize("failing", ["for_cuda", "_cuGraphInstantiate", "_cuGraphLaunch"])
def test_a_kernel_that_fails_leaves_the_cpu_unless_a_person_asked_for_cuda(monkeypatch, failing):
    Gpu(monkeypatch)
    monkeypatch.setattr(startup, "probe", lambda *_: None)  # a child would not have the stand-in
    monkeypatch.setattr("jink.kernels.cuda.gpu.has_driver", lambda: True)
    monkeypatch.setattr("jink.kernels.cuda.gpu.find_gpu", lambda: ("NVIDIA Tegra X1", ""))
    assert reflex_with(STEREO).backend == "cuda (NVIDIA Tegra X1)"
    if failing == "for_cuda":
        monkeypatch.setattr(
            "jink.kernels.cuda.runner.for_cuda", mock.Mock(side_effect=TypeError("error 701"))
        )
    else:
        monkeypatch.setattr(Gpu, failing, lambda *_: 701)
    for reflex in (reflex_with(STEREO), reflex_with(STEREO, "detector.backend=cuda", unattended=True)):
        (fallback,) = reflex.fallbacks
        assert reflex.backend.startswith("cpu") and "error 701" in fallback.cause and evidence_of(reflex)
    with pytest.raises(InputError, match=r"backend cuda: .*error 701.*use --backend cpu"):
        reflex_with(STEREO, "detector.backend=cuda")


def test_no_driver_is_a_failure_on_a_jetson_but_not_on_a_pc(monkeypatch):
    monkeypatch.setattr("jink.kernels.cuda.gpu.has_driver", lambda: False)
    for release, count in ((None, 0), ((32, "7.1"), 1)):
        monkeypatch.setattr(startup, "l4t_release", lambda _, release=release: release)
        reflex = reflex_with(STEREO)
        assert (reflex.backend, len(reflex.fallbacks)) == ("cpu (no NVIDIA driver found)", count)


def test_a_stereo_rig_never_loads_onnx_runtime(library, monkeypatch):
    library("onnxruntime", "raise ImportError")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    reflex = reflex_with(STEREO, "detector.backend=cpu", live=True)
    assert (reflex.backend, reflex.fallbacks, backend._passed) == ("cpu", [], set())


def test_the_install_survives_onnx_runtime_aborting_and_the_doctor_names_it(library, tmp_path, capsys):
    library("onnxruntime", ABORT + "abort()")
    with pytest.raises(SystemExit) as ended:
        main(["service", "warm", "--set", "detector.backend=cpu", "--warnings", str(tmp_path / "warnings")])
    assert ended.value.code == 0 and "one camera, on cpu, without the network" in capsys.readouterr().out
    assert (
        tmp_path / "warnings"
    ).read_text() == f"network failed, running without it: ONNX Runtime {CRASHED}\n"
    with Board(load_settings(), tmp_path) as board:
        ((_, finding),) = examine(board, ["network"])
    assert finding.level == "warn" and CRASHED in finding.text


def test_the_published_detector_cannot_do_without_its_network(library):
    library("onnxruntime", "import absent_library")
    with pytest.raises(StartError, match="ModuleNotFoundError: No module named 'absent_library'"):
        reflex_with(ONE_CAMERA, "detector.name=net", "detector.backend=cpu", unattended=True)


def test_the_service_runs_with_a_damaged_model_and_tells_the_pilot_and_the_doctor(tmp_path, monkeypatch):
    for folder in ("RUNTIME_DIRECTORY", "STATE_DIRECTORY"):
        monkeypatch.setenv(folder, str(tmp_path))
    (tmp_path / "model.onnx").write_bytes(bytes(99))
    (tmp_path / "frames").mkdir()
    cv2.imwrite(str(tmp_path / "frame.png"), drawn.pair(drawn.wall(120, 200, 1), 2.2, [])[0])
    for number in range(2000):
        (tmp_path / f"frames/{number}.png").symlink_to(tmp_path / "frame.png")
    chosen = ["detector.backend=cpu", f"network.model={tmp_path}/model.onnx", "camera.fps=30"]
    with pytest.raises(InputError, match=r"model\.onnx: cut off"):
        reflex_with(ONE_CAMERA, *chosen)

    def told():
        texts = [each.text for _, each in list(port.received) if each.get_type() == "STATUSTEXT"]
        return any("network failed, running without it" in text for text in texts)

    with live_autopilot(aircraft("copter-stock")) as (address, port), Service() as service:
        settings = load_settings(None, [*chosen, f"flight.autopilot={address}", "record.memory_mb=1"])
        with open_run([str(tmp_path / "frames")], settings, service=service) as pipeline:
            assert any(told() and read_status(status_file()).ready for _ in pipeline)
            with Board(settings, tmp_path, read_status(status_file())) as board:
                *_, (_, finding) = examine(board, ["service"])
    assert finding.level == "warn" and "model.onnx: cut off" in finding.text


def test_a_probe_ends_a_hang_and_passes_progress_on(library, monkeypatch):
    library("busy", "from numba import njit\ndef work():\n    njit(lambda: 1)()")
    with event.install_recorder("numba:run_pass") as passes:  # which keeps systemd waiting for the service
        probe("a compiler", __import__("busy").work)
    assert passes.buffer
    monkeypatch.setattr(backend, "PROBE_TIMEOUT_S", 0.1)
    with pytest.raises(StartError, match="a driver hung"):
        probe("a driver", time.sleep, 600)
