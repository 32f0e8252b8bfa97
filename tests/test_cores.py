from itertools import count, islice

import pytest
from jink.runtime.common.process import core_count, parallel_map


def test_results_come_in_order_and_the_work_runs_only_a_little_ahead():
    items = count()
    assert list(islice(parallel_map(lambda item: 2 * item, items), 50)) == list(range(0, 100, 2))
    assert next(items) == 50 + core_count()


def test_a_failure_comes_at_its_own_item():
    results = parallel_map(lambda item: 1 / item, [1, 0, 2])
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)
