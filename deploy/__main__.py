"""The installer's command. The Makefile calls it, and on a board `python -m jink.deploy` is the same."""

import argparse
import fcntl
import os
import sys
from pathlib import Path
from typing import Optional, Sequence

from .boards import JETPACKS, InstallPaths, JetPack, jetpack_of, l4t_release, release_at
from .bundle import build_bundle, resolve_pins
from .installer import install, roll_back, uninstall
from .machine import CommandError, Machine, RefusedError
from .packages import ubuntu_sources
from .release import SourceTree

HERE = Path(__file__).resolve().parents[1]
_NEXT = """jink starts at the next boot, and only warns until its settings say otherwise. Next:
  name the cameras and the autopilot in {settings}, with sudo
  sudo jink calib make --config {settings} --square-mm MEASURED -o {settings.parent}/calibration.yaml
  sudo reboot
  jink doctor"""


def _series(version: str) -> str:
    """Returns the JetPack series of a version as people know it, such as 4.6.1 or 6.2."""
    return next((name for name in JETPACKS if f"{version}.".startswith(f"{name}.")), version)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("jink.deploy", description="Installs jink as a service on a Jetson.")
    verbs = parser.add_subparsers(dest="verb")
    verbs.required = True
    installing = verbs.add_parser("install", help="install, or upgrade")
    installing.add_argument(
        "--jetpack", type=_series, choices=JETPACKS, help="in place of what the board says"
    )
    rolling_back = verbs.add_parser("rollback", help="go back to the release before")
    removing = verbs.add_parser("uninstall", help="remove jink, but keep its settings and recordings")
    removing.add_argument("--purge", action="store_true", help="remove those too, and the user")
    for verb in (installing, rolling_back, removing):
        verb.add_argument("--dry-run", action="store_true", help="print each step, and change nothing")
        verb.add_argument("--root", type=Path, default=Path("/"), help="write only under this folder")
    bundling = verbs.add_parser("bundle", help="build an archive that installs with no network")
    bundling.add_argument("--jetpack", type=_series, choices=JETPACKS, required=True)
    bundling.add_argument("--bindings", type=Path, metavar="FOLDER", help="a board's /opt/jink/bindings")
    bundling.add_argument("--apt-sources", type=Path, metavar="FILE", help="in place of Ubuntu's archive")
    bundling.add_argument("--output", type=Path, default=Path("dist"), metavar="FOLDER")
    pinning = verbs.add_parser("pins", help="resolve each JetPack's packages")
    pinning.add_argument("--check", action="store_true", help="fail if the pins would change")
    return parser


def main(arguments: Optional[Sequence[str]] = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        {"bundle": _bundle, "pins": _pins}.get(options.verb, _change_board)(options)
    except (RefusedError, CommandError, OSError) as error:
        print(f"jink: {error}", file=sys.stderr)
        return 2 if isinstance(error, RefusedError) else 1
    except KeyboardInterrupt:
        return 1
    return 0


def _change_board(options: argparse.Namespace) -> None:
    machine = Machine(options.root.resolve(), options.dry_run)
    paths = InstallPaths(machine.root)
    if not machine.root.is_dir():
        raise RefusedError(f"--root {machine.root}: no such folder; make it first")
    jetpack = _jetpack(machine, options.jetpack) if options.verb == "install" else None
    if machine.live and not machine.dry_run and os.geteuid():
        raise RefusedError("this changes the system; run it with sudo, or add --dry-run")
    lock = os.open(str(machine.root), os.O_RDONLY)  # a folder, so that no file is left behind
    mask, first = os.umask(0o022), release_at(paths.current) is None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        warnings = []
        if jetpack:
            warnings = install(machine, SourceTree(HERE), jetpack)
        elif options.verb == "rollback":
            roll_back(machine)
        else:
            uninstall(machine, options.purge)
    except BlockingIOError:
        raise RefusedError("another install is running; wait for it to end") from None
    finally:
        os.umask(mask)
        os.close(lock)
    for line in warnings:
        print(f"jink: warning: {line}", file=sys.stderr)
    if warnings:
        print("jink: the reflex works without that; once it is fixed, run this again.", file=sys.stderr)
    current = release_at(paths.current)
    if machine.dry_run:
        print("That was a dry run, and nothing was changed.")
    elif current:
        print(f"jink {current.name} is installed.")
        print(_NEXT.format(settings=paths.settings) if first else "Next: jink doctor")
    else:
        print(
            "jink is removed." + f" {paths.settings.parent} and {paths.state} are kept." * (not options.purge)
        )


def _jetpack(machine: Machine, name: Optional[str]) -> JetPack:
    release = l4t_release(machine.root)
    jetpack = JETPACKS[name] if name else jetpack_of(machine.root)
    if jetpack is None:
        what = (
            f"L4T R{release[0]} is none of JetPack {', '.join(JETPACKS)}" if release else "this is no Jetson"
        )
        raise RefusedError(f"{what}; `make demo` needs no install, and adding JETPACK=6 overrides this")
    return jetpack


def _bundle(options: argparse.Namespace) -> None:
    jetpack = JETPACKS[options.jetpack]
    sources = _read_text(options.apt_sources) if options.apt_sources else ubuntu_sources(jetpack)
    archive = build_bundle(
        Machine(), SourceTree(HERE), jetpack, sources, options.output.resolve(), options.bindings
    )
    print(f"{archive}, {archive.stat().st_size / 1e6:.0f} MB. On each board:")
    print(f"  tar xf {archive.name} && make -C {archive.name[: -len('.tar.gz')]} install")


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise RefusedError(
            f"{path}: unreadable, or not UTF-8 text; check the name, and how it is saved"
        ) from None


def _pins(options: argparse.Namespace) -> None:
    for jetpack in JETPACKS.values():
        text = resolve_pins(Machine(), SourceTree(HERE), jetpack)
        if not options.check:
            jetpack.pins.write_text(text)
        elif text != jetpack.pins.read_text():
            raise CommandError(f"{jetpack.pins.name} is not what pyproject.toml resolves to; run `make pins`")
        print(f"JetPack {jetpack.name}: {text.count('==')} packages resolve together, as wheels for aarch64")


if __name__ == "__main__":
    sys.exit(main())
