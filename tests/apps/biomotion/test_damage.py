"""A damaged file gives sound calls, or a message."""

import numpy as np
import pytest
from damage import damaged, damages, read_or_refused
from hypothesis import given, settings
from jink.models.biomotion.watching import seen_from_front, watch
from jink.runtime.apps.biomotion.model_file import load_model
from jink.runtime.apps.biomotion.observers import ATHLETES, read_observers
from jink.runtime.apps.biomotion.sources import KICK_MODEL, read_source

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@pytest.fixture(scope="module")
def strike(kick, classifier):
    """Watched once, so that no kernel is compiled under the cap."""
    take = kick.take._replace(lights=kick.take.lights[168:192:4], frame_s=1 / 30)
    watch(seen_from_front(take), classifier)
    return take


@pytest.fixture(scope="module")
def sources(strike, bvh_of):
    frames = list(enumerate(strike.lights[..., :2].round(2)))
    wide = ["t," + ",".join(f"x{i},y{i}" for i in range(13))]
    wide += [",".join(map(str, (number / 50, *points.ravel()))) for number, points in frames]
    long = ["t;joint;x;y"]
    long += [f"{number / 50};{i};{x};{y}" for number, points in frames for i, (x, y) in enumerate(points)]
    return {"take.bvh": bvh_of(strike), "wide.csv": "\n".join(wide), "long.csv": "\n".join(long)}


@pytest.mark.parametrize("name", ["take.bvh", "wide.csv", "long.csv"])
@quick
@given(damage=damages)
def test_a_source(folder, sources, classifier, name, damage):
    def read(path):
        return watch(read_source(path, "foot").lights, classifier)

    judgements = read_or_refused(read, folder / name, damaged(sources[name].encode(), damage))
    assert judgements is None or ((judgements.confidence >= 0.5) & (judgements.confidence <= 1.001)).all()


@quick
@given(damage=damages)
def test_a_model(folder, classifier, damage):
    model = read_or_refused(load_model, folder / "model.json", damaged(KICK_MODEL.read_bytes(), damage))
    assert model is None or all(map(np.array_equal, model, classifier))


@quick
@given(damage=damages)
def test_observers(folder, damage):
    people = read_or_refused(read_observers, folder / "people.csv", damaged(ATHLETES.read_bytes(), damage))
    assert people is None or np.isfinite(np.log([person[1:] for person in people])).all()
