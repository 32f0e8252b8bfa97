import pytest
from jink.runtime.service.doctor.checks import Board, examine
from jink.runtime.settings import load_settings


@pytest.fixture
def doctor(tmp_path):
    """Runs checks on a board whose files are under `tmp_path`, and gives each finding as a line."""

    def run(names, *assignments, status=None):
        with Board(load_settings(None, assignments), tmp_path, status) as board:
            findings = [finding for _, finding in examine(board, names.split())]
        assert findings and all(bool(each.fix) == (each.level in ("warn", "fail")) for each in findings)
        return "\n".join(f"{level}: {text} -> {fix}" for level, text, fix in findings)

    return run
