"""Haze takes light by the true range of each pixel."""

import numpy as np
import pytest
from jink.runtime.errors import InputError
from jink.runtime.sim.scenes.geometry import project
from jink.runtime.sim.scenes.motion import GROUND_M
from jink.runtime.sim.scenes.renderer import Haze, Renderer
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

SMALL = {"width": 160, "height": 120, "focal_px": 105, "clean": True}


def still(_time_s):
    return np.zeros(3), np.eye(3)


def ranges_m(scene, time_s):
    """From the share of each pixel that is the air's own light."""
    dark, lit = (
        Renderer(scene.rig, scene.scenery, scene.objects, 0, 0, Haze(0.1, (light,) * 3)).draw(
            time_s, still, 0
        )
        for light in (0, 100)
    )
    return -np.log(np.maximum(1 - (lit - dark)[:, 1, :160] / 100, 1e-9)) / 0.1


def test_the_ground_fades_with_its_range_and_the_sky_is_all_haze():
    scene = make_scene("hover", 0, SimOptions(**SMALL))
    seen_m = ranges_m(scene, 0.0)
    for y, x in ((115, 80), (115, 50), (95, 100)):
        ray = np.array([105, x - 79.5, y - 59.5])
        assert seen_m[y, x] == pytest.approx(np.linalg.norm(ray) * GROUND_M / ray[2], rel=0.01)
    scene.scenery.frames[scene.scenery.layers < 8] = 0  # leaves the ground and the sky
    assert ranges_m(scene, 0.0)[:50].min() > 60


def test_an_object_fades_with_its_own_range():
    scene = make_scene("throw", 0, SimOptions(hovering=True, **SMALL))
    time_s = scene.objects[0].contact_s - 0.2
    place_m = scene.objects[0].position(time_s)
    x, y = np.rint(project(scene.rig, still(0), place_m)[:2]).astype(int)
    assert ranges_m(scene, time_s)[y, x] == pytest.approx(np.linalg.norm(place_m), rel=0.02)


def test_visibility_changes_only_the_haze():
    clear, hazy = (make_scene("throw", 3, SimOptions(visibility_m=each, **SMALL)) for each in (None, 8))
    assert hazy.metadata() == {**clear.metadata(), "visibility_m": 8}
    assert hazy.render(0).left[:60].std() < clear.render(0).left[:60].std() / 2
    for bad in (0, float("nan")):
        with pytest.raises(InputError, match="visibility"):
            SimOptions(visibility_m=bad)
