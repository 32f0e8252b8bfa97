"""Output that a live loop never waits for."""

import os
import pty
import re
import subprocess
import sys
import termios
from pipes import Pipe

import pytest
from jink.runtime.common import console
from jink.runtime.common.console import nonblocking_output
from record.test_writer import until


def test_a_stalled_reader_gets_the_newest_whole_lines_and_the_rest_are_counted(monkeypatch, caplog):
    monkeypatch.setattr(console, "MAX_WAITING_BYTES", 1000)
    with Pipe("stdout") as pipe, nonblocking_output():
        pipe.fill()
        for number in range(5000):
            print("line", number)
        assert sys.stdout._writer._waiting_bytes <= 1000 and caplog.text.count("is not being read") == 1
        lines = [line for line in iter(pipe.reader.readline, b"line 4999\n") if line.strip()]
    (dropped,) = re.findall(r"(\d+) lines of standard output were dropped", caplog.text)
    assert len(lines) + 1 + int(dropped) == 5000 and len(lines) >= 99
    assert all(re.fullmatch(rb"line \d+\n", line) for line in lines)


def test_a_reader_that_keeps_up_loses_nothing_and_gets_both_streams_in_order(caplog):
    with Pipe("stdout", "stderr") as pipe:
        with nonblocking_output():
            for number in range(1000):
                print(number, file=sys.stderr if number % 3 else sys.stdout)
        assert [int(pipe.reader.readline()) for _ in range(1000)] == list(range(1000)) and not caplog.text


def test_a_closed_pipe_is_raised_as_usual_where_nothing_flies():
    with Pipe("stdout") as pipe, pytest.raises(BrokenPipeError), nonblocking_output():
        pipe.reader.close()
        until(print)


@pytest.mark.parametrize("ending", ["raise KeyboardInterrupt", "raise InputError('bad')", "1 / 0"])
def test_a_paused_terminal_holds_up_neither_the_work_nor_the_exit(tmp_path, ending):
    script = f"""
import logging, pathlib
from jink.runtime.cli import calib, main
from jink.runtime.common import console
from jink.runtime.errors import InputError
console.STALL_TIMEOUT_S = 0.05
def body(**_):
    with console.nonblocking_output():
        print("a line"), logging.error("another")
        pathlib.Path("worked").touch()
        {ending}
calib.show.callback = body
main.main(["calib", "show", "x"])
"""
    screen, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)  # as Ctrl-S does
    done = subprocess.run(
        [sys.executable, "-c", script], stdout=terminal, stderr=terminal, cwd=tmp_path, timeout=120
    )
    os.close(screen), os.close(terminal)
    assert (tmp_path / "worked").exists() and done.returncode == (2 if "bad" in ending else 1)
