import itertools
import re
import shutil
import time
from types import SimpleNamespace

import msgspec
import pytest
from jetson import Jetson, PowerCut, contents, put
from jink.deploy.boards import JETPACKS
from jink.deploy.installer import install, roll_back, uninstall
from jink.deploy.machine import CommandError, RefusedError
from jink.runtime.service.status import Status


@pytest.mark.parametrize("name", JETPACKS)
def test_a_fresh_board_starts_jink_at_boot(tmp_path, versions, name):
    board = Jetson(tmp_path / "board", name)
    assert install(board, versions["1"], board.jetpack) == []
    assert board.enabled == {"jink.service"}
    assert board.paths.command.read_text() == "1"
    assert board.groups == {user: ["dialout", "video", "plugdev", "bluetooth"] for user in ("jink", "pilot")}
    assert (board.paths.units / "jink.service").is_file() and (board.paths.rules / "90-jink.rules").is_file()
    assert board.did(f"pins-jetpack-{name}.txt")
    assert bool(board.did("build.sh")) == (name == "4.6")
    assert (board.paths.current / f"lib/python{board.jetpack.python}/site-packages/tensorrt").exists()
    cache = (board.paths.current / "environment").read_text().splitlines()[0]
    for compiling in ("service warm", "net build"):
        (line,) = board.did(compiling)
        assert line.startswith("runuser -u jink") and cache in line


def test_a_second_install_changes_and_restarts_nothing(flying, versions):
    before = contents(flying.root)
    install(flying, versions["1"], flying.jetpack)
    assert contents(flying.root) == before
    assert not any(
        map(flying.did, ("apt-get", "useradd", "usermod", "-m pip", "systemctl restart", "try-restart"))
    )


def test_a_dry_run_prints_the_steps_and_takes_none(nano, versions, capsys):
    for act, step in (
        (lambda: install(nano, versions["1"], nano.jetpack), "would run systemctl enable jink.service"),
        (lambda: install(nano, versions["2"], nano.jetpack), "service warm"),
        (lambda: roll_back(nano), "would link"),
        (lambda: uninstall(nano, purge=True), "would run userdel jink"),
    ):
        before, nano.dry_run, nano.ran = contents(nano.root), True, []
        capsys.readouterr()
        act()
        assert step in capsys.readouterr().out
        assert contents(nano.root) == before and not nano.ran
        nano.dry_run = False
        act()


def test_an_upgrade_keeps_the_settings_and_can_be_rolled_back(flying, versions):
    paths = flying.paths
    paths.settings.write_text("# mine")
    install(flying, versions["2"], flying.jetpack)
    assert flying.version == "2" and flying.did("systemctl restart jink.service")
    assert not flying.did("build.sh") and not flying.did("pip wheel")
    for version in "12":
        roll_back(flying)
        assert flying.version == version
        assert (paths.units / "jink.service").read_text().endswith(f"# {version}\n")
    install(flying, versions["3"], flying.jetpack)
    for folder in (paths.releases, paths.cache):
        assert sorted(release.name[0] for release in folder.iterdir()) == ["2", "3"]
    assert paths.settings.read_text() == "# mine"


def test_there_is_no_rollback_from_the_first_release(flying):
    with pytest.raises(RefusedError, match="no earlier release"):
        roll_back(flying)


@pytest.mark.parametrize("failing", ["-m venv", "--requirement", "service warm", "systemctl restart jink"])
def test_an_upgrade_that_fails_leaves_the_old_release_running(flying, versions, failing):
    flying.failing = failing
    with pytest.raises(CommandError):
        install(flying, versions["2"], flying.jetpack)
    assert flying.version == "1" and not flying.paths.previous.exists()
    assert (flying.paths.units / "jink.service").read_text().endswith("# 1\n")
    assert bool(flying.did("restart --no-block jink.service")) == ("restart" in failing)


def test_a_power_cut_at_any_step_leaves_a_whole_release_and_an_install_that_can_be_finished(flying, versions):
    install(flying, versions["2"], flying.jetpack)
    saved = shutil.copytree(flying.root, flying.root.with_name("saved"), symlinks=True)
    install(flying, versions["3"], flying.jetpack)
    finished, seen = contents(flying.root), set()
    for steps in itertools.count():
        shutil.rmtree(flying.root)
        shutil.copytree(saved, flying.root, symlinks=True)
        flying.steps_left = steps
        try:
            install(flying, versions["3"], flying.jetpack)
            break
        except PowerCut:
            seen.add(flying.version)
        assert (flying.paths.current / "environment").is_file()
        assert (flying.paths.cache / flying.paths.current.resolve().name / "kernel").is_file()
        flying.steps_left = float("inf")
        install(flying, versions["3"], flying.jetpack)
        assert contents(flying.root) == finished, steps
    assert seen == {"2", "3"}


def say_armed(board, armed, ago_s=0.0):
    status = Status(1, time.monotonic() - ago_s, True, "", armed)
    put(board.paths.status, msgspec.json.encode(status).decode())


@pytest.mark.parametrize(
    ("said", "ago_s", "answer", "refused"),
    [
        (True, 0, None, True),
        (True, 600, None, True),  # it hung or died in the air
        (True, 600, False, False),
        (False, 600, True, True),
        (None, 0, True, True),
        (False, 0, None, False),
        (None, 600, None, False),  # no autopilot is connected
    ],
)
def test_nothing_changes_while_armed(flying, versions, said, ago_s, answer, refused):
    install(flying, versions["2"], flying.jetpack)
    say_armed(flying, said, ago_s)
    before, flying.armed, flying.ran = contents(flying.root), answer, []
    for act in (
        lambda: install(flying, versions["3"], flying.jetpack),
        lambda: roll_back(flying),
        lambda: uninstall(flying, purge=False),
    ):
        if refused:
            with pytest.raises(RefusedError, match="armed"):
                act()
        else:
            act()
    assert (contents(flying.root) == before and not flying.ran) == refused


def test_arming_during_the_build_stops_the_switch(flying, versions):
    flying.on_command = lambda line: "service warm" in line and say_armed(flying, True)
    with pytest.raises(RefusedError, match="armed"):
        install(flying, versions["2"], flying.jetpack)
    assert flying.version == "1" and not flying.did("systemctl")


@pytest.mark.parametrize("purge", [False, True])
def test_uninstalling_gives_the_board_back(nano, versions, purge):
    def files():
        return {path for path, content in contents(nano.root).items() if content is not True}

    fresh = files()
    install(nano, versions["1"], nano.jetpack)
    install(nano, versions["2"], nano.jetpack)
    put(nano.paths.state / "recordings/000001/0000.mcap")
    put(nano.paths.units / "jink.service.d/override.conf")
    for _ in range(2):
        uninstall(nano, purge)
    kept = set() if purge else {"jink.toml", "0000.mcap", "override.conf"}
    assert {path.name for path in files() - fresh} == kept
    assert fresh <= files() and nano.enabled == {"nvgetty"} and ("jink" in nano.groups) != purge


def test_a_bad_apt_source_stops_nothing_and_apt_may_remove_nothing(nano, versions):
    nano.failing = "apt-get install"
    with pytest.raises(CommandError, match=r"could not install python3.8, .*date"):
        install(nano, versions["1"], nano.jetpack)
    nano.failing = "apt-get update"
    install(nano, versions["1"], nano.jetpack)
    assert nano.version == "1" and "--no-remove" in nano.did("apt-get install")[0]


def test_a_disk_is_not_filled_by_an_install_or_by_those_that_failed(flying, versions, monkeypatch):
    flying.failing = "--requirement"
    for version in "23":
        with pytest.raises(CommandError):
            install(flying, versions[version], flying.jetpack)
    flying.failing, flying.ran = None, []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=900 * 10**6))
    with pytest.raises(RefusedError, match="900 MB free"):
        install(flying, versions["2"], flying.jetpack)
    assert not flying.ran and [release.name[0] for release in flying.paths.releases.iterdir()] == ["1"]
    install(flying, versions["1"], flying.jetpack)


def test_a_build_that_does_not_load_is_not_kept(nano, versions):
    nano.failing = "import pycuda.driver"
    assert install(nano, versions["1"], nano.jetpack)
    assert not list(nano.paths.bindings.glob("*/pycuda*"))


@pytest.mark.parametrize("linked", [False, True])
def test_somebody_elses_command_is_left_alone(nano, versions, tmp_path, capsys, linked):
    put(nano.paths.command, "from pip")
    if linked:
        nano.paths.command.rename(tmp_path / "theirs")
        nano.paths.command.symlink_to(tmp_path / "theirs")
    install(nano, versions["1"], nano.jetpack)
    assert "is another jink" in capsys.readouterr().out
    uninstall(nano, purge=True)
    assert nano.paths.command.read_text() == "from pip"


@pytest.mark.parametrize(
    ("name", "absent", "said"),
    [
        (
            "4.6",
            "usr/lib/aarch64-linux-gnu/libnvinfer.so.8.2.1",
            "no tensorrt: the board's TensorRT is not 8.2.1",
        ),
        (
            "4.6",
            "usr/include/aarch64-linux-gnu/NvOnnxParser.h",
            "no tensorrt: .*apt-get install nvidia-jetpack",
        ),
        ("5", "usr/local/cuda/bin/nvcc", "no pycuda: .*apt-get install nvidia-jetpack"),
        ("6", "usr/lib/python3.10/dist-packages/tensorrt", "no tensorrt: .*python3-libnvinfer"),
    ],
)
def test_missing_bindings_are_named_and_made_up_by_the_next_install(tmp_path, versions, name, absent, said):
    board = Jetson(tmp_path / "board", name)
    (board.root / absent).rename(tmp_path / "aside")
    (missing,) = install(board, versions["1"], board.jetpack)
    assert re.search(said, missing) and board.version == "1"
    (tmp_path / "aside").rename(board.root / absent)
    assert install(board, versions["1"], board.jetpack) == [] and board.did("net build")


def test_a_gpu_that_fails_is_named_and_stops_no_install(nano, versions):
    nano.fallbacks = "GPU failed, running on the CPU: CUDA crashed (Aborted)\n"
    assert install(nano, versions["1"], nano.jetpack) == [nano.fallbacks.strip()]
    assert nano.version == "1" and "jink.service" in nano.enabled
    nano.fallbacks, nano.failing = "", "net build"
    (warning,) = install(nano, versions["2"], nano.jetpack)
    assert "engine was not built" in warning and nano.version == "2"
