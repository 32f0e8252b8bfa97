import numpy as np
import onnx
import pytest
from jink.models.network.evaluation import looming_clip, run_clip
from jink.models.network.forms import DEFAULT, IMMINENT, PAPER
from jink.models.network.model import Model
from jink.models.network.tensorrt import build_plan
from jink.models.network.training.clips import HIT_S, network_inputs
from old_tensorrt import faults_in_8_2

torch = pytest.importorskip("torch", reason="the train extra is absent")
from jink.models.network.training import export, fit, mobilenet, nets  # noqa: E402


@pytest.fixture(scope="module")
def weights():
    torch.set_num_threads(1)
    return mobilenet.pretrained(None)


def test_the_papers_form_has_the_papers_layers(weights):
    net = nets.Net(PAPER, weights)
    assert sum(each.numel() for each in net.encoder.mobilenet.parameters()) == 2_223_872
    assert [lstm.hidden_size for lstm in net.head.lstms] == [8, 2, 2]
    assert [net.head.classifier[index].out_features for index in (0, 2)] == [4, 2]
    features = torch.randn(1, 30, 1280, requires_grad=True)
    net.head.eval()(features, torch.zeros(1, net.head.state_size))[0][0, -1, 0].backward()
    assert (features.grad[0].abs().sum(dim=1) > 0).tolist() == [False] * 5 + [True] * 25


@pytest.mark.parametrize("form", [DEFAULT, PAPER], ids=lambda form: form.name)
def test_the_export_steps_as_training_reads_a_clip_and_compiles(weights, form):
    torch.manual_seed(0)
    net, clip = nets.Net(form, weights).eval(), looming_clip(form)
    clip = clip._replace(times_s=clip.times_s[-5:], canvases=clip.canvases[-5:])
    content = export.exported(net, "")
    with torch.no_grad():
        features = [
            net.encoder(*(torch.tensor(each[None]) for each in tensors.values()))[0]
            for tensors in network_inputs(form, clip)
        ]
        predictions = net.head(torch.stack(features, dim=1), torch.zeros(1, net.head.state_size))[0]
    assert np.allclose(run_clip(Model(content), clip)[:, :2], predictions[0, :, :2].sigmoid(), atol=1e-5)
    assert not faults_in_8_2(onnx.load_from_string(content))
    trt = pytest.importorskip("tensorrt_rtx", reason="the train extra is absent")
    assert build_plan(trt, trt.Logger(trt.Logger.ERROR), content, half=False)


def test_it_learns_to_tell_coming_from_going(weights, monkeypatch):
    monkeypatch.setattr(fit, "augmented", lambda clip, _: clip)
    going = looming_clip(DEFAULT)
    going = going._replace(times_s=going.times_s[:9], canvases=going.canvases[:-10:-1], truth=going.truth[:9])
    coming = going._replace(canvases=going.canvases[::-1], truth=going.truth.copy())
    coming.truth[:, HIT_S] = 0.4 - coming.times_s
    net = fit.fit(DEFAULT, weights, [coming, going], 40, 0, lambda _, items: items)
    model = Model(export.exported(net, ""))
    assert run_clip(model, going)[-1, IMMINENT] < 0.5 < run_clip(model, coming)[-1, IMMINENT]
