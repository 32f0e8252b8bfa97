import numpy as np
import pytest
from jink.models.biomotion.experiment import Experiment
from jink.models.biomotion.kick import built_in_kick
from jink.runtime.apps.biomotion.model_file import load_model
from jink.runtime.apps.biomotion.sources import KICK_MODEL

CHAINS = ("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")


@pytest.fixture(scope="session")
def kick():
    return built_in_kick()


@pytest.fixture(scope="session")
def classifier():
    return load_model(KICK_MODEL)


@pytest.fixture(scope="session")
def experiment(kick, classifier):
    return Experiment(kick, classifier)


@pytest.fixture(scope="session")
def bvh_of():
    """Writes a take as a skeleton whose joints only slide."""

    def text(take, chains=CHAINS, name="{side}{bone}", sides=("Right", "Left")):
        slides = "OFFSET 0 0 0\nCHANNELS 3 Xposition Yposition Zposition"
        lines, parents = [f"HIERARCHY\nROOT Hips\n{{\n{slides}", f"JOINT Head\n{{\n{slides}\n}}"], [None]
        for chain in chains:
            for side in sides:
                lines += [f"JOINT {name.format(side=side, bone=bone)}\n{{\n{slides}" for bone in chain]
                lines += ["}"] * 3
                parents += [None, len(parents), len(parents) + 1]
        lights = 170 * take.lights
        columns = [
            lights[:, i] - (0 if parent is None else lights[:, parent]) for i, parent in enumerate(parents)
        ]
        lines.append(f"}}\nMOTION\nFrames: {len(lights)}\nFrame Time: {take.frame_s:.8f}")
        lines += [" ".join(f"{value:.3f}" for value in row) for row in np.hstack([0 * columns[0], *columns])]
        return "\n".join(lines) + "\n"

    return text
