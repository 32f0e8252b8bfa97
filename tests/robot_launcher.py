"""Run as a script: warms up once, then forks a real `jink` for each line that it reads, and prints its id.

SIGUSR1 makes that jink's clocks jump, and SIGUSR2 raises an error in its brick's thread.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import matplotlib.backends.backend_agg
import matplotlib.figure  # noqa: F401
from jink.models.gestures.decoder import Decoder
from jink.runtime.apps.animat import brain
from jink.runtime.apps.animat import cli as animat  # noqa: F401
from jink.runtime.apps.emg import cli as emg  # noqa: F401
from jink.runtime.apps.emg.model_file import load_model
from jink.runtime.apps.emg.nxt.connection import NxtConnection
from jink.runtime.cli.main import main


def jump(*_):
    steady, wall = time.monotonic, time.time
    time.monotonic, time.time = lambda: steady() + 3600, lambda: wall() - 86_400


def break_the_thread(*_):
    def fail(*_, **__):
        NxtConnection.request = request
        raise RuntimeError("a planted fault")

    request, NxtConnection.request = NxtConnection.request, fail


def be_jink(folder, arguments):
    os.chdir(folder)
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(name, os.O_WRONLY), number)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGUSR1, jump)
    signal.signal(signal.SIGUSR2, break_the_thread)
    status = "crashed"
    try:
        main(arguments)
    except SystemExit as ending:
        status = ending.code
    finally:
        Path("status").write_text(str(status))
        os._exit(0)


if __name__ == "__main__":
    Decoder(load_model(sys.argv[1]))
    trained = brain.Brain(0)
    trained.learn()
    brain.Brain = lambda _: trained
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        print(os.fork() or be_jink(*json.loads(line)), flush=True)
