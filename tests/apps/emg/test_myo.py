import errno
import random
from types import SimpleNamespace

import numpy as np
import pytest
import serial
from bridging import eventually
from jink.runtime.apps.emg.cues import GestureCue, run_cues
from jink.runtime.apps.emg.myo import dongle, protocol
from jink.runtime.apps.emg.myo.bracelet import Bracelet
from jink.runtime.apps.emg.port import DeviceError, open_serial
from jink.runtime.apps.emg.settings import MyoSettings
from jink.runtime.common.process import StopRequest


def listen(bracelet, samples=40):
    bursts = []
    eventually(
        lambda: sum(len(each.counts) for each in bursts) >= samples, lambda: bursts.append(bracelet.read())
    )
    return np.concatenate([each.times_s for each in bursts]), np.concatenate([each.counts for each in bursts])


def assert_as_played(myo, times_s, counts):
    assert (counts == myo.bands[0].packets.reshape(-1, 8)[np.round(times_s * 200).astype(int)]).all()


def test_our_bracelet_streams_signed_samples_timed_by_count(myo, monkeypatch):
    """myo-raw issues 17 and 37: "raw" was an envelope, and samples come in bunches."""
    monkeypatch.setattr("jink.runtime.apps.emg.myo.bracelet.RATE_SPAN_S", 0.1)
    myo.tick_s = 0.04
    with Bracelet(myo.settings) as bracelet:
        times_s, counts = listen(bracelet)
        assert times_s == pytest.approx(np.arange(len(counts)) / 200)
        assert_as_played(myo, times_s, counts)
        eventually(lambda: 150 < (bracelet.rate_hz or 0) < 250, bracelet.read)
        assert (bracelet.battery_percent, bracelet.lost_packets, bracelet.unknown_packets) == (87, 0, 0)
    assert myo.bands[0].commands[-2:] == [protocol.NO_EMG, protocol.NORMAL_SLEEP]
    eventually(lambda: myo.connected is None)
    assert not myo.bands[1].commands


def test_an_envelope_is_never_taken_for_the_signal(myo):
    with Bracelet(myo.settings) as bracelet:
        with myo.lock:
            myo.connected.emg_mode = 1
            myo.connected.subscribed.add(protocol.ENVELOPE)
        eventually(lambda: bracelet.problem, bracelet.read)
        assert "no signed EMG" in str(bracelet.problem) and bracelet.unknown_packets


@pytest.mark.parametrize("lost", [1, 3])
def test_lost_packets_are_counted_and_keep_their_time(myo, lost):
    with Bracelet(myo.settings) as bracelet:
        listen(bracelet, 2)
        myo.packets_to_drop = lost
        eventually(lambda: bracelet.lost_packets, bracelet.read)
        assert_as_played(myo, *listen(bracelet, 10))
        assert bracelet.lost_packets == lost


def test_odd_events_garbage_and_short_reads_cost_no_samples(myo, monkeypatch):
    """myo-raw issue 32: a classifier event of an unexpected length."""
    monkeypatch.setattr("jink.runtime.apps.emg.myo.bracelet.BATTERY_PERIOD_S", 0.05)
    with Bracelet(myo.settings) as bracelet:
        myo.sends_bytewise = True
        for length in (3, 6):
            myo.notify(protocol.CLASSIFIER, bytes(length))
        myo.bands[0].attributes[protocol.BATTERY] = b"\x09"
        eventually(lambda: bracelet.battery_percent == 9, bracelet.read)
        assert bracelet.unknown_packets == 0
        for handle, length in [
            (protocol.EMG[0], 0),
            (protocol.EMG[1], 15),
            (protocol.BATTERY, 0),
            (0x99, 20),
        ]:
            myo.notify(handle, bytes(length))
        myo.send(b"\x80\x02\x07\x07ab" + b"\x80\x15\x04\x05AT\r\n\x00\xff")
        eventually(lambda: bracelet.unknown_packets >= 5, bracelet.read)
        assert_as_played(myo, *listen(bracelet, 10))
        assert bracelet.lost_packets == 0


@pytest.mark.parametrize("seed", range(10))
def test_the_parser_finds_every_frame_however_the_bytes_are_cut(seed):
    rng, parser, sent, stream, found = random.Random(seed), protocol.BgapiParser(), [], b"", []
    for _ in range(200):
        sent.append(
            (protocol.VALUE, b"\0\x2b\0\x01\x10" + bytes(rng.choices([0, 0x80, 2, 3, 4, 5, 6], k=16)))
        )
        stream += bytes(rng.choices(range(256), k=rng.choice([0, 0, 1, 70]))) + protocol.encode_frame(
            *sent[-1]
        )
    while stream:
        cut = rng.choice([1, 2, 5, 300])
        found, stream = found + parser.feed(stream[:cut]), stream[cut:]
    assert found == sent


@pytest.mark.parametrize("fault", ["dropped", "unplugged", "silent"])
def test_it_reconnects_by_itself_and_forbids_sleep_each_time(myo, fault):
    """myo-raw issue 30: the link drops within a minute."""
    with Bracelet(myo.settings) as bracelet:
        before_s, _ = listen(bracelet, 2)
        {
            "dropped": myo.drop_link,
            "unplugged": myo.unplug,
            "silent": lambda: setattr(myo, "link_down", True),
        }[fault]()
        eventually(lambda: not bracelet.connected, bracelet.read)
        myo.link_down = False
        if fault == "unplugged":
            myo.plug()
        after_s, _ = listen(bracelet, 2)
        assert after_s[0] - before_s[-1] >= 0.5
        assert myo.bands[0].commands.count(protocol.NEVER_SLEEP) >= 2
        myo.bands[0].sleeps_after_s = 0
        listen(bracelet, 20)
        assert myo.connected.never_sleeps and bracelet.problem is None


def test_a_cue_starts_again_after_a_lost_link(myo):
    labels = []
    with Bracelet(myo.settings) as bracelet:
        for progress in run_cues(bracelet, [GestureCue("fist", 0.1, 1.0)], StopRequest()):
            if not labels and progress.labels and progress.cue == 0:
                myo.drop_link()
                myo.speed = 10
            labels += progress.labels
    assert labels[-220:] == [None] * 20 + ["fist"] * 200


def test_absent_busy_and_forbidden_ports_are_told_apart(myo, tmp_path, monkeypatch):
    """myo-raw issue 18: "dongle not found" while another program had it."""

    def failure(port):
        with pytest.raises(DeviceError) as raised, Bracelet(MyoSettings(myo.settings.address, port)):
            pass
        return raised.value.kind

    (tmp_path / "file").touch()
    assert [failure(str(tmp_path / name)) for name in ("none", "file", ".")] == ["absent"] * 3
    monkeypatch.setattr(dongle, "comports", list)
    assert failure(None) == "absent"
    monkeypatch.setattr(dongle, "comports", lambda: [SimpleNamespace(vid=0x2458, pid=1, device=myo.path)])
    holder = open_serial(myo.path, "")
    assert failure(myo.path) == failure(None) == "busy"
    holder.close()
    with Bracelet(MyoSettings(myo.settings.address)) as bracelet:
        assert bracelet.connected

    def forbidden(*_, **__):  # the tests may be run by root, whom nothing is forbidden
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial, "Serial", forbidden)
    assert failure(myo.path) == failure(None) == "denied"


def test_no_other_bracelet_stands_in_for_ours(myo, monkeypatch):
    monkeypatch.setattr(dongle, "CONNECT_S", 0.1)
    with pytest.raises(DeviceError, match="jink emg bind"):
        Bracelet(MyoSettings(port=myo.path))
    with pytest.raises(DeviceError, match="wake it"), Bracelet(MyoSettings("C8:00:00:00:00:09", myo.path)):
        pass
    assert not any(band.commands for band in myo.bands)


def test_old_firmware_and_a_port_that_is_no_dongle_are_refused(myo, monkeypatch):
    myo.bands[0].attributes[protocol.FIRMWARE] = bytes(8)
    with pytest.raises(DeviceError, match="firmware 0"), Bracelet(myo.settings):
        pass
    monkeypatch.setattr(dongle, "REPLY_S", 0.05)
    myo.link_down = True
    with pytest.raises(DeviceError, match="not answering as a Myo dongle"), Bracelet(myo.settings):
        pass
