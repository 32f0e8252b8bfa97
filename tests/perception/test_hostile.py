import os
import subprocess
import sys
from pathlib import Path

import pytest
from perception import hostile

SEEDS = 40


@pytest.mark.parametrize("attempt", [hostile.try_pictures, hostile.try_tracks])
def test_threats_are_always_sound(attempt):
    assert sum(map(attempt, range(SEEDS))) > 0


def test_no_kernel_leaves_its_arrays(request):
    cache = request.config.cache.mkdir("numba-bounds")  # Numba's cache does not know of the switch
    run = subprocess.run(
        [sys.executable, "-m", hostile.__name__, str(SEEDS)],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, len(run.stdout.splitlines())) == (0, SEEDS), run.stderr
