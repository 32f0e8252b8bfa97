"""The list of checks, and running them so that none can stop the rest."""

import importlib
from typing import Iterator, Sequence, Tuple

from ...errors import InputError
from .board import Board
from .finding import Finding, fail, refused

# Each name, and the module that has its `check`.
CHECKS = {
    "python": ".checks.python",
    "cuda": ".checks.cuda",
    "tensorrt": ".checks.tensorrt",
    "network": ".checks.network",
    "power": ".checks.power",
    "heat": ".checks.heat",
    "disk": ".checks.disk",
    "settings": ".checks.settings",
    "calibration": ".checks.calibration",
    "cameras": ".checks.cameras",
    "ports": ".checks.ports",
    "link": ".checks.link",
    "parameters": ".checks.parameters",
    "service": ".checks.service",
    "bridge": "...apps.emg.doctor",
}


def examine(board: Board, names: Sequence[str] = ()) -> Iterator[Tuple[str, Finding]]:
    for name in names or CHECKS:
        try:
            for finding in importlib.import_module(CHECKS[name], __package__).check(board):
                yield name, finding
        except InputError as error:
            yield name, refused(error)
        except Exception as error:  # a broken install is what the doctor is called for
            yield name, fail(f"could not be checked: {error!r}", "mend what fails above, or install again")
