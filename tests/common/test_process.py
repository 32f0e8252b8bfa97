import ctypes
import signal
import time
from itertools import count, islice

import pytest
from jink.runtime.common.process import core_count, exit_on_signals, parallel_map


def test_results_come_in_order_and_the_work_runs_only_a_little_ahead():
    items = count()
    assert list(islice(parallel_map(lambda item: 2 * item, items), 50)) == list(range(0, 100, 2))
    assert next(items) == 50 + core_count()


def test_a_failure_comes_at_its_own_item():
    results = parallel_map(lambda item: 1 / item, [1, 0, 2])
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_that_lands_in_a_callback_from_c_still_ends_the_command(number, ending):
    with pytest.raises(ending), exit_on_signals():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(number))()
        time.sleep(30)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
