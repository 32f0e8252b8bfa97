import io
import random

import pytest
from jink.runtime.flight.wire import Wire, mav


@pytest.mark.parametrize("key", [None, bytes(range(32))], ids=["plain", "signed"])
@pytest.mark.parametrize(
    "kind", [mav.MAVLink_command_long_message, mav.MAVLink_set_position_target_local_ned_message]
)
def test_the_quick_way_writes_what_pymavlink_does(kind, key):
    rng = random.Random(0)
    quick, plain = (Wire(io.BytesIO(), 7, 191, (), key) for _ in range(2))
    quick.codec.signing.timestamp = plain.codec.signing.timestamp
    for _ in range(600):
        zeros = rng.choice((0.0, 0.5, 1.0))  # trailing ones are left out of a frame
        fields = {name: 0 if rng.random() < zeros else rng.randrange(256) for name in kind.ordered_fieldnames}
        quick.send(kind, *fields.values())
        plain.codec.send(kind(**fields))
    assert quick.transport.getvalue() == plain.transport.getvalue() != b""
