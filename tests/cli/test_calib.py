import json

import calibrations as made
import pytest
from click.testing import CliRunner
from jink.runtime.cli.main import cli


def show(folder, texts, *options):
    result = CliRunner().invoke(cli, ["calib", "show", *map(str, made.save(folder, texts)), *options])
    assert result.exit_code == 0
    return result.output


@pytest.mark.parametrize(("texts", "baseline_m"), [(made.ros()[::-1], 0.12), (made.ros()[:1], None)])
def test_json(tmp_path, texts, baseline_m):
    shown = json.loads(show(tmp_path, texts, "--json"))
    assert (shown["focal_px"], shown["baseline_m"]) == (260, pytest.approx(baseline_m))


def test_table(tmp_path):
    lines = show(tmp_path, made.opencv(T=made.SHIFT * 1000), "--set", "camera.baseline_unit=mm").splitlines()
    assert lines[3].split() == ["raw", "320x240", "pinhole", "260.000", "0.12000"]
    assert lines[-1].startswith("Next: jink replay") and lines[-1].endswith("baseline_unit=mm")
