import hashlib
import shutil
import subprocess
import tarfile

import pytest
from jetson import REPOSITORY, Jetson, put
from jink.deploy.boards import JETPACKS
from jink.deploy.bundle import build_bundle
from jink.deploy.installer import install
from jink.deploy.machine import Machine, RefusedError
from jink.deploy.packages import gather_packages
from jink.deploy.release import SourceTree

NANO = JETPACKS["4.6"]


def unpacked(archive):
    shutil.unpack_archive(archive, archive.parent)
    return SourceTree(archive.with_name(archive.name[: -len(".tar.gz")]))


def test_a_bundle_holds_all_of_jink_and_nothing_of_an_aircraft(tmp_path, nano):
    SourceTree(REPOSITORY).copy_to(tmp_path / "checkout")
    source = SourceTree(tmp_path / "checkout")
    ours = {str(file) for file in source.files()}
    names = (
        "calibration.yaml",
        "calib.txt",
        "SN1.conf",
        "stereo.xml",
        "rig.json",
        "jink.toml",
        "key",
        "0.mcap",
    )
    for folder in ("", "deploy", "systemd", "runtime", "runtime/camera/calibration", "etc/jink", "offline"):
        for name in (*names, "stereo.npz", "mine.param"):
            put(source.folder / folder / name, "one aircraft's")
    archive = build_bundle(nano, source, NANO, "", tmp_path / "dist", None)
    with tarfile.open(archive) as opened:
        fixed_versions = {member.name.partition("/")[2] for member in opened if member.isfile()}
    assert {name for name in fixed_versions if not name.startswith("offline/jetpack-4.6/")} == ours
    assert {"Makefile", "deploy/__main__.py", "deploy/pins-jetpack-4.6.txt", "systemd/jink.service"} <= ours
    assert list(archive.parent.iterdir()) == [archive]


def test_a_bundle_installs_with_no_network_and_only_on_its_own_jetpack(tmp_path, nano, versions):
    bundle = unpacked(build_bundle(nano, versions["1"], NANO, "", tmp_path / "dist", None))
    assert nano.did("--platform=manylinux2014_aarch64 --python-version=3.8")
    nano.ran.clear()
    assert install(nano, bundle, NANO) == []
    assert nano.did("-m pip") == nano.did("--no-index") and nano.did("apt-get") == nano.did("SourceList")
    assert nano.did("build.sh") and not nano.did("git ")
    assert nano.paths.current.resolve().name == versions["1"].release_name(NANO)
    orin = Jetson(tmp_path / "orin", "6")
    with pytest.raises(RefusedError, match="make bundle JETPACK=6"):
        install(orin, bundle, orin.jetpack)
    assert not orin.ran


def test_one_boards_bindings_spare_the_next_the_build(tmp_path, flying, versions):
    with pytest.raises(RefusedError, match="no wheels for JetPack"):
        build_bundle(flying, versions["1"], NANO, "", tmp_path / "dist", flying.paths.state)
    bundle = unpacked(build_bundle(flying, versions["1"], NANO, "", tmp_path / "dist", flying.paths.bindings))
    second = Jetson(tmp_path / "second")
    assert install(second, bundle, NANO) == []
    assert not second.did("build.sh") and not second.did("pip wheel")


@pytest.mark.skipif(not shutil.which("apt-get"), reason="apt is absent")
def test_real_apt_gathers_a_package_with_what_it_needs_into_a_repository(tmp_path):
    mirror, index = tmp_path / "mirror", []
    for name, more in (("wanted", "Depends: needed\n"), ("needed", ""), ("other", "")):
        fields = (
            f"Package: {name}\nVersion: 1:2~3\nArchitecture: arm64\nMaintainer: -\n{more}Description: -\n"
        )
        put(mirror / name / "DEBIAN/control", fields)
        subprocess.run(["dpkg-deb", "--build", mirror / name], check=True, capture_output=True)
        data = (mirror / f"{name}.deb").read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        index.append(f"{fields}Filename: ./{name}.deb\nSize: {len(data)}\nSHA256: {digest}\n")
    put(mirror / "Packages", "\n".join(index))
    for name in ("first", "second"):  # what it gathered serves in turn as a mirror
        gather_packages(
            Machine(tmp_path), ["wanted"], f"deb [trusted=yes] copy:{mirror} ./\n", tmp_path / name
        )
        mirror = tmp_path / name
        assert sorted(file.name.split("_")[0] for file in mirror.glob("*.deb")) == ["needed", "wanted"]
