import random

import pytest
from jink.models.gestures.decoder import Decision
from jink.runtime.apps.emg.driving import CommandGate, powers_by_command
from jink.runtime.apps.emg.settings import CarSettings, CommandSettings
from jink.runtime.errors import InputError
from jink.runtime.settings import load_settings

COMMANDS = CommandSettings().by_gesture()
# A letter is a step of 50 ms: rest, drive, unsure drive, unsure rest, stop, a gesture with no command.
GUESSES = {"r": "rest", "d": "Radial", "?": "radial", "~": "rest", "s": "fist", "w": "wave"}
READY = "r" * 23


def run(scenario):
    """A dot is silence, and x is a step at rest with a device lost."""
    gate = CommandGate(COMMANDS)
    for step, letter in enumerate(scenario):
        guesses = [] if letter == "." else [Decision(0, GUESSES.get(letter, "rest"), letter not in "?~")]
        yield gate.step(step * 0.05, guesses, connected=letter != "x")


@pytest.mark.parametrize(
    ("scenario", "last"),
    [
        ("d" * 100, None),
        ("r" * 19 + "d", None),
        ("r" * 15 + "~" + "r" * 15 + "d", None),
        (READY + "d", "drive"),
        (READY + "dr", None),
        (READY + "d?", None),
        (READY + "dw", None),
        (READY + "d?d", "drive"),
        (READY + "d..", "drive"),
        (READY + "d....", None),
        (READY + "d....dddd", None),
        (READY + "dxrrrrd", None),
        (READY + "dsd", None),
        (READY + "ds" + READY + "d", "drive"),
        (READY + "dx" + READY + "d", "drive"),
    ],
)
def test_scenarios(scenario, last):
    assert list(run(scenario))[-1] == last


@pytest.mark.parametrize("seed", range(20))
def test_it_moves_only_on_a_fresh_sure_gesture_after_a_second_of_rest(seed):
    rng = random.Random(seed)
    scenario = "".join(rng.choice("rrrddd?~sw.x") * rng.choice([1, 2, 5, 25]) for _ in range(200))
    moves = [step for step, command in enumerate(run(scenario)) if command]
    assert moves
    for step in moves:
        assert scenario[: step + 1].rstrip(".")[-1] == "d" and scenario[step - 3 : step + 1] != "...."
        since = max(scenario.rfind(fault, 0, step) for fault in ("x", "s", "...."))
        assert "r" * 17 in scenario[since + 1 : step].replace(".", "r")


def test_a_backlog_after_a_stall_moves_nothing():
    gate = CommandGate(COMMANDS)
    for step in range(30):
        gate.step(step * 0.05, [Decision(0, "rest", True)], True)
    assert gate.unlocked
    assert gate.step(9.0, [Decision(0, "rest", True)] * 99 + [Decision(0, "radial", True)], True) is None
    assert not gate.unlocked


def test_each_command_turns_the_right_motors():
    powers = powers_by_command(CarSettings(left="A", right="C", power=100))
    assert set(powers) == {None, *COMMANDS.values()} - {"stop"}
    assert powers["forward_left"] == {"A": 30, "C": 100}
    assert powers["reverse_right"] == {"A": -100, "C": -30}
    assert powers["fire"] == {"B": 75}
    assert powers_by_command(CarSettings(reversed=True))["drive"] == {"B": -50, "C": -50}


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("commands.drive=Rest", "rest always stops"),
        ("commands.drive=fist", "two commands"),
        ("car.left=C", "both wheels"),
        ("myo.address=C8:00", "not a Bluetooth address"),
    ],
)
def test_unsafe_settings_are_refused(assignment, words):
    with pytest.raises(InputError, match=words):
        load_settings(None, [f"bridge.{assignment}"])
