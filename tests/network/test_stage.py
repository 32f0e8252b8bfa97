import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from jink.benchmarks.net import ALARM_PROBABILITY, score_scene
from jink.benchmarks.net_peers import stock_model
from jink.models.network.forms import DEFAULT
from jink.models.network.model import SHIPPED, VERSION_KEY, with_checksum
from jink.runtime.errors import InputError
from jink.runtime.perception.network.loading import load_model
from jink.runtime.perception.network.stage import Network
from jink.runtime.perception.settings import NetworkSettings
from jink.runtime.sim.scenes.geometry import centred_rig
from jink.runtime.sim.scenes.options import SimOptions

USUAL = NetworkSettings()


def watched(rig, frames, **how):
    network = Network(rig, USUAL, **how)
    return [network.step(*frame) for frame in frames]


def test_an_approach_is_found_placed_and_timed_at_any_size(approach):
    frames = [(time_s, cv2.resize(image[19:109], (853, 480))) for time_s, image in approach[1]]
    output = watched(centred_rig(853, 480, 555, 0.0), frames)[-3]
    left, top, width, height = output.box
    assert output.imminent > ALARM_PROBABILITY
    assert np.hypot(left + width / 2 - 386, top + height / 2 - 174) < 50
    assert output.ttc_s == pytest.approx(0.9 - output.time_s, abs=0.15)


def test_the_same_backwards_or_behind_a_mask_is_harmless(approach):
    rig, frames = approach
    backwards = [(time_s, image) for (time_s, _), (_, image) in zip(frames, frames[::-1])]
    mask = np.zeros((128, 160), np.uint8)
    mask[:104, 20:124] = 255
    for run_clip in (watched(rig, backwards), watched(rig, frames, mask=mask)):
        assert max(output.imminent for output in run_clip if output) < 0.5


def test_nothing_of_one_clip_is_left_in_the_next(approach):
    rig, frames = approach
    run_clip = watched(rig, frames + frames)
    assert run_clip[: len(frames)] == run_clip[len(frames) :]


@pytest.mark.parametrize(("kind", "warned"), [("throw", True), ("miss", None)])
def test_a_simulated_throw_is_told_from_a_miss(kind, warned):
    outcome = score_scene(USUAL, SimOptions(320, 240, 30, 210), (kind, 200_000))
    assert (outcome.warned, outcome.false_alarm) == (warned, False)


def test_no_array_is_allocated_per_frame(approach):
    rig, frames = approach
    network = Network(rig, USUAL)
    tracemalloc.start()
    for frame in frames:
        network.step(*frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000


def test_a_frame_of_another_size_is_refused(approach):
    with pytest.raises(InputError, match="shape"):
        Network(approach[0], USUAL).step(0.0, np.zeros((48, 64, 3), np.uint8))


def test_the_shipped_model_is_small_and_says_how_it_was_made():
    model = load_model(None)
    assert model.form == DEFAULT
    assert len(model.content) < 1_000_000
    assert model.recipe.startswith("jink net train")


def test_the_stored_model_opens(approach):
    settings = NetworkSettings(model=str(Path(__file__).parents[1] / "stored" / "network-1.onnx"))
    network = Network(approach[0], settings)
    assert [network.step(*frame) for frame in approach[1][:5]][-1][1:] == (0.25, 0.75, (60, 50, 20, 20), 0.5)


def relabelled(model, version):
    facts = {each.key: each.value for each in onnx.load(SHIPPED).metadata_props[:-1]}
    onnx.helper.set_model_props(model, {**facts, VERSION_KEY: version})
    return with_checksum(model.SerializeToString())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "damaged"),
        (lambda: SHIPPED.read_bytes()[:100_000], "cut off"),
        (
            lambda: SHIPPED.read_bytes()[:300_000] + bytes(64) + SHIPPED.read_bytes()[300_064:],
            "damaged, or changed",
        ),
        (lambda: bytes(64) + SHIPPED.read_bytes()[64:], "damaged, or changed"),
        (lambda: stock_model().SerializeToString(), "not one of jink's"),
        (lambda: relabelled(stock_model(), "1"), "inputs and outputs"),
        (lambda: relabelled(onnx.load(SHIPPED), "2"), "version 2"),
    ],
)
def test_a_wrong_model_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "wrong.onnx").write_bytes(content())
    with pytest.raises(InputError, match=f"wrong.onnx: .*{cause}"):
        load_model(str(tmp_path / "wrong.onnx"))


def test_the_peer_is_the_whole_mobilenet():
    graph = stock_model().graph
    kernels = [each for each in graph.initializer if len(each.dims) == 4]
    # The published 3,504,872 parameters, less 34,112 of normalisation and 1000 biases.
    assert (len(kernels), sum(np.prod(each.dims) for each in kernels)) == (53, 3_469_760)
