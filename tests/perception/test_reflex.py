"""The default detector from pictures to threats, on seeds that nothing was tuned on and on hard cases."""

import numpy as np
import pytest
from jink.benchmarks.detection import NoisyAttitude
from jink.runtime.camera.frame import Frame
from jink.runtime.errors import InputError
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.options import MIX, STIMULI
from jink.runtime.sim.scenes.scene import HARMLESS, SimOptions, make_scene
from jink.runtime.sim.scenes.stimuli import LgmdStimulus
from jink.runtime.sim.trials.scoring import score_alarms
from perception import hostile
from reference.lenses import Lenses

SETTINGS = load_settings(flags={"detector.backend": "cpu"})
SEED = 50000


def alarms_in(frames, rig, mask=None, attitude=lambda _: None):
    reflex = Reflex(rig, SETTINGS, mask)
    threats = [(frame.time_s, reflex.step(frame, attitude(frame.time_s))) for frame in frames]
    for _, threat in threats:
        if threat:
            hostile.assert_sound(threat, rig)
    assert reflex.inhibit_reason is None
    return [(time_s, threat) for time_s, threat in threats if threat and threat.alarm]


def assert_right(scene, alarms):
    outcome = score_alarms(scene, alarms)
    assert outcome.false_alarms == 0, outcome
    if scene.kind not in HARMLESS:
        assert outcome.in_time, outcome
        assert outcome.depth_error < 0.1, outcome
        assert scene.wall or (outcome.escape_off_deg < 20 and outcome.escape_away is not False), outcome


@pytest.mark.parametrize("seed", [SEED, SEED + 1])
@pytest.mark.parametrize("kind", sorted(set(MIX)))
def test_each_kind_of_the_mix(kind, seed):
    """Odd seeds have the autopilot's attitude too."""
    scene = make_scene(kind, seed)
    attitude = (lambda time_s: scene.pose(time_s).rotation) if seed % 2 else (lambda _: None)
    assert_right(scene, alarms_in(scene.frames(), scene.rig, attitude=attitude))


OTHER_CAMERAS = {
    "small": SimOptions(427, 321, 50, 280, 0.18),
    "large and slow": SimOptions(960, 601, 30, 630),
    "propellers": SimOptions(propellers=True),
}


@pytest.mark.parametrize("kind", ["throw", "miss"])
@pytest.mark.parametrize("camera", OTHER_CAMERAS)
def test_other_cameras(camera, kind):
    scene = make_scene(kind, SEED + 2, OTHER_CAMERAS[camera])
    assert_right(scene, alarms_in(scene.frames(), scene.rig, scene.mask))


@pytest.mark.parametrize("kind", ["throw", "miss"])
def test_an_unrectified_rig(kind):
    scene = make_scene(kind, SEED + 3)
    lenses = Lenses(scene.rig)
    assert_right(scene, alarms_in(map(lenses.capture, scene.frames()), lenses.rig))


# No path of the tracker's slows to a stop. This one alarms only if rounding has it taken for scenery.
SLOWING = pytest.mark.xfail(reason="an approach that slows to a stop is not modelled", strict=False)


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=SLOWING if kind == "paper-approach-3" else ()) for kind in STIMULI]
)
def test_of_the_papers_stimuli_only_approach_alarms(kind):
    stimulus = LgmdStimulus(kind)
    alarms = alarms_in(stimulus.frames(), stimulus.rig)
    assert bool(alarms) == ("approach" in kind)
    for time_s, threat in alarms[:1]:
        assert threat.depth_m == pytest.approx(stimulus.depth_m(time_s), rel=0.1)


@pytest.mark.parametrize(
    "image", [np.zeros((48, 65, 3), np.uint8), np.zeros((48, 64), np.uint8), np.zeros((48, 64, 3))]
)
def test_a_frame_that_does_not_fit_the_rig_is_refused(image):
    reflex = Reflex(hostile.Rig(64, 48, 42.0, 31.5, 23.5, 0.12), SETTINGS)
    with pytest.raises(InputError, match=r"uint8 BGR array of shape \(48, 64, 3\)"):
        reflex.step(Frame(0.0, np.zeros((48, 64, 3), np.uint8), image))


NEARLY_CONVINCING = {
    "a faint ball whose resting fixes fit a hit with its first in flight": ("miss", 10381, False),
    "a far mark whose disparity a nearer pillar draws along": ("flyby", 200569, True),
    "a ball that takes over the track of two glimpses of something else": ("cross", 300151, True),
    "a cloud that is outlined with the depth of a bird before it": ("flyby", 300959, False),
}


@pytest.mark.parametrize("case", NEARLY_CONVINCING)
def test_what_only_seems_to_be_coming_does_not_alarm(case):
    kind, seed, with_attitude = NEARLY_CONVINCING[case]
    scene = make_scene(kind, seed)
    attitude = NoisyAttitude(scene) if with_attitude else lambda _: None
    assert not alarms_in(scene.frames(), scene.rig, attitude=attitude)


@pytest.mark.parametrize(
    ("seed", "options"),  # in seed 6 the throw is 10 px wide, and most of the others are larger
    [(6, SimOptions(bystanders=19)), (SEED, SimOptions(1920, 1080, 60, 1260, bystanders=19))],
    ids=["640x480", "1920x1080"],
)
def test_one_throw_is_found_among_nineteen_harmless_objects(seed, options):
    scene = make_scene("throw", seed, options)
    throw = scene.objects[0]
    times_s = [t for t in scene.times_s if throw.launch_s - 0.05 < t < throw.contact_s - 0.4]
    outcome = score_alarms(scene, alarms_in(map(scene.render, times_s), scene.rig))
    assert outcome.in_time and not outcome.false_alarms and outcome.depth_error < 0.1, outcome
