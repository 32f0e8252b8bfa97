"""`jink emg devices` and `jink emg bind`: which bracelet and which brick are yours."""

from contextlib import ExitStack
from pathlib import Path
from typing import Optional, Tuple

import click
import msgspec

from ....cli.options import emit_json
from ....common.files import atomic_write, check_output
from ....common.settings_file import FILE_VERSION
from ....errors import InputError
from ....settings import load_settings
from ..settings import BridgeSettings, normalise_address
from .common import FILE, common_options, print_next_step

_NOUNS, _SIGNALS = {"myo": "bracelet", "nxt": "brick"}, {"myo": "buzz", "nxt": "beep"}


@click.command()
@click.option("--identify", "wanted", metavar="ADDRESS", help="Make this bracelet buzz, or this brick beep.")
@common_options
def devices(
    wanted: Optional[str], sim: bool, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """List the bracelets in range and the paired bricks."""
    from ..devices import find_devices, identify

    try:
        wanted = wanted and normalise_address(wanted)
    except ValueError as error:
        raise InputError(f"--identify: {error}") from None
    with ExitStack() as stack:
        found, problems = find_devices(
            _device_settings(stack, load_settings(config, assignments).bridge, sim)
        )
        if not found:
            raise InputError(". ".join(map(str, problems)))
        if wanted and wanted not in [device.address for device in found]:
            raise InputError(f"--identify {wanted}: not within reach; see `jink emg devices`")
        for device in found:
            if device.address == wanted:
                identify(device)
            if as_json:
                emit_json(device._asdict())
            else:
                mark = f"  <- {_SIGNALS[device.kind]}" * (device.address == wanted)
                click.echo(f"{_NOUNS[device.kind]:<10}{device.address}  {device.port}  {device.detail}{mark}")
    for problem in problems:
        click.echo(problem, err=True)


@click.command()
@click.option(
    "-o", "--output", type=FILE, help="A new settings file.  [default: bridge.toml, or bridge-sim.toml]"
)
@common_options
def bind(
    output: Optional[Path], sim: bool, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Find your bracelet and brick, and save their addresses.

    The bracelet shows itself by a buzz, and the brick by a beep.
    """
    from ..devices import find_devices, identify
    from ..port import DeviceError

    output = output or Path("bridge-sim.toml" if sim else "bridge.toml")
    check_output(output, (), overwrite=False)
    bound = {}
    with ExitStack() as stack:
        given = load_settings(config, assignments).bridge
        found, problems = find_devices(_device_settings(stack, given, sim))
        for device in found:
            if device.kind in bound:
                continue
            try:
                identify(device)
            except DeviceError as error:  # a neighbour may have connected to it meanwhile
                problems.append(error)
                continue
            if click.confirm(
                f"Did your {_NOUNS[device.kind]} {_SIGNALS[device.kind]} ({device.address})?", err=True
            ):
                port = getattr(given, device.kind).port
                bound[device.kind] = {"address": device.address, **({"port": port} if port else {})}
    if not bound:
        raise InputError(
            ". ".join(map(str, problems)) or "no device was yours; wake or switch on yours, and try again"
        )
    for problem in problems:
        click.echo(problem, err=True)

    lines = [f"version = {FILE_VERSION}"]
    for kind, keys in bound.items():
        lines += [
            "",
            f"[bridge.{kind}]",
            *(f"{key} = {msgspec.json.encode(text).decode()}" for key, text in keys.items()),
        ]
    with atomic_write(output) as draft:
        draft.write_text("\n".join(lines) + "\n", "utf-8")
    if as_json:
        emit_json({"file": output, **bound})
        return
    click.echo(f"Bound your {' and your '.join(_NOUNS[kind] for kind in bound)} in {output}.")
    if "myo" in bound:
        print_next_step("record", config=output, assignments=(), sim=sim)


def _device_settings(stack: ExitStack, settings: BridgeSettings, sim: bool) -> BridgeSettings:
    if not sim:
        return settings
    from ..emulators.simulation import EmulatedDevices

    return stack.enter_context(EmulatedDevices(settings)).settings
