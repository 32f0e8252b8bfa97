"""What happens in each kind of scene is what its name and its truth say."""

import json

import numpy as np
import pytest
from jink.runtime.errors import InputError
from jink.runtime.sim.scenes.geometry import centred_rig, project
from jink.runtime.sim.scenes.motion import GROUND_M, stopping_distance_m
from jink.runtime.sim.scenes.options import MIX, TOUR, assign_kinds
from jink.runtime.sim.scenes.scenarios import plan_scenario
from jink.runtime.sim.scenes.scene import HARMLESS, KINDS, SimOptions, make_scene

RIG = centred_rig(640, 480, 420, 0.12)
SMALL = SimOptions(160, 120, focal_px=105)


def actions(kind, count=60, rig=RIG, **options):
    return [
        plan_scenario(np.random.default_rng(seed), rig, kind, SimOptions(**options)) for seed in range(count)
    ]


def gaps_m(action, body, times_s):
    return np.linalg.norm(body.position(times_s) - action.path.position(times_s), axis=1)


@pytest.mark.parametrize(
    ("kind", "flight_s"), [("throw", (0.65, 0.85)), ("double", (0.65, 0.85)), ("lob", (0.9, 1.5))]
)
def test_throws_are_ballistic_hits_within_their_ranges(kind, flight_s):
    for action in actions(kind):
        assert len(action.bodies) == 1 + (kind == "double")
        assert 0.3 <= action.bodies[0].launch_s <= 0.6
        for body in action.bodies:
            assert 0.06 <= body.radius_m <= 0.12
            assert flight_s[0] - 0.005 <= body.contact_s - body.launch_s <= flight_s[1] + 0.005
            assert 5 <= np.linalg.norm(body.velocity(body.launch_s)) <= 12
            assert np.array_equal(body.position(0), body.position(body.launch_s))
            times_s = np.arange(body.launch_s, body.contact_s + 0.5, 1e-4)
            assert np.allclose(np.diff(body.position(times_s[::100]), 2, axis=0) / 0.01**2, (0, 0, 9.81))
            gaps = gaps_m(action, body, times_s)
            assert times_s[gaps.argmin()] == pytest.approx(body.contact_s, abs=2e-4)
            assert gaps.min() == pytest.approx(body.miss_m, abs=1e-3)
            assert body.hits and gaps.min() < 0.35 + body.radius_m
            for eye in range(2):
                x, y, depth_m = project(
                    RIG, action.path.pose(body.launch_s), body.position(body.launch_s), eye
                )
                assert 0 < x < 640 and 0 < y < 480 and depth_m > 1.5


def test_throws_vary_as_widely_as_promised():
    throws = actions("throw", 200)
    bodies = [action.bodies[0] for action in throws]
    speeds_mps = [np.linalg.norm(body.velocity(body.launch_s)) for body in bodies]
    assert min(speeds_mps) < 5.3 and max(speeds_mps) > 11.7
    assert max(body.miss_m for body in bodies) > 0.4
    assert {body.shape for body in bodies} == {"ball", "box", "ellipsoid", "bottle"}
    assert 60 < sum(body.appears_s < 0 for body in bodies) < 140
    assert 3.7 < max(action.path.speed_mps for action in throws) <= 4
    assert 40 < max(abs(np.degrees(action.path.yaw_rate_rps)) for action in throws) <= 45


@pytest.mark.parametrize("kind", ["miss", "recede", "cross"])
def test_harmless_objects_never_come_close(kind):
    for action in actions(kind):
        (body,) = action.bodies
        closest_m = gaps_m(action, body, np.arange(0, action.duration_s + 1.5, 1e-3)).min()
        assert not body.hits
        assert closest_m == pytest.approx(1.5, abs=0.01) if kind == "miss" else closest_m > 1.15


def test_misses_pass_on_every_side():
    passes_m = np.array([action.bodies[0].pass_m for action in actions("miss")])
    assert (passes_m[:, 1:].min(axis=0) < -1).all() and (passes_m[:, 1:].max(axis=0) > 1).all()


def test_flyers_hit_in_level_flight():
    for action in actions("flyer", 30):
        (body,) = action.bodies
        assert body.hits and body.shape in ("bird", "drone")
        assert np.array_equal(body.velocity(0), body.velocity(1)) and abs(body.velocity(0)[2]) < 0.1
        assert body.position(0)[2] < GROUND_M - 1


def test_flight_time_and_hovering_can_be_asked_for():
    for action in actions("throw", 20, flight_s=(1.2, 1.3), hovering=True):
        assert 1.195 <= action.bodies[0].contact_s - action.bodies[0].launch_s <= 1.305
        assert action.path.speed_mps == action.path.yaw_rate_rps == 0


@pytest.mark.parametrize("shape", [(1242, 375, 720, 0.54), (640, 480, 130, 0.05), (640, 480, 1000, 0.12)])
def test_every_kind_of_the_mix_fits_other_rigs(shape):
    options = dict(zip(("width", "height", "focal_px", "baseline_m"), shape))
    for kind in sorted(set(MIX)):
        for action in actions(kind, 2, centred_rig(*shape), **options):
            assert all(body.hits != (kind in HARMLESS) for body in action.bodies)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != TOUR])
def test_backdrops_stand_clear_and_metadata_is_json(kind):
    for seed in range(8):
        scene = make_scene(kind, seed, SMALL)
        room_m = scene.scenery.backdrop_m - scene.path.speed_mps * scene.duration_s
        assert room_m > stopping_distance_m(scene.path.speed_mps) and 10 <= scene.scenery.backdrop_m <= 60.1
        assert all(np.linalg.norm(body.position(0)) < scene.scenery.backdrop_m for body in scene.objects)
        assert json.loads(json.dumps(scene.metadata()))["harmless"] == (kind in HARMLESS)


def test_the_same_seed_gives_the_same_bytes_in_any_order():
    first, second = make_scene("double", 3, SMALL), make_scene("double", 3, SMALL)
    forwards = [(frame.left.tobytes(), frame.right.tobytes()) for frame in first.frames()]
    frames = map(second.render, second.times_s[::-1])
    assert [(frame.left.tobytes(), frame.right.tobytes()) for frame in frames] == forwards[::-1]
    assert make_scene("double", 4, SMALL).render(0).left.tobytes() != forwards[0][0]


def test_the_mix_is_half_harmless():
    kinds = [kind for kind, _ in assign_kinds((), range(7, 7 + len(MIX)), SimOptions())]
    assert len(set(kinds)) == 13 and sum(kind in HARMLESS for kind in kinds) == len(MIX) // 2
    assert not {"wall", "fly", "turn"} & {
        kind for kind, _ in assign_kinds((), range(40), SimOptions(hovering=True))
    }


@pytest.mark.parametrize(
    "options",
    [
        {"width": 0},
        {"height": 5000},
        {"fps": np.nan},
        {"baseline_m": -0.1},
        {"focal_px": 1e5},
        {"flight_s": (1, 0.5)},
    ],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(InputError, match="give"):
        SimOptions(**options)


def test_impossible_scenes_are_refused():
    for arguments in (("thorw", 0), ("throw", -1), ("wall", 0, SimOptions(hovering=True))):
        with pytest.raises(InputError):
            make_scene(*arguments)
