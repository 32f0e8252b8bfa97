"""A board without a clock battery wakes in 1970 or at its last shutdown, and jumps when it finds a server."""

import ast
import itertools
import time
from pathlib import Path

import jink.runtime
import pytest
from flying import Flight, aircraft, throw

YEAR_S = 365.25 * 86400
DATES_S = {"1970": [5.0], "2090": [120 * YEAR_S], "jumping": [5.0, 57 * YEAR_S, 48 * YEAR_S]}
READS_THE_DATE = {"time", "time_ns", "now", "utcnow", "today", "gmtime", "localtime", "strftime", "ctime"}


def sent_in_a_dodge(monkeypatch, airframe, dates_s, **settings):
    dates_s = itertools.cycle(dates_s)
    monkeypatch.setattr(time, "time", lambda: next(dates_s))
    monkeypatch.setattr("os.urandom", bytes)  # which breaks a tie between two jinks
    with Flight(aircraft(airframe), **settings) as flight:
        flight.coast(1.0)
        assert flight.see(throw()).acted
        flight.coast(0.5)
        return [bytes(message.get_msgbuf()) for _, message in flight.port.received]


@pytest.mark.parametrize("signed", [False, True], ids=["plain", "signed"])
def test_not_one_byte_to_the_autopilot_depends_on_the_date(monkeypatch, tmp_path, airframe, signed):
    (tmp_path / "key").write_text("open sesame")
    settings = {"signing_key_file": str(tmp_path / "key")} if signed else {}
    first, *others = (sent_in_a_dodge(monkeypatch, airframe, dates, **settings) for dates in DATES_S.values())
    assert others == [first, first]


def test_signatures_take_their_time_from_the_autopilot(tmp_path):
    (tmp_path / "key").write_text("open sesame")
    with Flight(aircraft("px4"), signing_key_file=str(tmp_path / "key")) as flight:
        flight.port.wire.codec.signing.timestamp = round(12 * YEAR_S * 1e5)  # it has a fix
        flight.coast(1.0)
        assert flight.see(throw()).acted
        flight.stop_jink()
        flight.start_jink()
        flight.coast(2.0)
        assert flight.see(None).standing_down is None


def test_nothing_between_the_camera_and_the_autopilot_reads_the_date():
    root = Path(jink.runtime.__file__).parent
    folders = ("camera", "perception", "flight", "service")
    sources = [root / "loop.py", *(source for folder in folders for source in (root / folder).rglob("*.py"))]
    readers = [
        f"{source}:{node.lineno}"
        for source in sources
        for node in ast.walk(ast.parse(source.read_bytes()))
        if isinstance(node, ast.Attribute)
        and node.attr in READS_THE_DATE
        and getattr(node.value, "id", getattr(node.value, "attr", "")) in ("time", "datetime", "date")
    ]
    assert len(sources) > 50 and not readers
