"""The checks of the board itself."""

import json
import pwd
import shutil
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from jetson import flash, put
from jink.runtime.cli.main import main
from jink.runtime.service.doctor.checks import CHECKS
from jink.runtime.service.status import Status, status_file, write_status

MODES = "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=1 NAME=5W >\n# < POWER_MODEL ID=id NAME=name >\n"
ORIN_MODES = (
    "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=7W >\n< POWER_MODEL ID=3 NAME=MODE_25W >\n"
)


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Stands these texts in for packages; None for one that is absent."""

    def install(**texts):
        for name, text in texts.items():
            monkeypatch.setitem(sys.modules, name, None)
            monkeypatch.setitem(sys.modules, f"{name}.driver", None)
            if text is not None:
                del sys.modules[name], sys.modules[f"{name}.driver"]
                put(tmp_path / "site" / name / "__init__.py", text)
                put(tmp_path / "site" / name / "driver.py")
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install


@pytest.mark.parametrize(("engine", "level"), [("auto", "warn"), ("tensorrt", "fail")])
@pytest.mark.parametrize(
    ("tensorrt", "pycuda", "said"),
    [
        (None, "", "JetPack's tensorrt is for Python 3.6, and jink runs on 3."),
        ("import absent_library", "", "tensorrt does not load (No module named 'absent_library')"),
        ("raise ImportError('libnvinfer.so.8: no such file')", "", "tensorrt does not load (libnvinfer.so.8"),
        ("import numpy; numpy.gone", "", "tensorrt does not load (module 'numpy'"),
        ("", None, "has no pycuda"),
        ("", "raise OSError('libcurand.so.10')", "pycuda does not load (libcurand"),
    ],
)
def test_bindings_that_do_not_fit_are_named_with_the_fix(
    doctor, tmp_path, modules, engine, level, tensorrt, pycuda, said
):
    flash(tmp_path, "4.6")
    modules(tensorrt=tensorrt, pycuda=pycuda)
    (line,) = (
        line for line in doctor("tensorrt", f"network.engine={engine}").split("\n") if line[:2] != "ok"
    )
    assert line.startswith(level) and said in line and "-> run `make install`" in line
    assert ("would run on the CPU" in line) == (engine == "auto")


def test_bindings_that_fit_pass_and_a_pc_needs_none(doctor, tmp_path, modules):
    modules(tensorrt="__version__ = '8.2.1'", pycuda="")
    assert doctor("tensorrt").startswith("skip")
    flash(tmp_path, "4.6")
    assert doctor("tensorrt") == "ok: tensorrt 8.2.1 -> None\nok: pycuda loads -> None"


@pytest.mark.parametrize(
    ("name", "numba", "said"), [("4.6", "0.56.4", None), ("4.6", "0.58.1", "fail"), ("5", "0.56.4", "warn")]
)
def test_numba_must_suit_the_boards_cuda(doctor, tmp_path, monkeypatch, name, numba, said):
    flash(tmp_path, name)
    monkeypatch.setattr("importlib.metadata.version", {"jink": "1", "numba": numba, "numpy": "1.23.5"}.get)
    first, *rest = doctor("python").split("\n")
    assert first.startswith("ok") and [line[:4] for line in rest] == [said] * bool(said)


def test_a_jetson_without_its_gpu_fails_and_a_pc_does_not(doctor, tmp_path, monkeypatch):
    monkeypatch.setattr("jink.runtime.service.doctor.computer.find_gpu", lambda: (None, "no driver"))
    assert doctor("cuda").startswith("skip") and doctor("cuda", "detector.backend=cuda").startswith("fail")
    flash(tmp_path, "6")
    assert "apt-get install nvidia-jetpack" in doctor("cuda")
    put(tmp_path / "usr/local/cuda/nvvm/libdevice")
    assert doctor("cuda").startswith("fail: no driver -> join the group video")


@pytest.mark.parametrize(
    ("table", "state", "said"),
    [
        (MODES, "pmode:0000 fmode:quiet", "ok: the mode is MAXN"),
        (MODES, "pmode:0001", "5W, which is slower than MAXN -> run `sudo nvpmodel -m 0`"),
        (ORIN_MODES, "pmode:0000", "nvpmodel -m 3"),
        (ORIN_MODES, "pmode:0003", "ok"),
        (MODES, "", "cannot be read"),
    ],
)
def test_the_power_mode(doctor, tmp_path, table, state, said):
    flash(tmp_path, "4.6")
    put(tmp_path / "etc/nvpmodel.conf", table)
    put(tmp_path / "var/lib/nvpmodel/status", state)
    assert said in doctor("power")


@pytest.mark.parametrize(("degrees", "level"), [(45, "ok"), (85, "warn"), (97, "fail")])
def test_heat_is_that_of_the_hottest_true_sensor(doctor, tmp_path, degrees, level):
    zones = {"CPU-therm": 40000, "GPU-therm": 1000 * degrees, "PMIC-Die": 100000, "cv0-thermal": ""}
    for number, (name, reading) in enumerate(zones.items()):
        put(tmp_path / f"sys/class/thermal/thermal_zone{number}/type", f"{name}\n")
        put(tmp_path / f"sys/class/thermal/thermal_zone{number}/temp", f"{reading}\n")
    assert doctor("heat").startswith(f"{level}: GPU-therm is at {degrees} C")


@pytest.mark.parametrize(
    ("free_mb", "said"), [(9000, "ok"), (1200, "quota_mb to 1000 or less"), (50, "fail")]
)
def test_the_disk(doctor, monkeypatch, free_mb, said):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_mb * 10**6))
    assert said in doctor("disk")


@pytest.fixture
def service_user(monkeypatch):
    """One that owns none of the test's files."""
    user = pwd.struct_passwd(("jink", "", 54321, 54321, "", "/var/lib/jink", ""))
    monkeypatch.setattr(pwd, "getpwnam", lambda _: user)


def test_what_is_closed_to_the_services_user_is_named(doctor, tmp_path, service_user):
    put(tmp_path / "etc/systemd/system/jink.service")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name).resolve()
        put(home / "key")
        named = (f"flight.signing_key_file={home}/key", f"record.folder={home}/flights")
        said = doctor("service", *named)
        assert f"{home} is closed" in said and f"choose a place outside {home}" in said
        home.chmod(0o755)
        (home / "key").chmod(0o600)
        said = doctor("service", *named)
        assert f"{home}/key is closed" in said and "sudo install -d -o jink" in said
        home.chmod(0o777)
        (home / "key").chmod(0o644)
        assert doctor("service", *named) == doctor("service")
    assert "may not write in /etc/jink/flights -> give" in doctor(
        "service", "record.folder=/etc/jink/flights"
    )


def test_the_running_service_does_not_answer_for_other_devices(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    monkeypatch.setattr("jink.runtime.cli.doctor.SETTINGS_FILE", tmp_path / "jink.toml")
    monkeypatch.setattr("jink.runtime.service.status.STALE_S", 600)
    put(tmp_path / "jink.toml", '[camera]\nsources = ["csi://0"]')
    write_status(status_file(), Status(1, time.monotonic(), True, ""))
    for arguments, status in (((), 0), (("csi://1",), 2), (("--autopilot", "./tty"), 2)):
        with pytest.raises(SystemExit) as stop:
            main(["doctor", "--only", "cameras", *arguments])
        assert stop.value.code == status and ("stop jink" in capsys.readouterr().err) == bool(status)


def test_the_service(doctor, tmp_path, service_user):
    assert doctor("service").startswith("skip")
    put(tmp_path / "etc/systemd/system/jink.service")
    assert "systemctl enable jink" in doctor("service")
    (tmp_path / "etc/systemd/system/multi-user.target.wants").mkdir()
    (tmp_path / "etc/systemd/system/multi-user.target.wants/jink.service").symlink_to("../jink.service")
    assert "systemctl start" in doctor("service", status=Status(1, time.monotonic() - 60, True, "ready"))
    assert doctor("service", status=Status(1, time.monotonic(), False, "warming up")).startswith("warn")
    failing = Status(1, time.monotonic(), False, "not ready: rig.yaml: no such file; make one")
    assert doctor("service", status=failing) == "fail: not ready: rig.yaml: no such file -> make one"


def test_a_check_that_breaks_stops_no_other(doctor, monkeypatch):
    monkeypatch.setitem(CHECKS, "heat", ".absent:check_heat")
    first, second = doctor("heat power").split("\n")
    assert first.startswith("fail: could not be checked") and second.startswith("skip")


@pytest.mark.parametrize(("check", "status"), [("settings", 0), ("cameras", 1)])
def test_the_command_fails_when_a_check_does(tmp_path, monkeypatch, capsys, check, status):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    put(tmp_path / "jink.toml")
    with pytest.raises(SystemExit) as stop:
        main(["doctor", "--only", check, "--config", str(tmp_path / "jink.toml"), "--json"])
    finding = json.loads(capsys.readouterr().out)
    assert (stop.value.code, finding["check"], bool(finding["fix"])) == (status, check, bool(status))
