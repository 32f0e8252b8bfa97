"""Adding an autopilot is one file and one registration."""

import ast
import re
from pathlib import Path

import jink.runtime.flight
from flying import aircraft, throw
from jink.runtime.flight.agility import Axis, agility_of
from jink.runtime.flight.firmware import FIRMWARES, Firmware, FirmwareInfo
from jink.runtime.flight.firmware.base import FenceLimits, Height, ResponseParameter
from jink.runtime.flight.settings import allowed_modes
from jink.runtime.sim.aircraft.airframes import AIRFRAMES


class Kite(Firmware):
    """An invented autopilot, which shares no name or number with the others."""

    info = FirmwareInfo("Kite", 20, {40: "STEER", 41: "OBEY", 42: "STAY", 43: "ROUTE"}, 41, 42, 43, (40,))
    oldest = newest = (4, 6)
    port_parameter, loss_time = "PORT_TALK", "OBEY_FOR"
    stick_maps = ("ON_ROLL", "ON_PITCH", "ON_LIFT", "ON_TURN")
    reversed_suffix, reversed_value = "FLIP", 1
    figures = (ResponseParameter(5.0, ("SURGE",)),)

    def __init__(self):
        self.rates_hz, self.fence_stock = {"HEARTBEAT": 5}, {"LID": 0}

    def mode_fields(self, mode):
        return (mode,)

    def agility(self, figures, loss_s):
        axis = Axis(0.1, 13.0, figures[0], 1.5, 5.0)
        return agility_of(axis, axis)

    def fence(self, values, switched_on):
        return FenceLimits(ceiling=Height(values["LID"]) if values["LID"] else None)


def test_an_invented_autopilot_is_found_read_and_flown(monkeypatch, take_off):
    monkeypatch.setitem(FIRMWARES, 20, Kite())
    monkeypatch.setitem(AIRFRAMES, "kite", AIRFRAMES["copter-tuned"]._replace(info=Kite.info))
    autopilot = aircraft("kite")
    autopilot.parameters.update(OBEY_FOR=9.0, LID=2.6)
    flight = take_off(autopilot, modes=allowed_modes(with_guided=False))
    assert flight.see(throw()).standing_down == "OBEY_FOR is 9; set it to 3 or less"
    autopilot.parameters["OBEY_FOR"] = 1.0
    flight.coast(3.2)
    assert flight.see(throw((0, 0, -1))).acted
    flight.coast(4)
    assert flight.modes == ["OBEY", "STEER"] and "assuming" not in flight.said
    assert 1.5 < flight.farthest_m < 3 and min(down_m for _, _, down_m in flight.track) > -0.6


def test_no_other_flight_code_names_an_autopilot_or_its_parameters():
    names = {"COPTER", "PX4", "Px4"}
    for firmware in FIRMWARES.values():
        names |= {firmware.info.name, firmware.loss_time, *firmware.vital, *firmware.fence_stock}
        names |= {*firmware.stick_maps, *(name for figure in firmware.figures for name in figure.names)}
    folder = Path(jink.runtime.flight.__file__).parent
    sources = [source for source in folder.rglob("*.py") if source.parent.name != "firmware"]
    assert len(sources) > 30
    for source in sources:
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""  # a docstring, like a comment, may give an example
            elif isinstance(node, (ast.Constant, ast.Name, ast.alias)):
                assert not names & set(re.findall(r"\w+", ast.dump(node))), source
