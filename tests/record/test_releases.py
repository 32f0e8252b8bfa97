"""Replaying what another release has recorded."""

import json
import zlib
from pathlib import Path

import pytest
from jink.runtime.apps.animat.run_log import TICK
from jink.runtime.apps.emg.topics import ALL as BRIDGE_TOPICS
from jink.runtime.errors import InputError
from jink.runtime.perception.reflex import Reflex
from jink.runtime.record import topics
from jink.runtime.record.flight import messages as m
from jink.runtime.record.flight.checkpoint import FlightMemory, save_tracker
from jink.runtime.record.flight.reading import RecordedFlight, read_flight
from jink.runtime.record.folder import parts_in
from msgspec import inspect
from perception.staged import Stage
from record.flights import STORED, is_exact, recorded, replayed


def test_a_recording_of_the_first_release_shows_its_own_decisions_and_its_replay_says_so(jink):
    moments = list(read_flight(STORED))
    assert len(moments) == 40 and moments[12].threat.escape[0] == pytest.approx(-0.4963543)
    assert {moment.vehicle.firmware.name for moment in moments} == {"ArduCopter"}
    status, out, _ = jink("replay", STORED)
    assert status == 0 and "Recorded by jink 0.1.0, replayed by" in out
    assert "frame 12: threat.escape[0] was -0.4963543, and is now" in out and "afresh" not in out


def test_a_replay_by_the_same_release_names_none(jink, dodge):
    assert "Recorded by" not in jink("replay", dodge[0])[1]


@pytest.mark.parametrize(("error", "real"), [(1e-12, False), (1e-3, True)])
def test_rounding_is_no_difference(dodge, monkeypatch, error, real):
    def step(self, *arguments):
        threat = exact(self, *arguments)
        return threat._replace(ttc_s=threat.ttc_s + error) if threat and threat.ttc_s else threat

    exact = Reflex.step
    monkeypatch.setattr(Reflex, "step", step)
    replay, _ = replayed(dodge[0])
    assert is_exact(replay) != real
    assert any("threat.ttc_s was" in line for line in replay.differences) == real


def test_it_starts_afresh_at_a_checkpoint_that_it_cannot_read(tmp_path, short_parts, monkeypatch, jink):
    as_in_the_first_release = {"_class": "Supervisor", "_helm": {"_class": "Helm", "phase": 3}}
    monkeypatch.setattr("jink.runtime.record.flight.recorder.save_flight", lambda *_: as_in_the_first_release)
    with recorded(None, f"record.folder={tmp_path / 'runs'}", "record.lossless=never", live=True) as sortie:
        sortie.paced = True
        sortie.fly(3)
    assert is_exact(replayed(tmp_path / "runs")[0])
    part = parts_in(tmp_path / "runs" / "000001")[-3]
    assert any(moment.reaction.action == "dodge" for moment in read_flight(part))
    replay, outcomes = replayed(part)
    assert replay.unsure and len(outcomes) == len(list(RecordedFlight(part).entries(["/jink/decision"])))
    out = jink("replay", part)[1]
    assert "the supervisor started afresh" in out and "state was 'DODGE', and is now 'IDLE'" in out


def test_a_threat_that_is_no_longer_found_is_named_in_words(dodge, monkeypatch):
    monkeypatch.setattr(Reflex, "step", lambda *_: None)
    assert replayed(dodge[0])[0].differences[0].endswith("threat was present, and is now absent")


def layout(kind):
    """The stored names and types, without those of the classes."""
    if hasattr(kind, "fields"):
        return {field.encode_name: layout(field.type) for field in kind.fields}
    if isinstance(kind, inspect.EnumType):
        return " | ".join(member.value for member in kind.cls)
    if isinstance(kind, inspect.LiteralType):
        return " | ".join(sorted(map(str, kind.values)))
    if isinstance(kind, inspect.UnionType):
        return next(layout(each) for each in kind.types if not isinstance(each, inspect.NoneType))
    if isinstance(kind, inspect.TupleType):
        return f"[{', '.join(map(layout, kind.item_types))}]"
    return [layout(kind.item_type)] if hasattr(kind, "item_type") else type(kind).__name__[:-4].lower()


def test_a_changed_checkpoint_needs_a_new_version():
    now = layout(inspect.type_info(FlightMemory))
    assert now == json.loads(STORED.with_name(f"checkpoint-layout-{now['version']}.json").read_text())


def test_a_changed_tracker_needs_a_new_version():
    """After a mere rename, change the checksum here. After anything else, raise TRACKER_VERSION too."""
    tracker = Stage().reflex.tracker
    saved = save_tracker(tracker)
    layouts = [(name, each.shape, each.dtype.descr) for name, each in tracker.arrays.items()]
    assert (saved["version"], zlib.crc32(repr(layouts).encode())) == (2, 279423452)
    assert list(saved) == ["version", "arrays", "inverse_depth", "time_s", "lone_eye", "mounting_error_deg"]
    kept = [*tracker.arrays.values(), *tracker.tables.values()]
    others = [each for each in vars(tracker).values() if not any(each is known for known in kept)]
    assert len(others) == 7  # the four above, two views of the state, and the mount


def stored_format():
    """Each topic's schema name and fields, and each type's fields."""
    flight = [each for each in (*vars(m).values(), *m.EYES) if isinstance(each, topics.Topic)]
    names = {
        topic.name: " ".join([f"{topic.schema_name}:", *json.loads(topic.schema)["properties"]])
        for topic in (*flight, topics.LOSS, *BRIDGE_TOPICS, TICK)
    }
    for kind, (tag, fields) in topics._STORED_NAMES.items():
        if kind.__module__.startswith("jink."):
            names[f"{'app ' * ('.apps.' in kind.__module__)}{tag}"] = " ".join(fields)
    return names


def test_stored_names_never_change():
    """Add to stored-names.json, but change nothing in it: recordings hold those names."""
    assert stored_format() == json.loads(Path(__file__).with_name("stored-names.json").read_text())


def test_a_later_format_is_refused(tmp_path):
    later = STORED.read_bytes().replace(b"format\x01\0\0\x001", b"format\x01\0\0\x003")
    (tmp_path / "a.mcap").write_bytes(later)
    with pytest.raises(InputError, match="format '3', but this jink reads up to format 2; upgrade"):
        RecordedFlight(tmp_path / "a.mcap")
