import copy

import pytest
from jink.runtime.apps.animat.brain import Brain


@pytest.fixture(scope="session")
def trained_brain():
    brain = Brain(200_000)
    brain.learn()
    return brain


@pytest.fixture
def trained(trained_brain):
    return copy.deepcopy(trained_brain)


@pytest.fixture
def naive():
    return Brain(200_000)
