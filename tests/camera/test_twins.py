import numpy as np
import pytest
from jink.runtime.camera.feed import replay_events
from jink.runtime.camera.frame import Frame
from jink.runtime.errors import InputError
from jink.runtime.sim.scenes.geometry import centred_rig

PICTURES = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)


def events(pairs):
    return replay_events(
        (Frame(index / 60, *pair) for index, pair in enumerate(pairs)), centred_rig(64, 48, 50, 0.1)
    )


@pytest.mark.parametrize(("count", "given"), [(1, 1), (40, 29)])
def test_one_video_for_both_eyes_is_refused_soon_or_at_its_end(count, given):
    seen = []
    with pytest.raises(InputError, match="both eyes show one picture"):
        seen.extend(events(zip(PICTURES[:count], PICTURES)))
    assert len(seen) == given


def test_a_still_backdrop_a_blank_view_and_one_camera_are_no_twins():
    for pairs in (
        [PICTURES[[0, 0]]] * 39 + [PICTURES[[0, 1]]],
        np.zeros((40, 2, 48, 64, 3), np.uint8),
        [(picture, None) for picture in PICTURES],
    ):
        assert len(list(events(pairs))) == 40
