import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from jink.runtime.cli.main import SUBCOMMANDS, main
from jink.runtime.cli.options import emit_json


def run_with_command(body, **streams):
    """jink in a process of its own, with `body` in place of `calib show`."""
    script = (
        "import os, sys\n"
        "from jink.runtime.cli import calib, main, options\n"
        f"def body(**_):\n    {body}\n"
        "calib.show.callback = body\n"
        "main.main(['calib', 'show', 'x'])"
    )
    return subprocess.run([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["fly"], "fly"),
        (["calib", "show"], "FILES"),
        (["calib", "show", "--jsn", "x"], "--jsn"),
        (["calib", "show", "absent.yml"], "absent.yml"),
        (["calib", "show", "x", "--set", "camera.fps"], "camera.fps"),
    ],
)
def test_bad_input_is_one_line_and_status_2(capsys, arguments, named):
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    output, errors = capsys.readouterr()
    assert (ending.value.code, output, errors.count("\n")) == (2, "", 1)
    assert named in errors


@pytest.mark.parametrize("arguments", [[], ["--help"], ["calib"]])
def test_help(capsys, arguments):
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    assert ending.value.code == 0 and "Usage: jink" in capsys.readouterr().out


def test_no_help_imports_anything_heavy_and_the_first_imports_no_command():
    script = """
import sys
from jink.runtime.cli.main import SUBCOMMANDS, cli
cli(["-h"], standalone_mode=False)
assert not {f"jink.runtime.cli.{name}" for name in SUBCOMMANDS} & set(sys.modules)
for name in SUBCOMMANDS:
    cli([name, "-h"], standalone_mode=False)
    assert not {"numpy", "numba", "cv2", "pymavlink", "tqdm"} & set(sys.modules), name
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_on_a_jetson_the_openmp_of_scikit_learn_is_loaded_before_any_command(monkeypatch):
    loaded = []
    monkeypatch.setattr("os.uname", lambda: SimpleNamespace(machine="aarch64"))
    monkeypatch.setattr("ctypes.CDLL", loaded.append)
    with pytest.raises(SystemExit):
        main(["-h"])
    assert loaded and "scikit_learn.libs/libgomp" in loaded[0]


def test_runs_as_a_module():
    output = subprocess.check_output([sys.executable, "-m", "jink.runtime.cli", "calib", "-h"], text=True)
    assert "show" in output


def test_native_chatter_is_hidden_but_a_traceback_is_not():
    result = run_with_command("os.write(2, b'lib' + b'png warning'); 1 / 0")
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr and "libpng" not in result.stderr


def test_ctrl_c_is_quiet():
    result = run_with_command("raise KeyboardInterrupt")
    assert (result.returncode, result.stderr.strip()) == (1, "")


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    result = run_with_command("options.emit_json({})", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, "")


def test_json_is_one_line_and_never_nan(capsys):
    emit_json({"a": float("nan"), "b": np.float32("inf"), "c": np.arange(2), "d": np.bool_(True)})
    assert capsys.readouterr().out == '{"a": null, "b": null, "c": [0, 1], "d": true}\n'


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_no_summary_in_a_help_page_is_cut_off(capsys, name):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    assert "..." not in capsys.readouterr().out.partition("Commands:")[2]
