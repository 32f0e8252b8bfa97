"""The core: what is written is read back, whatever the disk or a kill does, and the quota holds."""

import errno
import json
import math
import os
import random
import signal
import subprocess
import sys
import threading
import time
from typing import NamedTuple, Optional, Tuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.runtime.errors import InputError
from jink.runtime.record import process as process
from jink.runtime.record import writer as writer_module
from jink.runtime.record.chunks import find_chunks
from jink.runtime.record.folder import Manifest
from jink.runtime.record.reading import Recording, TimeIndex, read_recording
from jink.runtime.record.recorder import Recorder
from jink.runtime.record.settings import RecordSettings
from jink.runtime.record.topics import Topic, decode, decoder, encode, store_as
from jink.runtime.record.writer import LogWriter
from mcap.reader import make_reader


class Sample(NamedTuple):
    number: int
    values: Tuple[float, ...] = ()
    image: Optional[np.ndarray] = None


store_as(Sample, "Sample", "number values image")
SAMPLES, ABOUT = Topic.of("/samples", Sample), Topic.of("/about", Sample, latched=True)


def numbers(path):
    return [fields["number"] for _, _, fields in read_recording(path, ["/samples"])]


def by_the_library(path):
    with open(path, "rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages(["/samples"])
        return [json.loads(message.data)["number"] for _, _, message in messages]


def until(condition):
    deadline_s = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def noise(number, size):
    return encode(Sample(number, image=np.random.default_rng(number).integers(0, 256, size, np.uint8)))


@pytest.fixture
def writer(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "SYNC_S", 0.01)
    (tmp_path / "a.mcap").touch()
    return LogWriter("test", RecordSettings(), tmp_path / "a.mcap", blocking=False)


def add_and_save(writer, number, size=10):
    writer.add(SAMPLES, number, noise(number, size))
    until(lambda: writer.saved_bytes and writer.path.stat().st_size and number in numbers(writer.path))


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.recursive(
        st.floats() | st.text() | st.booleans() | st.none(),
        lambda inner: st.tuples(inner, inner),
        max_leaves=6,
    )
)
def test_values_come_back_bit_for_bit(value):
    assert repr(decode(encode(value), {})) == repr(value)


def test_a_release_with_other_fields_still_reads_a_message():
    class Later(NamedTuple):
        number: int
        added: str = "default"

    data = encode(Sample(3, (math.inf,)))
    assert decode(data, {"Sample": decoder(store_as(Later, "Sample", "number added"))}) == (3, "default")


def test_python_names_are_not_stored():
    class Renamed(NamedTuple):
        index: int
        readings: Tuple[float, ...]
        picture: Optional[np.ndarray]

    with pytest.raises(TypeError, match="cannot be recorded"):
        encode(Renamed(3, (), None))
    store_as(Renamed, "Sample", "number values image")
    assert encode(Renamed(3, (), None)) == encode(Sample(3)) and Topic.of("/samples", Renamed) == SAMPLES
    assert decode(encode(Sample(3)), {"Sample": decoder(Renamed)}).index == 3
    for fields in ("number values", "values number image"):
        with pytest.raises(TypeError, match="a stored name for each"):
            store_as(Sample, "Sample", fields)


def test_any_subject_can_record_its_own_topics(tmp_path):
    image = np.float32([[1, np.nan], [-0.0, 1e-40]])
    with Recorder("test", [SAMPLES], RecordSettings(folder=str(tmp_path))) as recorder:
        recorder.write(SAMPLES, 1.5, Sample(7, (0.1, -math.inf), image))
        recorder.keep()
    ((topic, time_s, fields),) = read_recording(tmp_path)
    assert (topic, time_s, fields["values"]) == ("/samples", 1.5, (0.1, -math.inf))
    assert fields["image"].tobytes() == image.tobytes() and fields["image"].shape == (2, 2)
    assert by_the_library(tmp_path / "000001" / "0000-kept.mcap") == [7]


@pytest.mark.parametrize(
    ("name", "cause"), [("mine.mcap", "exists"), ("a.mp4", ".mcap"), ("no/a.mcap", "no such")]
)
def test_a_bad_name_is_refused_and_nothing_is_written_over(tmp_path, name, cause):
    (tmp_path / "mine.mcap").write_text("mine")
    with pytest.raises(InputError, match=cause), Recorder("test", [], RecordSettings(), tmp_path / name):
        pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_file_is_whole_after_every_write(writer):
    for number in range(3):
        add_and_save(writer, number)
        assert by_the_library(writer.path) == list(range(number + 1))
    writer.close()
    with writer.path.open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == 3


def test_a_power_cut_at_any_byte_loses_only_what_follows(writer, tmp_path):
    ends = []
    for number in range(4):
        add_and_save(writer, number)
        ends.append(writer.path.stat().st_size)
    writer.close()
    whole, torn = writer.path.read_bytes(), tmp_path / "torn.mcap"
    for size in range(ends[0], ends[-1], 7):
        for debris in (b"", bytes(600), random.Random(size).getrandbits(4800).to_bytes(600, "big")):
            torn.write_bytes(whole[:size] + debris)
            found = numbers(torn)
            assert found == list(range(len(found))) and len(found) >= sum(end <= size for end in ends)
    torn.write_bytes(whole[: ends[1] - 150] + b"?" + whole[ends[1] - 149 :])
    recording = Recording(torn)
    assert [entry.time_s for entry in recording.entries()] == [0, 2, 3] and recording.damaged == {torn}


@pytest.mark.parametrize("at", [3, 60])  # its length, and its data
def test_damage_to_the_chunk_that_declares_a_topic_costs_no_other(writer, tmp_path, at):
    for number in range(3):
        add_and_save(writer, number)
    data, damaged = bytearray(writer.path.read_bytes()), tmp_path / "damaged.mcap"
    with writer.path.open("rb") as file:
        data[next(find_chunks(file)).offset + at] ^= 0x40
    writer.close()
    damaged.write_bytes(data)
    assert numbers(damaged) == [1, 2]
    assert TimeIndex(Recording(damaged), ["/samples"]).times_s["/samples"].tolist() == [1, 2]


@pytest.mark.parametrize(("lost", "debris"), [(3, 0), (60, 0), (150, 0), (150, 150), (150, 4000)])
def test_the_next_run_mends_a_torn_file_for_other_readers(writer, tmp_path, lost, debris):
    for number in range(3):
        add_and_save(writer, number)
    torn = tmp_path / "000001" / "0000.mcap"
    torn.parent.mkdir()
    torn.write_bytes(writer.path.read_bytes()[:-lost] + bytes(debris))
    Manifest(tmp_path).add(torn, torn.read_bytes()[:100])
    writer.close()
    LogWriter("test", RecordSettings(folder=str(tmp_path)), None, blocking=False).close()
    assert by_the_library(torn) == [0, 1, 2][: 3 if lost < 100 else 2]
    assert "0000.mcap is cut short" in Recording(torn).gaps()[0]


_WRITER = """
import sys, time
from pathlib import Path
from jink.runtime.record.recorder import Recorder, RecordSettings, Topic
topic = Topic.of("/samples", {"number": int}, "Sample")
with Recorder("test", [topic], RecordSettings(), Path(sys.argv[1])) as recorder:
    for number in range(50):
        recorder.write(topic, number, {"number": number})
    print(recorder._process.pid, flush=True)
    time.sleep(200)
"""


@pytest.mark.parametrize("writer_too", [False, True])
def test_a_kill_leaves_a_file_that_opens(tmp_path, writer_too):
    file = tmp_path / "a.mcap"
    with subprocess.Popen([sys.executable, "-c", _WRITER, file], stdout=subprocess.PIPE) as program:
        try:
            writer = int(program.stdout.readline())
            if writer_too:
                until(lambda: file.stat().st_size and len(numbers(file)) == 50)
                os.kill(writer, signal.SIGKILL)
        finally:
            program.kill()
    until(lambda: file.stat().st_size and len(numbers(file)) == 50)
    assert by_the_library(file) == list(range(50))
    until(lambda: ("cut short" if writer_too else "jink was killed") in "".join(Recording(file).gaps()))


def test_a_stalled_disk_holds_up_nothing_and_memory_is_bounded(writer, monkeypatch, caplog):
    monkeypatch.setattr(writer_module, "STALLED_S", 0)
    until(lambda: writer.saved_bytes)
    moving, stalled = threading.Event(), threading.Event()
    monkeypatch.setattr(writer_module, "MAX_UNSAVED_BYTES", 1_500_000)
    monkeypatch.setattr(os, "fsync", lambda _: (stalled.set(), moving.wait(120)))
    writer.add(SAMPLES, 0, noise(0, 1))
    stalled.wait(120)
    for number in range(1, 40):
        writer.add(SAMPLES, number, noise(number, 100_000))
    assert not moving.is_set() and 0 < writer.dropped < 30 and "does not answer" in caplog.text
    moving.set()
    writer.close()
    assert numbers(writer.path) == list(range(40 - writer.dropped))
    assert Recording(writer.path).gaps() == ["Some of the run is missing: the disk was full, or too slow."]


def test_a_full_disk_keeps_the_file_whole_and_catches_up(writer, monkeypatch, caplog):
    add_and_save(writer, 0)
    limit, write = writer.path.stat().st_size + 100, os.pwrite

    def limited(file, data, offset):
        if offset >= limit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(file, data[: limit - offset], offset)

    monkeypatch.setattr(writer_module, "SYNC_S", 200)
    monkeypatch.setattr(writer_module, "BULK_BYTES", 1000)
    monkeypatch.setattr(os, "pwrite", limited)
    writer.add(SAMPLES, 1, noise(1, 2_000_000))
    until(lambda: writer.problem)
    assert by_the_library(writer.path) == [0] and not writer.accepts_pictures(wait=True)
    limit = 10**9
    writer.close()
    assert by_the_library(writer.path) == [0, 1] and caplog.text.count("no space left") == 1
    assert not Recording(writer.path).gaps()


def test_a_run_that_is_cut_between_two_parts_does_not_look_finished(tmp_path, monkeypatch):
    def no_second(path, *more):
        if str(path).endswith("0001.mcap"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return create(path, *more)

    create = os.open
    monkeypatch.setattr(os, "open", no_second)
    writer = LogWriter("test", RecordSettings(folder=str(tmp_path)), None, blocking=False)
    writer.add(SAMPLES, 0, noise(0, 1))
    until(lambda: writer.saved_bytes)
    writer.next_part()
    writer.close()
    assert "the disk filled" in Recording(tmp_path).gaps()[0]


def test_the_disks_thread_outlives_any_error(writer, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", lambda *_: 1 / 0)
        writer.add(SAMPLES, 0, noise(0, 1))
        until(lambda: "zerodivision" in caplog.text)
    add_and_save(writer, 1)
    writer.close()
    assert by_the_library(writer.path) == [0, 1]


def test_a_frozen_writer_never_blocks_and_what_it_missed_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "MAX_BACKLOG_BYTES", 1_000_000)
    with Recorder("test", [SAMPLES], RecordSettings(), tmp_path / "a.mcap") as recorder:
        child = recorder._process._child
        child.send_signal(signal.SIGSTOP)
        try:
            for number in range(60):
                recorder.write(SAMPLES, number, Sample(number, image=np.zeros(100_000, np.uint8)))
            assert len(recorder._process._backlog) < 1_200_000
        finally:
            child.send_signal(signal.SIGCONT)
    assert Recording(tmp_path / "a.mcap").gaps() == ["Some of the run is missing: the recorder fell behind."]


def test_a_dead_writer_is_restarted_a_few_times_and_overwrites_nothing(tmp_path, monkeypatch, caplog):
    def write_until_saved(name, number):
        recorder.write(SAMPLES, number, Sample(number))
        until(lambda: (tmp_path / name).exists() and (tmp_path / name).stat().st_size)
        until(lambda: number in numbers(tmp_path / name))

    monkeypatch.setattr(process, "RESTART_DELAYS_S", (0.0,))
    (tmp_path / "a-2.mcap").write_text("mine")
    with Recorder("test", [SAMPLES, ABOUT], RecordSettings(), tmp_path / "a.mcap") as recorder:
        recorder.write(ABOUT, 0, Sample(-1))
        write_until_saved("a.mcap", 1)
        recorder._process._child.kill()
        until(lambda: recorder._process.successor)
        first = (tmp_path / "a.mcap").read_bytes()
        write_until_saved("a-3.mcap", 2)
        recorder._process._child.kill()
        until(lambda: "for good" in caplog.text)
        recorder.write(SAMPLES, 3, Sample(3))
    assert (tmp_path / "a.mcap").read_bytes() == first and (tmp_path / "a-2.mcap").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 3 and "runs again" in caplog.text
    assert [fields["number"] for *_, fields in read_recording(tmp_path / "a-3.mcap", ["/about"])] == [-1]
    assert Recording(tmp_path / "a.mcap").gaps()[-1] == "The recording goes on in a-3.mcap."
    assert "the recorder died, and was started again" in Recording(tmp_path / "a-3.mcap").gaps()[-1]
