import numpy as np
import pytest
from jink.runtime.apps.emg.emulators.myo import EmulatedBracelet, MyoEmulator
from jink.runtime.apps.emg.emulators.nxt import NxtEmulator


@pytest.fixture
def nxt():
    with NxtEmulator(reply_s=0) as emulator:
        yield emulator


@pytest.fixture
def myo():
    """Ours plays every signed byte. A neighbour's is nearer, and plays only 7."""
    ours = EmulatedBracelet(np.random.default_rng(0).integers(-128, 128, (4000, 8)), signal_dbm=-70)
    with MyoEmulator(ours, EmulatedBracelet(np.full((2, 8), 7), "C8:00:00:00:00:02", -40)) as emulator:
        yield emulator
