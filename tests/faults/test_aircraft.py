"""Each row of the aircraft's fault table, at each stage of a dodge, on each autopilot."""

import logging

import pytest
from faults.aircraft import FAULTS
from faults.page import quoted, table
from faults.world import CLEAR_M, STAGES, World
from jink.runtime.record.folder import runs_in
from jink.runtime.record.reading import read_recording

ROWS = table("The aircraft")
PHASES = dict(zip(STAGES, ("IDLE", "DODGE", "DODGE", "BRAKE", "RELEASE")))


def recorded(folder):
    """Of every run: the log, and the time and the phase of each step."""
    lines, steps = [], []
    for run in runs_in(folder):
        for topic, _, fields in read_recording(run, ["/jink/log", "/jink/supervisor"]):
            if topic == "/jink/log":
                lines.append(fields["message"])
            else:
                steps.append((fields["now_s"], fields.get("phase", "IDLE")))
    return "\n".join(lines), steps


@pytest.mark.parametrize("airframe", ["copter-tuned", "px4"])
@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", ROWS)
def test_a_fault_leaves_it_at_rest_and_is_told(tmp_path, monkeypatch, caplog, capsys, name, stage, airframe):
    caplog.set_level(logging.INFO, "jink")
    row, fault = ROWS[name], FAULTS[name]()
    world = World(airframe, fault, stage, tmp_path, monkeypatch)
    for_pilot, for_log = (
        [] if stage == "before" and row[column].endswith("after a dodge") else quoted(row[column])
        for column in ("ground station", "log")
    )
    world.fly(lambda heard: all(text in heard for text in for_pilot))
    assert world.arrived_in == stage and tuple(world.statuses) == fault.statuses

    autopilot = world.autopilot
    assert world.speed_mps < 0.1 and world.farthest_m < CLEAR_M, (autopilot.modes, world.heard)
    assert stage == "before" or stage == "asking for the mode" or world.farthest_m > 0.1
    if "keeps the last target" not in row["what jink does"]:
        assert autopilot.mode in autopilot.info.stick_modes  # the pilot has it

    log = caplog.text + capsys.readouterr().err
    assert all(text in world.heard for text in for_pilot), world.heard
    assert all(text in log for text in for_log), log

    lines, steps = recorded(tmp_path / "recordings")
    if row["recording"].startswith("up to"):
        assert any(world.struck_s - 0.6 < time_s <= world.struck_s for time_s, _ in steps)
        assert "and a new" not in row["recording"] or steps[-1][0] > world.struck_s + 0.5
    else:
        assert all(text in lines for text in for_log), lines
        assert PHASES[stage] in {phase for _, phase in steps} and steps[-1][1] == "IDLE"
        assert steps[0][0] < world.struck_s < steps[-1][0] + 0.1
