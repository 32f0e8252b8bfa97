"""The brick by its address. A local socket stands in for the radio, and a script for `busctl`."""

import errno
import os
import socket
import struct
import sys
from contextlib import closing, suppress

import pytest
from bridging import eventually
from jink.runtime.apps.emg.devices import find_devices, identify
from jink.runtime.apps.emg.emulators.nxt import NxtEmulator
from jink.runtime.apps.emg.nxt import bluetooth, telegrams
from jink.runtime.apps.emg.nxt.brick import Brick
from jink.runtime.apps.emg.port import DeviceError
from jink.runtime.apps.emg.settings import BridgeSettings, MyoSettings, NxtSettings

ADDRESS = "00:16:53:00:00:01"
SOCKADDR_RC = bytes.fromhex("1f00 010000531600 01 00")  # AF_BLUETOOTH, the address backwards, channel 1
connected_socket = bluetooth._connected_socket


def connect_to(listener):
    host, port = listener.getsockname()
    sockaddr_in = struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton(host))
    return connected_socket(socket.AF_INET, 0, sockaddr_in)


class SocketNxt(NxtEmulator):
    """Has a connection only while the driver has one. Each of `errors` fails one attempt."""

    def __init__(self):
        super().__init__(reply_s=0)
        self.errors = []

    def connect(self, family, protocol, sockaddr):
        assert (family, protocol) == (31, 3)
        if self.errors or sockaddr != SOCKADDR_RC:
            number = self.errors.pop(0) if self.errors else errno.EHOSTDOWN
            raise OSError(number, os.strerror(number))
        with socket.create_server(("127.0.0.1", 0)) as listener, self.lock:
            self.unplug()
            channel, (ours, _) = connect_to(listener), listener.accept()
            ours.setblocking(False)
            self._ends = (ours.detach(),)
        return channel

    def plug(self):
        pass

    def unplug(self):
        with self.lock:
            if self._ends:
                os.close(self._ends[0])
                self._ends = None
                self.on_unplug()

    def _run(self):
        while self._running:
            with suppress(ConnectionError):
                super()._run()
            self.unplug()


@pytest.fixture
def radio(monkeypatch):
    for name in ("AF_BLUETOOTH", "BTPROTO_RFCOMM"):
        monkeypatch.delattr(socket, name, raising=False)
    with SocketNxt() as emulator:
        monkeypatch.setattr(bluetooth, "_connected_socket", emulator.connect)
        yield emulator


def test_a_brick_is_driven_by_its_address_and_found_again(radio):
    def runs():
        return radio.firmware.motors["B"].command[0] == 40

    radio.errors = [errno.EBUSY] * 2  # the last connection is still closing
    with Brick(NxtSettings("00-16-53-00-00-01")) as brick:
        eventually(runs, lambda: brick.drive({"B": 40}))
        with radio.lock:
            radio.errors = [errno.EHOSTDOWN]
            radio.unplug()
        eventually(lambda: not radio.errors and brick.connected)
        eventually(lambda: not runs())
        eventually(runs, lambda: brick.drive({"B": 40}))
    assert not runs()


@pytest.mark.parametrize(
    ("number", "kind", "said"),
    [
        (errno.EHOSTDOWN, "absent", "does not answer .*switch the brick"),
        (errno.EHOSTUNREACH, "absent", "no Bluetooth adapter"),
        (errno.EAFNOSUPPORT, "absent", "no Bluetooth RFCOMM"),
        (errno.ECONNREFUSED, "denied", "pair the brick"),
        (errno.EBUSY, "busy", "in use by another program"),
    ],
)
def test_each_failure_names_its_cause(radio, monkeypatch, number, kind, said):
    monkeypatch.setattr(bluetooth, "CLOSING_S", -1)
    radio.errors = [number]
    with pytest.raises(DeviceError, match=f"brick {ADDRESS}: .*{said}") as failure:
        bluetooth.connect(ADDRESS)
    assert failure.value.kind == kind


def test_a_connection_that_is_refused_or_never_answered_ends(monkeypatch):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionRefusedError):
            connect_to(listener)
        listener.listen(0)
        with closing(connect_to(listener)), pytest.raises(TimeoutError):  # the first fills the queue
            monkeypatch.setattr(bluetooth, "CONNECT_S", 0.05)
            connect_to(listener)


BUSCTL = f"""#!{sys.executable} -S
import sys
PAIRED = dict(dev_00_16_53_00_00_01="true", dev_00_16_53_00_00_02="false", dev_F4_4E_FD_00_00_03="true")
if "tree" in sys.argv:
    print("/", "/org", "/org/bluez", *("/org/bluez/hci0/" + name for name in PAIRED), sep="\\n")
else:
    print("b", PAIRED[sys.argv[-3].split("/")[-1]])
"""


def test_only_paired_bricks_are_listed_and_one_in_the_settings_needs_no_bluez(radio, tmp_path, monkeypatch):
    def found(address=None):
        myo = MyoSettings(port=str(tmp_path / "absent"))
        devices, (_, *problems) = find_devices(BridgeSettings(myo, NxtSettings(address)))
        return devices, [str(problem) for problem in problems]

    monkeypatch.setenv("PATH", str(tmp_path))
    devices, (problem,) = found()
    assert not devices and "set bridge.nxt.address" in problem
    (brick,), problems = found(ADDRESS)
    assert (brick.address, brick.port, problems) == (ADDRESS, "bluetooth", [])
    (tmp_path / "busctl").write_text(BUSCTL)
    (tmp_path / "busctl").chmod(0o755)
    assert found() == found(ADDRESS.lower()) == ([brick], [])
    identify(brick)
    assert radio.telegrams_received[-1][1] == telegrams.PLAY_TONE
