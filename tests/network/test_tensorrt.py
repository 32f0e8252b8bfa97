import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from jink.models.network.model import SHIPPED
from jink.models.network.tensorrt import build_plan
from jink.runtime.errors import InputError
from jink.runtime.perception import startup
from jink.runtime.perception.network.loading import SerializedEngine, engine_path, read_engine
from jink.runtime.perception.settings import NetworkSettings
from old_tensorrt import faults_in_8_2
from pretend_tensorrt import Board


@pytest.fixture
def start(tmp_path, approach, monkeypatch):
    """Gives the network, with the cause of any fallback as its `cause`."""
    monkeypatch.setattr(startup, "probe", lambda *_: None)  # a child would not have the stand-ins

    def network(engine="auto", live=False, cache=tmp_path, on_gpu=True, unattended=False):
        settings = NetworkSettings(engine=engine, cache=str(cache))
        started, fallbacks = startup.start_network(approach[0], settings, None, on_gpu, live, unattended)
        started.cause = "".join(each.cause for each in fallbacks)
        assert (started.description == "onnxruntime") == (bool(fallbacks) or engine == "onnxruntime")
        return started

    return network


@pytest.mark.parametrize("version", ["8.2.1.8", "8.5.2.2", "10.3.0"])
def test_each_version_decides_as_onnx_runtime_does(monkeypatch, start, approach, version):
    Board(monkeypatch, version)
    on_gpu, on_cpu = start(), start("onnxruntime")
    assert on_gpu.description == f"tensorrt {version}, FP16"
    frames = 2 * approach[1][-6:]
    assert [on_gpu.step(*each) for each in frames] == [on_cpu.step(*each) for each in frames]


def test_a_busy_gpu_is_not_waited_for(monkeypatch, start, approach):
    board = Board(monkeypatch, "8.2.1.8")
    network, frames = start(live=True), approach[1]
    assert [network.step(*each) for each in frames[:5]] == [None] * 5
    assert network.late == 1
    for frame in frames[5:8]:
        board.synchronize()
        output = network.step(*frame)
    assert output.time_s == frames[6][0]


def test_the_cache_is_used_and_heals(monkeypatch, start, tmp_path):
    board = Board(monkeypatch, "8.2.1.8")
    start(), start()
    assert board.builds == ["FP16"]
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for count, damaged in enumerate((b"", whole[:-100], whole[:4096] + bytes(len(whole) - 4096)), 2):
        path.write_bytes(damaged)
        start()
        assert (len(board.builds), path.read_bytes()) == (count, whole)
    board.stamp = b"upgraded"
    start(), start()
    assert len(board.builds) == 5


def test_an_engine_belongs_to_one_model_version_and_gpu(tmp_path):
    keys = [(b"a", "8.2", "X1"), (b"b", "8.2", "X1"), (b"a", "8.5", "X1"), (b"a", "8.2", "Orin (nvgpu)/2")]
    paths = {engine_path(str(tmp_path), *key) for key in keys}
    assert (len(paths), {path.parent for path in paths}) == (4, {tmp_path})


def test_the_stored_engine_opens():
    assert read_engine(Path(__file__).parents[1] / "stored" / "network-1.engine") == SerializedEngine(
        "FP16", b"a plan\n"
    )


def test_wrong_answers_are_never_cached_or_flown(monkeypatch, start, tmp_path):
    board = Board(monkeypatch, "10.3.0")
    board.wrong = {"FP16": np.nan, "FP32": 0.2}
    assert start().cause.startswith("TensorRT's answers are 0.2 from")
    assert not list(tmp_path.iterdir())
    del board.wrong["FP32"]
    assert start().description == "tensorrt 10.3.0, FP32"


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, start, tmp_path):
    Board(monkeypatch, "10.3.0")
    (tmp_path / "file").touch()
    assert "set network.cache" in start(cache=tmp_path / "file" / "engines").description


def test_a_missing_or_old_tensorrt_is_never_silent(monkeypatch, start):
    Board(monkeypatch, "8.0.1.6")
    assert "8.0.1.6 is too old" in start().cause
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert "tensorrt does not import in Python 3." in start().cause
    with pytest.raises(InputError, match=r"network\.engine: tensorrt does not import"):
        start("tensorrt")
    with pytest.raises(InputError, match=r"network\.engine: tensorrt needs the cuda backend"):
        start("tensorrt", on_gpu=False)
    assert "does not import" in start("tensorrt", unattended=True).cause


def test_an_engine_that_does_not_launch_leaves_onnx_runtime(monkeypatch, start):
    Board(monkeypatch, "8.2.1.8")
    monkeypatch.setattr("jink.models.network.tensorrt._launcher", lambda *_: lambda: False)
    assert "did not start the network" in start().cause


def test_the_shipped_model_keeps_to_what_8_2_has():
    model = onnx.load(SHIPPED)
    assert not faults_in_8_2(model)
    model.graph.node[0].op_type = "HardSwish"
    assert faults_in_8_2(model) == ["HardSwish"]


def test_a_real_builder_compiles_the_shipped_model():
    trt = pytest.importorskip("tensorrt_rtx", reason="the train extra is absent")
    logger, model = trt.Logger(trt.Logger.ERROR), onnx.load(SHIPPED)
    assert len(build_plan(trt, logger, model.SerializeToString(), half=False)) > 100_000
    model.graph.node[0].op_type = "Unheard"
    with pytest.raises(ValueError, match="cannot read the model"):
        build_plan(trt, logger, model.SerializeToString(), half=False)
