from contextlib import closing

import pytest
from jink.runtime.service.status import Notifier


@pytest.mark.parametrize("systemd", ["path", "abstract"], indirect=True)
def test_it_speaks_the_protocol_and_a_text_stays_text(systemd):
    with closing(Notifier()) as notifier:
        notifier.extend(1.5)
        for _ in range(2):
            notifier.status("a\nREADY=1")
        notifier.ready("well")
        notifier.stopping()
    said = ["EXTEND_TIMEOUT_USEC=1500000", "STATUS=a READY=1", "STATUS=well", "READY=1", "STOPPING=1"]
    assert systemd.heard() == said


def test_pings_come_at_a_tenth_of_the_watchdog_whatever_the_frame_rate(systemd):
    times_s = (frame / 64 for frame in range(128))
    with closing(Notifier(lambda: next(times_s))) as notifier:
        for _ in range(128):
            notifier.alive()
    assert systemd.heard() == ["WATCHDOG=1"] * 4


@pytest.mark.parametrize(
    ("name", "value"), [("WATCHDOG_PID", "0"), ("WATCHDOG_USEC", "0"), ("NOTIFY_SOCKET", "")]
)
def test_no_pings_unless_they_are_asked_of_this_process(systemd, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with closing(Notifier()) as notifier:
        notifier.alive()
    assert not systemd.heard()


def test_a_systemd_that_does_not_read_blocks_nothing(systemd):
    with closing(Notifier()) as notifier:
        for number in range(5000):
            notifier.status(str(number))
    assert 0 < len(systemd.heard()) < 5000
