import copy

import pytest
from jink.runtime.apps.animat.brain import Brain


@pytest.fixture(scope="session")
def lesson_learned():
    brain = Brain(200_000)
    brain.learn()
    return brain


@pytest.fixture
def taught(lesson_learned):
    return copy.deepcopy(lesson_learned)


@pytest.fixture
def naive():
    return Brain(200_000)
