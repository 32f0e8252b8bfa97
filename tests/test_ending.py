import ctypes
import signal
import time

import pytest
from jink.runtime.common.process import exit_on_signals


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_that_lands_in_a_callback_from_c_still_ends_the_command(number, ending):
    with pytest.raises(ending), exit_on_signals():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(number))()
        time.sleep(30)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
