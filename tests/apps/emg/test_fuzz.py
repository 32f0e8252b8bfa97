"""Whatever a device sends or a file holds, the result is a sound value or a one-line InputError."""

import base64
import json
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from bridging import arm
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jink.models.gestures.decoder import Decoder
from jink.models.gestures.model import to_bytes
from jink.runtime.apps.emg.files.reading import MAX_COUNTS, read_takes
from jink.runtime.apps.emg.model_file import load_model
from jink.runtime.apps.emg.myo import protocol
from jink.runtime.apps.emg.myo.bracelet import Bracelet
from jink.runtime.apps.emg.nxt import connection, sensors, telegrams
from jink.runtime.apps.emg.nxt.travel_limiter import MAX_LEAD_RATIO, TravelLimiter
from jink.runtime.apps.emg.settings import MyoSettings
from jink.runtime.errors import InputError

STORED = Path(__file__).parents[2] / "stored"
MAX_BYTES = 20_000_000
fuzzed = settings(
    max_examples=60, derandomize=True, deadline=20_000, database=None, suppress_health_check=list(HealthCheck)
)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@contextmanager
def capped():
    tracemalloc.start()
    try:
        yield
    except InputError as error:
        assert "\n" not in str(error)
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < MAX_BYTES


def spliced(whole, edits):
    for place, length, patch in edits:
        start = place % (len(whole) + 1)
        whole = whole[:start] + patch + whole[start + length :]
    return whole


def edits(patches):
    return st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 1, 2, 40]), patches), max_size=5)


def scripted(monkeypatch, module, reads):
    """A port that gives `reads` in turn, on a clock that makes every wait short."""
    reads, clock = iter(reads), iter(range(10**9))
    port = SimpleNamespace(name="port", read=lambda *_: next(reads, b""), write=len, close=list)
    monkeypatch.setattr(f"{module}.open_serial", lambda *_: port)
    monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: next(clock) / 10))


def value(handle, data):
    return protocol.encode_frame(protocol.VALUE, bytes((0, handle, 0, 0, len(data))) + data)


def written(handle):
    done = protocol.encode_frame(protocol.COMPLETED, bytes((0, 0, 0, handle, 0)))
    return protocol.encode_frame(protocol.WRITE, bytes(3)) + done


ADDRESS = "C8:00:00:00:00:01"
READ = protocol.encode_frame(protocol.READ, bytes(3))
HANDSHAKE = [
    protocol.encode_frame(protocol.END_PROCEDURE, bytes(2))
    + protocol.encode_frame(protocol.DISCONNECT, b"\0\x86\x01") * 3,
    protocol.encode_frame(protocol.CONNECT, bytes(3)),
    protocol.encode_frame(protocol.STATUS, b"\0\x05" + protocol.address_bytes(ADDRESS) + bytes(8)),
    READ + value(protocol.FIRMWARE, b"\x01" * 8) + READ + value(protocol.BATTERY, b"W"),
    *map(written, [protocol.COMMAND, *(handle + 1 for handle in protocol.EMG), protocol.COMMAND]),
]
STREAM = b"".join(value(protocol.EMG[number % 4], bytes([number]) * 16) for number in range(12))


@fuzzed
@given(st.booleans(), edits(st.binary(max_size=6) | st.sampled_from(HANDSHAKE)))
def test_the_dongle(monkeypatch, early, damage):
    handshake, stream = b"".join(HANDSHAKE), STREAM
    reads = [spliced(handshake, damage), stream] if early else [handshake, spliced(stream, damage)]
    scripted(monkeypatch, "jink.runtime.apps.emg.myo.dongle", reads)
    with capped(), Bracelet(MyoSettings(ADDRESS, "port")) as bracelet:
        burst = bracelet.read()
        assert burst.counts.shape == (len(burst.times_s), 8) and (np.diff(burst.times_s) > 0).all()
        assert damage or burst.counts[::2, 0].tolist() == list(range(12))


@fuzzed
@given(st.data())
def test_the_bricks_replies(monkeypatch, data):
    def reply(opcode):
        size = telegrams.REPLIES.get(opcode, telegrams.NOTHING).size
        body = data.draw(st.sampled_from([b"\0", b"\0", b"\x20", b"\xe0"])) + data.draw(
            st.binary(min_size=size, max_size=size)
        )
        return data.draw(st.binary(max_size=3)) + telegrams.encode_frame(
            bytes((telegrams.REPLY, opcode)) + body
        )

    waiting, reports = [], []
    scripted(monkeypatch, connection.__name__, iter(lambda: waiting.pop() if waiting else b"", None))
    connection.open_serial().write = lambda request: waiting.append(reply(request[3]))
    with capped():
        brick = connection.NxtConnection("port", None)
        assert brick.name.isprintable()
        for watch in (sensors.poll_sonar, sensors.poll_touch):
            assert all(0 < delay_s < 1 for _, delay_s in zip(range(6), watch(brick, 0, reports.append)))
    assert all(each in (None, np.inf) or 0 <= each < 2.55 for each in reports)


@fuzzed
@given(
    st.lists(
        st.tuples(*[st.integers(-999, 999) | st.integers(-(2**31), 2**31 - 1)] * 2, st.integers(-100, 100))
    )
)
def test_no_reading_makes_the_limiter_grant_a_long_run(steps):
    limiter = TravelLimiter(0, 360)
    for position_deg, count_deg, power in [(0, 0, 50), *steps]:
        limiter.update_position(position_deg, count_deg, 0)
        if telegram := limiter.command(power, None, 0):
            _, sent, *_, limit_deg = telegrams.MOTOR_COMMAND.unpack(telegram[4:])
            assert not sent or 0 < limit_deg <= (1 + MAX_LEAD_RATIO) * 360 + len(steps)


CELLS = (
    b'",;\t\n\r\0 .-9#\xff',
    (b"", b"e99", b"e999", b"nan", b"1e308", b"-1e308", b"9" * 400, b"\xe2\x80\xa8"),
)
EMG = (STORED / "emg-1.csv").read_bytes()
LAYOUTS = [
    EMG,
    EMG.replace(b",", b";").replace(b".", b","),
    b"time" + b"".join(b"\tchannel%d" % n for n in range(1, 9)) + b"\tclass\n"
    + b"".join(b"%d" % ms + b"\t1e-05" * 8 + b"\t1\n" for ms in range(30)),
    b"1,2,3,4,5,6,7,8,2\n" * 9,
    b"0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8\n" * 9,
]  # fmt: skip


@settings(fuzzed, max_examples=3 * fuzzed.max_examples)
@given(st.sampled_from(LAYOUTS), edits(st.sampled_from([*(bytes((byte,)) for byte in CELLS[0]), *CELLS[1]])))
def test_emg_files(tmp_path, text, damage):
    (tmp_path / "D1M2T1.csv").write_bytes(spliced(text, damage))
    with capped():
        for take in read_takes(tmp_path / "D1M2T1.csv"):
            assert take.counts.shape == (len(take.times_s), 8) and np.abs(take.counts).max() <= MAX_COUNTS
            assert (np.diff(take.times_s) >= 0).all() and take.labels.max() < len(take.names)


@pytest.fixture(scope="module")
def model():
    loaded = load_model(STORED / "gestures-1.json")
    Decoder(loaded)  # compiling would count against the cap
    return to_bytes(loaded)


@fuzzed
@given(st.data())
def test_a_changed_byte_in_a_models_weights_is_noticed(tmp_path, model, data):
    place = data.draw(st.integers(model.index(b'"tuning"'), model.index(b'"spread"')))
    (tmp_path / "model").write_bytes(model[:place] + data.draw(st.binary(max_size=1)) + model[place + 1 :])
    with suppress(InputError):
        assert to_bytes(load_model(tmp_path / "model")) == model


@fuzzed
@given(st.data())
def test_models_that_are_whole_but_senseless(tmp_path, model, data):
    file = json.loads(model)
    parts = file["model"]
    array = data.draw(
        st.sampled_from([parts["tuning"], parts["scoring"], parts["centres"], *parts["examples"]["fist"]])
    )
    fill = data.draw(st.sampled_from([0, 1e-30, -1, 5e4, 1e38, np.nan]))
    shape = data.draw(st.just(array["shape"]) | st.lists(st.sampled_from([-1, 0, 8, 44, 2**70]), max_size=2))
    values = np.full(np.prod(array["shape"]), fill, "<f4")
    array.update(type="<f4", crc32=None, shape=shape, data=base64.b64encode(values).decode())
    parts["spread"] = data.draw(st.just(parts["spread"]) | st.floats(allow_nan=False, allow_infinity=False))
    (tmp_path / "model").write_text(json.dumps(file))
    with capped():
        assert len(Decoder(load_model(tmp_path / "model")).push(arm()["fist"][0][:100])) == 7


def test_unlabelled_rows_of_any_length_leave_the_heap_whole(tmp_path):
    """Python's debugging allocator ends the process at a write past a buffer."""
    for digits in range(1, 80):
        row = f"0.{'0' * digits},1,2,3,4,5,6,7,8,\n"
        (tmp_path / f"{digits}.csv").write_text("t,ch1,ch2,ch3,ch4,ch5,ch6,ch7,ch8,label\n" + 3 * row)
    program = """
import pathlib, sys
from jink.runtime.apps.emg.files.table import read_table
assert all(read_table(file).texts == [""] for file in pathlib.Path(sys.argv[1]).iterdir())
"""
    subprocess.run([sys.executable, "-X", "dev", "-c", program, tmp_path], check=True)
