"""Crowds and tours are as harmless as they claim, and as busy."""

import numpy as np
import pytest
from jink.runtime.sim.scenes.motion import stopping_distance_m
from jink.runtime.sim.scenes.scene import SimOptions, make_scene
from jink.runtime.sim.workers import map_frames


@pytest.mark.parametrize("kind", ["throw", "flyer", "hover"])
def test_bystanders_fill_the_view_and_leave_the_scenario_alone(kind):
    alone, scene = make_scene(kind, 1), make_scene(kind, 1, SimOptions(bystanders=19))
    own = len(alone.objects)
    assert [body.contact_s for body in scene.objects[:own]] == [body.contact_s for body in alone.objects]
    assert len(scene.objects) == own + 19 and min(body.miss_m for body in scene.objects[own:]) > 1.2
    busiest_s = max(body.launch_s for body in scene.objects)
    assert sum(truth.visible for truth in scene.truth(busiest_s + 0.1)) >= 15


@pytest.mark.parametrize("seed", range(2))
def test_a_tour_hovers_flies_and_turns_and_is_never_in_danger(seed):
    scene = make_scene("tour", seed, SimOptions(tour_s=26))
    times_s, path = np.arange(0, 26, 0.05), scene.path
    places_m, velocities_mps = path.position(times_s), np.array([path.velocity(t) for t in times_s])
    speeds_mps = np.linalg.norm(velocities_mps[:, :2], axis=1)
    assert speeds_mps.min() < 0.05 and 2 <= speeds_mps.max() <= 4
    assert np.degrees(np.abs(np.diff([path.yaw_rad(t) for t in times_s])).max() / 0.05) < 47
    assert scene.metadata()["harmless"] and len(scene.objects) >= 6
    for body in scene.objects:
        flown_s = np.linspace(body.launch_s, body.vanishes_s, 200)
        assert np.linalg.norm(body.position(flown_s) - path.position(flown_s), axis=1).min() > 1.2
    stops_m = (
        places_m + np.array([path.heading(t) for t in times_s]) * stopping_distance_m(speeds_mps)[:, None]
    )
    pillars_m = scene.scenery.centres_m[scene.scenery.layers == 0]
    assert np.linalg.norm((stops_m[:, None] - pillars_m)[..., :2], axis=2).min() > 1
    assert np.linalg.norm(stops_m, axis=1).max() < scene.scenery.backdrop_m


def test_frames_rendered_in_parallel_are_the_same_and_in_order():
    scene = make_scene("tour", 0, SimOptions(96, 72, 10, 63, tour_s=3))
    serial, spread = (
        [(frame.time_s, frame.right.tobytes()) for frame in map_frames(lambda each: each, scene, how)]
        for how in (False, True)
    )
    assert serial == spread and len(serial) == 30
