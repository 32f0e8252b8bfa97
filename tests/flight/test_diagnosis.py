"""However the link to the autopilot is wrong, jink names that way and no other."""

import os
import random
import select
import tty
from contextlib import closing
from functools import partial

import pytest
from jetson import flash, header_uart
from jink.runtime.cli.main import main
from jink.runtime.errors import InputError
from jink.runtime.flight.mavlink import transport
from jink.runtime.flight.mavlink.diagnosis import diagnosis
from jink.runtime.flight.mavlink.link import Link
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.flight.mavlink.transport import console_on, holders_of, require_device
from jink.runtime.flight.settings import FlightSettings


@pytest.fixture
def port():
    """The far end of a serial line, and the name of ours."""
    far, near = os.openpty()
    tty.setraw(near)
    os.set_blocking(far, False)
    yield far, os.ttyname(near)
    os.close(far)
    os.close(near)


def heartbeats(kind=2, autopilot=3, key=None, system=1):
    codec = mav.MAVLink(None, system, 1)
    codec.signing.secret_key, codec.signing.sign_outgoing = key, bool(key)
    return b"".join(codec.heartbeat_encode(kind, autopilot, 0, 0, 3).pack(codec) for _ in range(20))


def at_another_rate(data, ratio):
    """What a UART makes of these bytes when it samples `ratio` times as fast as they were sent."""
    bits = [bit for byte in data for bit in (0, *(byte >> n & 1 for n in range(8)), 1)]
    line = [bits[int(n / ratio)] for n in range(int(len(bits) * ratio))]
    read, at = bytearray(), 0
    while at + 10 <= len(line):
        if line[at]:
            at += 1
        else:
            read.append(sum(bit << n for n, bit in enumerate(line[at + 1 : at + 9])))
            at += 10
    return bytes(read)


def trouble_after(port, data, **settings):
    far, name = port
    link = Link(f"{name},57600", FlightSettings(**settings))
    with closing(link.transport):
        link.open(0.0)
        link.send_due(0.0)
        if data is None:  # a loop
            select.select([far], [], [], 30)
            data = os.read(far, 4096)
        os.write(far, data)
        while link.wire.heard.bytes < len(data):
            assert select.select([link.transport.selectable], [], [], 30)[0]
            for message, sender in link.wire.receive():
                link.take(message, sender, 0.1)
        assert link.telemetry is None
        return link.trouble()


@pytest.mark.parametrize(
    ("data", "settings", "cause", "fix"),
    [
        (b"", {}, "silence", "TX and RX are crossed"),
        *(
            (at_another_rate(heartbeats(), ratio), {}, "garbage", "57600 baud")
            for ratio in (1 / 16, 0.5, 2, 4)
        ),
        (b"$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,,*47\r\n" * 9, {}, "garbage", "baud"),
        (bytes(random.Random(0).choices(range(256), k=3000)), {}, "garbage", "baud"),
        (None, {}, "jink's own messages", "part TX from RX"),
        (heartbeats(6, 8), {}, "no heartbeat of ArduCopter or PX4", "firmware"),
        (heartbeats(system=2), {"system_id": 1}, "no heartbeat", "flight.system_id"),
        (heartbeats(kind=10), {}, "no multirotor", "flight.autopilot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_of_a_serial_line_has_its_own_words(port, data, settings, cause, fix):
    said_cause, _, said_fix = trouble_after(port, data, **settings).partition("; ")
    assert cause in said_cause and fix in said_fix


@pytest.mark.parametrize("burst_bytes", [21, 105, 420])
@pytest.mark.parametrize(("jetpack", "dma"), [("6", True), ("6", False), ("5", True)])
def test_a_uart_whose_dma_zeroes_bytes_is_not_blamed_on_the_rate(
    port, tmp_path, monkeypatch, burst_bytes, jetpack, dma
):
    flash(tmp_path, jetpack)
    header_uart(tmp_path, os.path.basename(port[1]), dma)
    monkeypatch.setattr("jink.runtime.flight.mavlink.link.diagnosis", partial(diagnosis, root=tmp_path))
    burst = heartbeats(6, 8)[:burst_bytes]  # none of the autopilot's own gets through
    said = trouble_after(port, 5 * (bytes(len(burst[:96])) + burst[96:]))
    assert "DMA off" in said and ("baud" not in said) == (jetpack == "6" and dma)


@pytest.mark.parametrize("key", [None, bytes(32)], ids=["unsigned", "another key"])
def test_a_wrong_signature_is_not_called_garbage(port, tmp_path, key):
    (tmp_path / "key").write_text("open sesame")
    assert "signing_key_file" in trouble_after(
        port, heartbeats(key=key), signing_key_file=str(tmp_path / "key")
    )


def process(proc, number, *words):
    (proc / str(number) / "fd").mkdir(parents=True)
    (proc / str(number) / "cmdline").write_text("\0".join(words) + "\0")
    return proc / str(number)


@pytest.mark.parametrize(
    ("words", "device", "unit"),
    [
        (("/sbin/getty", "-L", "115200", "ttyTHS1"), "ttyTHS1", "nvgetty"),
        (
            ("/sbin/agetty", "-o", "-p -- \\u", "--keep-baud", "115200", "ttyS0", "vt220"),
            "ttyS0",
            "getty@ttyS0",
        ),
        (("mgetty", "/dev/ttyUSB0"), "ttyUSB0", "getty@ttyUSB0"),
        (("/sbin/getty", "-L", "115200", "ttyTHS1"), "ttyTHS2", None),
        (("/sbin/agetty", "tty1"), "tty10", None),
        (("less", "getty", "ttyTHS1"), "ttyTHS1", None),
    ],
)
def test_a_getty_is_found_by_any_name_of_its_port(tmp_path, words, device, unit):
    process(tmp_path / "proc", 77, *words)
    (tmp_path / "jink-uart").symlink_to(device)
    for name in (device, "jink-uart"):
        found = console_on(str(tmp_path / name), tmp_path / "proc")
        assert unit in found.partition("; ")[2] if unit else found is None


def test_the_kernels_console_and_other_programs_are_found(tmp_path):
    (tmp_path / "consoles").write_text(
        "ttyS0                -W- (EC p a)    4:64\ntty0   -WU (E  p  )    4:1\n"
    )
    assert "console=ttyS0" in console_on("/dev/ttyS0", tmp_path)
    (process(tmp_path, 5, "/usr/bin/mavlink-routerd") / "fd" / "3").symlink_to("/dev/ttyS0")
    assert list(holders_of("/dev/ttyS0", tmp_path)) == [(5, "mavlink-routerd")]
    assert not list(holders_of("/dev/ttyS1", tmp_path))


def test_a_getty_is_named_at_once_and_outranks_its_symptoms(port, monkeypatch, caplog):
    monkeypatch.setattr(transport, "console_on", lambda _: "a getty; stop it")
    assert trouble_after(port, b"Ubuntu 18.04.6 LTS nano ttyTHS1\r\nnano login: ") == "a getty; stop it"
    assert "a getty; stop it" in caplog.text


def test_a_locked_port_is_refused(port):
    first, second = (Link(port[1], FlightSettings()) for _ in range(2))
    with closing(first.transport), closing(second.transport):
        first.open(0.0)
        with pytest.raises(InputError, match="another program has locked it"):
            second.open(0.0)


def test_a_mistyped_port_is_refused_with_the_nearest(tmp_path):
    with pytest.raises(InputError, match="no such device; plug it in, or correct"):
        require_device(f"{tmp_path}/ttyTSH1,921600")
    for name in ("ttyTHS1", "ttyUSB0"):
        os.mkfifo(tmp_path / name)
    with pytest.raises(InputError, match=r"did you mean .*/ttyTHS1\?"):
        require_device(f"{tmp_path}/ttyTSH1,921600")
    for fine in (None, f"{tmp_path}/ttyTHS1,921600", "udpin:127.0.0.1:14550"):
        require_device(fine)


def test_jink_run_ends_at_once_on_a_mistyped_port(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["run", "left", "right", "--autopilot", f"{tmp_path}/ttyTSH1,921600"])
    assert stop.value.code == 2 and "ttyTSH1: no such device" in capsys.readouterr().err
