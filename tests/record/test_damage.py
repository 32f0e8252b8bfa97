"""However a recording is cut or damaged, a reader gives what was written or a one-line error."""

import os
import random
from pathlib import Path

import pytest
from jink.runtime.errors import InputError
from jink.runtime.record.chunks import find_chunks, read_chunk, repair
from jink.runtime.record.flight.reading import RecordedFlight, read_flight
from jink.runtime.record.pages.report import write_report
from jink.runtime.record.pages.timeline import FlightTimeline
from jink.runtime.record.reading import Recording
from record.flights import STORED, is_exact, recorded, replayed

SEEDS = int(os.environ.get("JINK_FUZZ_SEEDS", 12))  # raise it for a long run


def damaged(data, chunks, rng):
    """As cards fail: cut short, or with bits, fields or sectors changed, lost or repeated."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 3))):
        chunk = rng.choice(chunks)
        near = rng.choice((0, chunk.offset, chunk.offset, chunk.offset + chunk.size, len(data) - 60))
        at = max(min(rng.choice((near + rng.randrange(60), rng.randrange(len(data) + 1))), len(data) - 1), 0)
        size = rng.choice((1, 1, 8, 512, 4096))
        sector = data[at : at + size]
        if rng.random() < 0.2:
            del data[at:]
            continue
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in sector)
        data[at : at + size] = rng.choice((flipped, bytes(size), b"\xff" * size, b"", 2 * sector))
    return data


def chunks_of(path):
    with path.open("rb") as file:
        return list(find_chunks(file))


def holds_setup(path, chunk):
    with path.open("rb") as file:
        return any(getattr(record, "topic", "") == "/jink/setup" for record in read_chunk(file, chunk))


def told(moment):
    return moment.frame, moment.threat, moment.reaction


@pytest.mark.parametrize("old", [False, True])
def test_damage_never_gives_a_wrong_message_or_a_traceback(dodge, tmp_path, old):
    whole, file = STORED if old else dodge[0], tmp_path / "a.mcap"
    data, chunks, opened = whole.read_bytes(), chunks_of(whole), 0
    written, frames = set(Recording(whole).entries()), set(map(told, read_flight(whole)))
    for seed in range(SEEDS):
        file.write_bytes(damaged(data, chunks, random.Random(seed)))
        try:
            recording = Recording(file)
            found = list(recording.entries())
            assert set(found) <= written and (recording.damaged or set(found) == written), seed
            assert set(map(told, read_flight(file))) <= frames, seed
            if not seed % 4:
                write_report(FlightTimeline(RecordedFlight(file)), "", tmp_path / "a.html")
                replay, _ = replayed(file)
                assert old or replay.unsure or not replay.differing, seed
            repair(file)
            assert list(Recording(file).entries()) == found, seed
            opened += 1
        except InputError as error:
            assert "\n" not in str(error)
    assert opened >= SEEDS // 4


def test_a_damaged_length_costs_one_chunk(dodge, tmp_path):
    data, chunks, file = bytearray(dodge[0].read_bytes()), chunks_of(dodge[0]), tmp_path / "a.mcap"
    data[chunks[len(chunks) // 2].offset + 3] ^= 0x40
    file.write_bytes(data)
    del chunks[len(chunks) // 2]
    assert [each.offset for each in chunks_of(file) if each] == [each.offset for each in chunks]


def test_one_file_outlives_the_loss_of_its_start(tmp_path, short_parts):
    file = tmp_path / "a.mcap"
    with recorded(file, "record.lossless=never") as sortie:
        sortie.paced = True
        sortie.fly(0.7)
    data = bytearray(file.read_bytes())
    setup = next(chunk for chunk in chunks_of(file) if holds_setup(file, chunk)).offset + 60
    data[setup : setup + 10] = bytes(10)
    file.write_bytes(data)
    replay, outcomes = replayed(file)
    assert is_exact(replay) or replay.unsure[-1][1] < 15
    assert outcomes[-1].number == 20 and replay.last["exact"] and replay.last["as_recorded"]


def test_a_part_that_the_quota_deletes_meanwhile_is_named(dodge, tmp_path):
    os.link(dodge[0], tmp_path / "0000.mcap")
    moments = read_flight(tmp_path)
    Path(tmp_path, "0000.mcap").unlink()
    with pytest.raises(InputError, match=r"0000\.mcap"):
        next(moments)
