import math
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from jink.runtime.apps.animat import controller
from jink.runtime.apps.animat.arena import HALF_SIDE_M, Arena, SimulatedRobot
from jink.runtime.apps.animat.brain import TICK_S
from jink.runtime.apps.animat.circuit import Role
from jink.runtime.apps.animat.controller import WAITING, Animat, PlanarPose
from jink.runtime.apps.animat.run_log import RunSummary
from jink.runtime.apps.animat.settings import AnimatSettings
from jink.runtime.apps.emg.settings import CarSettings

USUAL, CAR = AnimatSettings(), CarSettings()


class RobotOnBlocks:
    """A robot on blocks, whose sensors read what the test says."""

    def __init__(self, distance_m):
        self.distance_m, self.touched, self.problem = distance_m, False, None
        self.position_deg = {"A": 0, "B": 0, "C": 0}
        self.commands = []

    def drive(self, powers, until_deg=None):
        self.commands.append((powers, until_deg))

    def jaw_targets(self):
        return {(powers["A"], until["A"]) for powers, until in self.commands if "A" in powers}


def run_for(animat, seconds):
    return list(islice(controller.at_full_speed(animat), round(seconds / TICK_S)))


def in_arena(brain, food=None, settings=USUAL, car=CAR):
    arena = Arena(200_000, car, settings.jaws_deg)
    arena.food = arena.food if food is None else food
    return arena, Animat(brain, SimulatedRobot(arena), settings, car)


def test_with_nothing_in_sight_it_looks_around_in_fits_and_starts(trained):
    robot = RobotOnBlocks(math.inf)
    ticks = run_for(Animat(trained, robot, USUAL, CAR), 60)
    left, right = np.array([[each.powers.get(port, 0) for port in "BC"] for each in ticks]).T
    assert 0.15 < np.mean(right > 0) < 0.95 and right.sum() > 3 * left.sum() > 0
    assert not any(each.bites for each in ticks)


def test_it_finds_food_behind_it_and_eats(trained):
    arena, animat = in_arena(trained, [(-0.6, 0.0)])
    assert arena.sonar_range_m() > 1
    run_for(animat, 40)
    assert arena.eaten == [(-0.6, 0.0)]


def test_it_forages_among_walls(trained):
    arena, animat = in_arena(trained)
    run_for(animat, 240)
    assert len(arena.eaten) >= 3 and max(map(abs, arena.pose[:2])) < HALF_SIDE_M


def test_a_naive_one_comes_up_to_the_food_but_does_not_bite(naive):
    arena, animat = in_arena(naive, [(0.6, 0.0)])
    ticks = run_for(animat, 20)
    assert min(each.distance_m for each in ticks) < 0.3
    assert not arena.eaten and not any(each.action.jaws for each in ticks)


def test_it_eats_however_it_is_built(trained):
    car = CarSettings(left="C", right="A", reversed=True)
    arena, animat = in_arena(trained, [(0.7, 0.0)], AnimatSettings(jaws_deg=-60), car)
    last = run_for(animat, 8)[-1]
    assert arena.eaten and last.pose.x_m == pytest.approx(arena.pose.x_m, abs=0.05)


def test_a_touch_makes_it_back_away(trained):
    robot = RobotOnBlocks(0.6)
    animat = Animat(trained, robot, USUAL, CAR)
    assert min(run_for(animat, 3)[-1].powers.values()) > 0
    robot.touched = True
    animat.tick()
    robot.touched = False
    assert max(run_for(animat, 0.6)[-1].powers.values()) < 0


def test_no_motor_turns_without_a_spike_of_its_motoneuron(trained):
    _, animat = in_arena(trained)
    ticks = run_for(animat, 90)
    drivers = {
        ("B", 1): Role.LEFT_AHEAD,
        ("B", -1): Role.LEFT_BACK,
        ("C", 1): Role.RIGHT_AHEAD,
        ("A", 1): Role.OPEN_JAWS,
        ("A", -1): Role.SHUT_JAWS,
    }
    for (port, sign), role in drivers.items():
        fired_s = np.array([each.time_s for each in ticks if role in each.action.spikes.neurons])
        turned_s = np.array([each.time_s for each in ticks if sign * each.powers.get(port, 0) > 0])
        since_s = turned_s - fired_s[np.searchsorted(fired_s, turned_s, "right") - 1]
        assert since_s.min() >= 0 and since_s.max() < 0.6


@pytest.mark.parametrize(
    "fault, cause", [({"distance_m": None}, "port 4"), ({"problem": OSError("gone")}, "gone")]
)
def test_it_stands_at_once_on_doubt_and_for_a_second_after(trained, fault, cause):
    robot = RobotOnBlocks(0.5)
    animat = Animat(trained, robot, USUAL, CAR)
    for _ in range(2):
        assert {each.stop_reason for each in run_for(animat, 1)} == {WAITING}
        assert robot.commands[-20:] == [({}, {})] * 20
        assert any(run_for(animat, 3)[-1].powers.values())
        vars(robot).update(fault)
        assert all(cause in each.stop_reason for each in run_for(animat, 0.5))
        assert robot.commands[-10:] == [({}, {})] * 10
        robot.distance_m, robot.problem = 0.5, None


@pytest.mark.parametrize("after_deg, shut_deg", [(545, 500), (0, 0)])
def test_the_jaws_keep_their_stroke_over_a_reconnect_or_a_restart(trained, after_deg, shut_deg):
    robot = RobotOnBlocks(0.1)
    robot.position_deg = dict.fromkeys("ABC", 500)
    animat = Animat(trained, robot, USUAL, CAR)
    run_for(animat, 3)
    assert robot.jaw_targets() == {(40, 545), (-40, 500)}
    robot.problem, robot.commands = OSError("gone"), []
    animat.tick()
    robot.problem, robot.position_deg = None, dict.fromkeys("ABC", after_deg)
    assert run_for(animat, 3)[-1].pose == PlanarPose()
    assert robot.jaw_targets() == {(40, shut_deg + 45), (-40, shut_deg)}


def test_real_time_keeps_its_pace_and_does_not_race_after_a_stall(monkeypatch, naive):
    clock = [0.0]
    fake = SimpleNamespace(monotonic=lambda: sum(clock), sleep=clock.append)
    monkeypatch.setattr(controller, "time", fake)
    times_s = []
    for _ in islice(controller.in_real_time(Animat(naive, RobotOnBlocks(1.0), USUAL, CAR)), 6):
        times_s.append(sum(clock))
        clock.append(5 if len(times_s) == 3 else 0.01)
    assert times_s == pytest.approx([0, 0.05, 0.1, 5.1, 5.15, 5.2])


def test_the_summary_keeps_the_spikes_around_the_first_bite(trained):
    arena, animat = in_arena(trained, [(0.9, 0.0)])
    summary = RunSummary(trained.network.time_ms)
    for tick in run_for(animat, 30):
        summary.add(tick, tick.pose)
    spikes, (start_s, end_s) = summary.raster()
    assert (start_s, end_s) == pytest.approx((summary.first_bite_s - 4, summary.first_bite_s + 1), abs=0.06)
    assert spikes.of(Role.SHUT_JAWS)[0] / 1000 == pytest.approx(summary.first_bite_s, abs=TICK_S)
    assert math.dist(summary.bites[0], arena.eaten[0]) < 0.2


def test_the_sonar_sees_in_a_cone_and_misses_a_slanting_wall():
    arena = Arena(0, CAR, 45)
    arena.food = [(0.6, 0.1), (0.2, 0.4)]
    assert arena.sonar_range_m() == 0.51
    arena.food = []
    assert arena.sonar_range_m() == 1.44
    arena.pose = PlanarPose(heading_rad=math.pi / 4)
    assert arena.sonar_range_m() == math.inf
