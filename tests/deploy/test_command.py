"""The installer's own command, always on a temporary root, and what it installs."""

import ast
import configparser
import fcntl
import os
import subprocess
import sys

import msgspec
import pytest
from jetson import REPOSITORY, contents, flash, put
from jink.deploy.__main__ import main
from jink.deploy.boards import JETPACKS, pinned
from jink.deploy.bundle import NOT_ON_BOARD
from jink.runtime.service.boot import SETTINGS_FILE
from jink.runtime.settings import load_settings
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Those of systemd 237 that a unit here may use. A newer systemd's own check would pass newer keys.
KEYS = {
    "Unit": "Description Documentation DefaultDependencies Requires Wants After Before Conflicts "
    "StartLimitIntervalSec StartLimitBurst ConditionPathExists",
    "Service": "Type NotifyAccess User Group SupplementaryGroups Environment EnvironmentFile ExecStart "
    "Restart RestartSec RestartPreventExitStatus SuccessExitStatus TimeoutStartSec TimeoutStopSec "
    "WatchdogSec KillMode KillSignal Nice WorkingDirectory StateDirectory CacheDirectory RuntimeDirectory "
    "RuntimeDirectoryPreserve ProtectSystem ProtectHome ReadWritePaths NoNewPrivileges LimitCORE",
    "Install": "WantedBy",
}
IN_PYTHON_3_6 = (
    "argparse fcntl hashlib json os pathlib re shlex shutil subprocess sys tarfile tempfile time typing"
)


def read_unit(path):
    unit = configparser.ConfigParser(interpolation=None, strict=False)
    unit.optionxform = str
    unit.read_string(path.read_text())
    return unit


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("systemd/*.service")), ids=lambda path: path.name)
def test_units_keep_to_systemd_237(path):
    unit = read_unit(path)
    for section in unit.sections():
        assert set(unit[section]) <= set(KEYS[section].split())
    assert unit["Service"].get("Type", "simple") in ("simple", "notify") and unit["Service"]["User"] == "jink"


def test_the_service_waits_for_the_power_mode_and_for_no_network_or_crash_reporter():
    unit = read_unit(REPOSITORY / "systemd/jink.service")
    after = unit["Unit"]["After"]
    assert "nvpmodel.service" in after and "network" not in after and "nvargus" not in after
    assert unit["Service"]["LimitCORE"] == "1"


@pytest.mark.parametrize(("typed", "name"), [("4.6.1", "4.6"), ("5.1.2", "5"), ("6.2", "6"), ("6", "6")])
def test_a_jetpack_may_be_named_in_full(tmp_path, capsys, typed, name):
    assert main(["install", "--dry-run", "--root", str(tmp_path), "--jetpack", typed]) == 0
    assert f"pins-jetpack-{name}.txt" in capsys.readouterr().out


def test_the_example_settings_only_warn_until_three_lines_are_uncommented(tmp_path):
    assert read_unit(REPOSITORY / "systemd/jink.service")["Service"]["ExecStart"].endswith(str(SETTINGS_FILE))
    example = REPOSITORY / "deploy/example.toml"
    assert not load_settings(example).flight.act
    text = example.read_text()
    for key in ("act", "clear_m", "switch_channel"):
        text = text.replace(f"# {key} =", f"{key} =")
    put(tmp_path / "jink.toml", text)
    flight = load_settings(tmp_path / "jink.toml").flight
    assert flight.act and flight.clear_m and flight.switch_channel


@pytest.mark.parametrize("jetpack", JETPACKS.values(), ids=JETPACKS)
def test_the_pins_hold_all_that_jink_needs(jetpack):
    project = msgspec.toml.decode((REPOSITORY / "pyproject.toml").read_bytes())["project"]
    pins = pinned(jetpack)
    for needed in map(Requirement, [*project["dependencies"], *jetpack.fixed_versions]):
        if not needed.marker or needed.marker.evaluate({"python_version": jetpack.python}):
            assert pins.get(canonicalize_name(needed.name), "0") in needed.specifier, (
                f"{needed}: run `make pins`"
            )
    # The `arm` check runs the Nano's with cores offline, on which later versions abort.
    assert pins["onnxruntime"] == pinned(JETPACKS["4.6"])["onnxruntime"]
    assert not set(NOT_ON_BOARD) & set(pins)


def test_the_network_and_mavlink_work_without_the_packages_that_a_board_lacks():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({NOT_ON_BOARD}))
import onnx, pymavlink.mavutil, jink.runtime.flight.mavlink.link
from jink.models.network.model import SHIPPED, Model
Model(SHIPPED.read_bytes())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", JETPACKS)
def test_make_install_has_a_dry_run(tmp_path, name):
    flash(tmp_path, name)
    before = contents(tmp_path)
    command = [
        "make",
        "-C",
        REPOSITORY,
        "install",
        f"PYTHON={sys.executable}",
        f"ARGS=--dry-run --root {tmp_path}",
    ]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (
        f"pins-jetpack-{name}.txt" in said
        and f"would write {tmp_path}/etc/systemd/system/jink.service" in said
    )
    assert contents(tmp_path) == before


def test_the_installer_is_python_3_6_with_no_packages():
    for source in (REPOSITORY / "deploy").glob("*.py"):
        for node in ast.walk(ast.parse(source.read_text(), feature_version=(3, 6))):
            if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0):
                names = {getattr(node, "module", None) or alias.name for alias in node.names}
                assert names <= set(IN_PYTHON_3_6.split()), source
            assert getattr(node, "arg", None) not in ("capture_output", "missing_ok", "dirs_exist_ok"), source


@pytest.mark.parametrize(
    ("release", "verb", "said"),
    [
        (None, "install", "this is no Jetson"),
        ("# R38 (release), REVISION: 2.0", "install", "L4T R38 is none of JetPack 4.6, 5, 6"),
        (None, "rollback", "no earlier release"),
    ],
)
def test_what_cannot_be_done_is_refused_in_a_line(tmp_path, capsys, release, verb, said):
    if release:
        put(tmp_path / "etc/nv_tegra_release", release)
    before = contents(tmp_path)
    assert main([verb, "--root", str(tmp_path)]) == 2
    error = capsys.readouterr().err
    assert said in error and error.count("\n") == 1 and contents(tmp_path) == before


def test_two_installs_do_not_run_at_once(tmp_path, capsys):
    lock = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert main(["uninstall", "--root", str(tmp_path)]) == 2
    os.close(lock)
    assert "another install is running" in capsys.readouterr().err


def test_apt_sources_that_are_not_utf8_are_refused_in_a_line(tmp_path, capsys):
    (tmp_path / "sources").write_text("deb file:/mirror ./\n", "utf-16")
    arguments = ["--jetpack=6", f"--apt-sources={tmp_path}/sources", f"--output={tmp_path}"]
    assert main(["bundle", *arguments]) == 2
    assert "not UTF-8" in capsys.readouterr().err


def test_modem_manager_1_10_leaves_our_ports_alone():
    """Its strict policy reads only ID_MM_CANDIDATE, which its own rules set for every port."""
    for path in (REPOSITORY / "systemd").glob("*.rules"):
        rules = [line for line in path.read_text().splitlines() if "{ID_MM_DEVICE_IGNORE}" in line]
        assert rules and all('ENV{ID_MM_CANDIDATE}="0"' in rule for rule in rules)
        assert path.name > "80-mm-candidate.rules"
