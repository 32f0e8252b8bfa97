import json

import pytest
from jink.runtime.cli.main import main


def bench(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["bench", *arguments])
    return ended.value.code, *capsys.readouterr()


def test_json_has_a_line_for_each_contender(capsys):
    status, out, _ = bench(capsys, "--size", "160x120", "--frames", "5", "--json")
    lines = {line["name"]: line for line in map(json.loads, out.splitlines())}
    assert status == 0
    assert set(lines) >= {"jink", "bilgmd", "opencv-bilgmd", "opencv-sgbm"}
    for name, line in lines.items():
        assert (line["frames"], line["width"], line["height"]) == (5, 160, 120)
        assert 0 < line["p50_ms"] <= line["p99_ms"]
        assert line["ratio"] == pytest.approx(line["p50_ms"] / lines["jink"]["p50_ms"])
        assert "OpenCV" in line["hardware"]
        if not name.startswith("opencv"):
            assert line["ready_s"] > 0 and line["peak_mb"] > 0


def test_the_table(capsys):
    status, out, _ = bench(capsys, "--size", "160X120", "--frames", "1")
    rows = {line.split()[0]: line.split()[1:6] for line in out.splitlines() if line}
    assert status == 0
    assert rows["jink"][2] == "1.00"
    assert rows["opencv-sgbm"][3:] == ["-", "-"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--size", "640"], "640x480"),
        (["--size", "64x64"], "128 or more"),
        (["--size", "9000x480"], "4096"),
        (["--size", "640x0"], "height"),
        (["--size", "1280x100"], "--size 1280x100"),
        (["--frames", "0"], "--frames"),
    ],
)
def test_bad_options_get_one_line(capsys, arguments, named):
    status, out, error = bench(capsys, *arguments)
    assert (status, out) == (2, "")
    assert named in error and error.count("\n") == 1
