"""The quota holds, and deletes only what jink can prove is its own."""

import os
import shutil
import time
from pathlib import Path

import pytest
from jink.runtime.record.flight.messages import SETUP
from jink.runtime.record.folder import Manifest, parts_in
from jink.runtime.record.part import PartBuffer, QueuedMessage, serialised
from jink.runtime.record.reading import Recording, read_recording
from jink.runtime.record.retention import Retention
from jink.runtime.record.settings import RecordSettings
from jink.runtime.record.topics import encode
from jink.runtime.record.writer import LogWriter
from mcap.records import Schema
from record.test_writer import ABOUT, SAMPLES, Sample, noise, numbers


def record_run(folder, parts=1):
    writer = LogWriter("test", RecordSettings(folder=str(folder)), None, blocking=True)
    for number in range(parts):
        if number:
            writer.next_part()
        writer.add(SAMPLES, number, noise(number, 10))
    writer.close()
    return writer.path


def held(folder):
    return sorted(str(part.relative_to(folder)) for run in folder.iterdir() for part in run.glob("*.mcap"))


def emptied(folder):
    """What is left when the quota wants all of it."""
    Retention(folder, 0).make_room(1)
    return held(folder)


def test_the_quota_holds_and_spares_what_is_kept(tmp_path):
    (tmp_path / "000007").mkdir()
    (tmp_path / "000007" / "notes.txt").write_text("mine")
    writer = LogWriter("test", RecordSettings(folder=str(tmp_path), quota_mb=10), None, blocking=True)
    writer.add(ABOUT, 0, encode(Sample(-1)))
    for number in range(100):
        if writer.fullness >= 1:
            writer.next_part()
        writer.add(SAMPLES, 4 * number, noise(number, 200_000))
        if number == 10:
            writer.keep()
    writer.close()
    parts, found = parts_in(tmp_path / "000008"), numbers(tmp_path)
    assert 7e6 < sum(part.stat().st_size for part in parts) <= 10e6
    assert {8, 9, 10, 11, 12, *range(85, 100)} <= set(found) and 40 not in found
    assert all(next(read_recording(part))[0] == "/about" for part in parts)
    assert (tmp_path / "000007" / "notes.txt").read_text() == "mine"
    assert "by the quota" in Recording(tmp_path).gaps()[0] and not Recording(parts[-1]).gaps()
    assert not emptied(tmp_path) and os.listdir(tmp_path / ".jink") == ["000008"]


def store_parts(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(bytes(100))
        Manifest(folder).add(folder / name, bytes(100))


def test_old_alarms_do_not_crowd_out_the_last_flight(tmp_path):
    kept = [f"000001/{number:04d}-kept.mcap" for number in range(8)]
    store_parts(tmp_path, *kept, "000002/0000.mcap", "000002/0001.mcap")
    Retention(tmp_path, 1000).make_room(100)
    assert held(tmp_path) == [*kept[1:], "000002/0000.mcap", "000002/0001.mcap"]


def test_a_disk_that_others_have_filled_costs_no_alarm(tmp_path, monkeypatch):
    store_parts(tmp_path, "000001/0000-kept.mcap", "000002/0000.mcap")
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((4096, 4096, 10**6, *[0] * 7)))
    retention = Retention(tmp_path, 10**9)
    retention.make_room(100)
    assert held(tmp_path) == ["000001/0000-kept.mcap"] and retention.disk_nearly_full


def replaced_by_another_boards(run, away):
    shutil.rmtree(run)
    shutil.copytree(record_run(away), run)


def moved_and_linked(path, away):
    path.symlink_to(path.rename(away / path.name))


def put_back_after_the_quota(run, away):
    shutil.copytree(run, away / run.name)
    shutil.rmtree(run)
    Retention(run.parent, 10**9).make_room(1)
    shutil.copytree(away / run.name, run)


# What a user does to the first of two runs, and what must then be left.
KEEPING = {
    "renamed to a date": (lambda run, _: run.rename(run.with_name("20270104")), "20270104/0000.mcap"),
    "renamed to a number": (lambda run, _: run.rename(run.with_name("000500")), "000500/0000.mcap"),
    "part renamed": (lambda run, _: (run / "0000.mcap").rename(run / "0007.mcap"), "000001/0007.mcap"),
    "part renamed to kept": (
        lambda run, _: (run / "0000.mcap").rename(run / "0000-kept.mcap"),
        "000001/0000-kept.mcap",
    ),
    "copied": (lambda run, _: shutil.copytree(run, run.with_name("000500")), "000500/0000.mcap"),
    "foreign file": (lambda run, _: (run / "0001.mcap").write_text("mine"), "000001/0001.mcap"),
    "another board's": (replaced_by_another_boards, "000001/0000.mcap"),
    "linked folder": (moved_and_linked, "000001/0000.mcap"),
    "linked part": (lambda run, away: moved_and_linked(run / "0000.mcap", away), "000001/0000.mcap"),
    "hard link": (lambda run, away: os.link(run / "0000.mcap", away / "a"), "000001/0000.mcap"),
    "put back": (put_back_after_the_quota, "000001/0000.mcap"),
}


@pytest.mark.parametrize("way", KEEPING)
def test_what_the_user_has_kept_is_not_deleted_and_does_not_pass_for_the_newest(tmp_path, way):
    folder, away = tmp_path / "runs", tmp_path / "away"
    away.mkdir()
    first, second = record_run(folder), record_run(folder)
    keep, left = KEEPING[way]
    keep(first, away)
    assert Recording(folder).path == second and record_run(folder).name == "000003"
    assert emptied(folder) == [left] and record_run(folder).name == "000004"


def test_the_counter_passes_over_a_name_that_is_taken(tmp_path):
    record_run(tmp_path).rename(tmp_path / "000002")
    assert record_run(tmp_path).name == "000003" and emptied(tmp_path) == ["000002/0000.mcap"]


def test_a_whole_folder_that_is_moved_keeps_its_quota(tmp_path):
    record_run(tmp_path / "card", parts=2)
    assert not emptied(Path(shutil.copytree(tmp_path / "card", tmp_path / "disk")))


def old_run(folder, name, told_folder=None, age_s=0):
    """Two parts as release 0.1.0 wrote them: with no id and no manifest, and beginning with long schemas."""
    schema, run = Schema(id=9, name="long", encoding="jsonschema", data=b" " * 5000), folder / name
    started = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(time.time() - age_s))
    message = encode({"settings": {"record.folder": str(told_folder or folder)}, "started": started})
    run.mkdir()
    for number in range(2):
        part = PartBuffer(number, {"format": "1", "subject": "flight", "release": "0.1.0"})
        part.write(serialised(schema))
        part.add_chunk([QueuedMessage(SETUP, time.monotonic(), message)])
        part.finish()
        (run / f"{number:04d}.mcap").write_bytes(part.unsaved)
    return run


def test_old_runs_are_adopted_only_where_they_were_written(tmp_path):
    runs = [old_run(tmp_path, f"{number:06d}") for number in range(1, 7)]
    old_run(tmp_path, "000020", told_folder="/elsewhere")
    old_run(tmp_path, "000021", age_s=86_400)  # so these files are a copy, made a day later
    time.sleep(0.02)  # a file's times go in ticks
    runs[0].rename(tmp_path / "20270104")
    runs[1].rename(tmp_path / "000030")
    (runs[2] / "0001.mcap").rename(runs[2] / "0002.mcap")
    (tmp_path / "000040").mkdir()
    shutil.copyfile(runs[3] / "0000.mcap", tmp_path / "000040" / "0000.mcap")
    before = held(tmp_path)
    assert record_run(tmp_path).name == "000007" == Recording(tmp_path).path.name
    runs[4].rename(tmp_path / "000050")
    gone = {"000003/0000.mcap", "000004/0001.mcap", "000006/0000.mcap", "000006/0001.mcap"}
    assert emptied(tmp_path) == sorted(name.replace("000005", "000050") for name in set(before) - gone)
    assert Recording(tmp_path / "20270104").metadata["release"] == "0.1.0"
