import itertools
import math
import random

import pytest
from jink.runtime.flight.mavlink.orders import COMMANDS
from jink.runtime.flight.mavlink.protocol import Protocol, mav
from jink.runtime.flight.mavlink.telemetry import HANDLERS


def stream_of(rng, sender):
    """Heartbeats numbered from 0, whole among damaged frames and noise."""
    stream = b""
    for number in range(rng.randrange(1, 9)):
        other = bytearray(sender.statustext_encode(0, bytes(rng.choices(b"\xfd\xfe\1a", k=50))).pack(sender))
        sound = sender.heartbeat_encode(2, 3, 0, number, 4).pack(sender)
        other[rng.randrange(len(other))] = rng.choice((0, 1, 0xFD, 0xFF))
        noise = bytes(rng.choices((0xFD, 0xFE, 0, 1, 9, 0xFF), k=rng.randrange(300)))
        stream += (
            rng.choice((noise, other, other[: rng.randrange(len(other))], sound[:-7] + b"?" + sound[-6:]))
            + sound
        )
    return stream, number + 1


@pytest.mark.parametrize("key", [None, bytes(32)], ids=["plain", "signed"])
def test_damage_hides_no_sound_frame_and_keeps_little(key, rounds=150):
    rng = random.Random(0)
    for _ in range(rounds):
        stream, count = stream_of(rng, Protocol(None, 1, 1, (), key).codec)
        wire, heard, stream = (
            Protocol(None, 1, 191, {mav.MAVLINK_MSG_ID_HEARTBEAT}, key),
            [],
            stream + bytes(300),
        )
        while stream:
            size = rng.choice((1, 7, 64, 4096))
            heard += [message.custom_mode for message in wire.parse(stream[:size])]
            stream = stream[size:]
            assert len(wire.codec.buf) < 280
        assert [number for number, _ in itertools.groupby(heard)] == list(range(count))


def packed(kind, fields):
    """A message of any content, which pymavlink's constructors would refuse."""
    message = mav.MAVLink_message(kind.id, kind.msgname)
    message.pack = lambda codec, **_: message._pack(codec, kind.crc_extra, kind.unpacker.pack(*fields))
    return message


def test_no_content_of_a_sound_frame_raises_or_moves_the_aircraft(hover, rounds=1500):
    """A firmware's bug, or a newer one's meaning, comes with a good checksum."""
    rng, kinds = random.Random(0), [mav.mavlink_map[kind] for kind in (*HANDLERS, *COMMANDS)]
    names = [name.encode() for name in hover.autopilot.parameters] + [b"\xff\xfe", b""]
    floats = (0, 1, -1, 3, 1e-40, 1e38, -1e38, math.inf, math.nan)
    for _ in range(rounds):
        kind = rng.choice(kinds)
        noise = bytes(rng.choices((0, 0, 0, 1, 1, 2, 25, 0x7F, 0x80, 0xFF), k=kind.unpacker.size))
        choices = {float: floats, bytes: names}
        fields = [rng.choice(choices.get(type(each), [each])) for each in kind.unpacker.unpack(noise)]
        hover.port.wire.codec.send(packed(kind, fields))
        hover.fly(0.02) if rng.random() < 0.1 else hover.interface.pump()
    assert not hover.moves() and hover.interface.link.wire.heard.refused == 0
