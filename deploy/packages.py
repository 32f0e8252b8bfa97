"""Ubuntu's packages: installing them on a board, and gathering them on a PC for a board with no network."""

import hashlib
import tempfile
from pathlib import Path
from typing import Optional, Sequence

from .boards import JetPack
from .machine import CommandError, Machine, RefusedError

_ARCHIVE = "http://ports.ubuntu.com/ubuntu-ports"
_KEYRING = Path("/usr/share/keyrings/ubuntu-archive-keyring.gpg")
_INSTALL = ("install", "--yes", "--no-install-recommends", "--no-remove")


def install_packages(machine: Machine, names: Sequence[str], repository: Optional[Path]) -> None:
    """Installs those that are missing, from the network or from a folder that `gather_packages` filled."""
    state = ("dpkg-query", "--show", "--showformat=${db:Status-Status}")
    missing = [name for name in names if machine.query_system(*state, name) != "installed"]
    if not missing:
        return
    with tempfile.TemporaryDirectory() as scratch:
        options = []
        if repository:  # as a repository, so that apt takes only what this board lacks
            Path(scratch, "partial").mkdir()
            Path(scratch, "sources.list").write_text(f"deb [trusted=yes] {repository.as_uri()} ./\n")
            options = [
                f"-oDir::Etc::SourceList={scratch}/sources.list",
                "-oDir::Etc::SourceParts=-",
                f"-oDir::State::Lists={scratch}",
                "-oAPT::Get::List-Cleanup=false",
                "-oAPT::Sandbox::User=root",
            ]
        try:
            machine.run_on_system("apt-get", *options, "update")
        except (
            CommandError
        ) as error:  # one bad source is enough for that, and Ubuntu's own may have been read
            print(f"{error}; going on with the lists that it has", flush=True)
        try:
            machine.run_on_system("apt-get", *options, *_INSTALL, *missing)
        except CommandError:
            raise CommandError(
                f"apt could not install {', '.join(missing)}; check the network and the board's date, "
                "wait for any automatic update to end, and run this again"
            ) from None


def ubuntu_sources(jetpack: JetPack) -> str:
    if not _KEYRING.is_file():
        raise RefusedError(
            f"{_KEYRING} is missing; install the package ubuntu-keyring, or give --apt-sources FILE"
        )
    suites = (jetpack.ubuntu, f"{jetpack.ubuntu}-updates")
    return "".join(f"deb [signed-by={_KEYRING}] {_ARCHIVE} {suite} main universe\n" for suite in suites)


def gather_packages(machine: Machine, names: Sequence[str], sources: str, repository: Path) -> None:
    """Downloads packages and their dependencies, with an apt that knows nothing of this PC's own."""
    repository.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        apt = Path(scratch)
        for folder in ("etc/apt/preferences.d", "etc/apt/apt.conf.d", "var/lib/apt/lists/partial"):
            (apt / folder).mkdir(parents=True)
        (apt / "var/cache/apt/archives/partial").mkdir(parents=True)
        (apt / "etc/apt/sources.list").write_text(sources)
        (apt / "status").touch()
        (apt / "apt.conf").write_text(
            f'Dir "{apt}"; Dir::State::status "{apt}/status"; APT::Sandbox::User "root";\n'
            'APT::Architecture "arm64"; APT::Architectures "arm64"; Acquire::Languages "none";\n'
        )
        for command in (["update"], [*_INSTALL, "--download-only", *names]):
            machine.run("apt-get", "--quiet", *command, env={"APT_CONFIG": str(apt / "apt.conf")})
        index = []
        for package in sorted(apt.glob("var/cache/apt/archives/*.deb")):
            name, data = package.name.replace("%", "_"), package.read_bytes()  # apt would unquote the name
            (repository / name).write_bytes(data)
            index.append(
                f"{machine.query('dpkg-deb', '--field', package)}\nFilename: ./{name}\n"
                f"Size: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n\n"
            )
    (repository / "Packages").write_text("".join(index), "utf-8")
