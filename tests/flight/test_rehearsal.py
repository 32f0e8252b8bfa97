import pytest
from jink.runtime.flight.dialects import COPTER, PX4
from jink.runtime.flight.rehearsal import Rehearsal
from jink.runtime.flight.vehicle import Vehicle


@pytest.mark.parametrize("dialect", [COPTER, PX4], ids=["copter", "px4"])
def test_it_packs_a_dodge_ten_times_a_second_and_opens_no_port(dialect):
    rehearsal, packed = Rehearsal(), []
    rehearsal.link.wire.codec.set_send_callback(lambda message: packed.append(message.get_type()))
    for frame in range(64):
        rehearsal.keep_warm(frame / 64, Vehicle(dialect))
    assert sorted(packed) == ["COMMAND_LONG"] * 10 + ["SET_POSITION_TARGET_LOCAL_NED"] * 10
    assert rehearsal.link.transport.selectable is None
