"""`jink copter`: the simulated aircraft, for trying `jink run` without one."""

import time
from contextlib import closing, suppress

import click

from ..sim.aircraft.airframes import AIRFRAMES

_TICK_S = 0.004


@click.command("copter")
@click.option("--airframe", default="copter-tuned", show_default=True, type=click.Choice(list(AIRFRAMES)))
@click.option("--port", default=14570, show_default=True, type=click.IntRange(1024, 65535))
def command(airframe: str, port: int) -> None:
    """Hover a simulated aircraft on this computer, until Ctrl-C.

    It prints what a ground station would show, and where it is at each change of mode.
    """
    from ..sim.aircraft.autopilot import Autopilot
    from ..sim.aircraft.autopilot_port import AutopilotPort
    from ..sim.aircraft.copter import Copter

    autopilot = Autopilot(Copter(AIRFRAMES[airframe]))
    with closing(AutopilotPort(autopilot, f"udpin:127.0.0.1:{port}")) as link, suppress(KeyboardInterrupt):
        click.echo(f"{airframe} is hovering. Give `jink run` --autopilot udpout:127.0.0.1:{port}")
        began_s, mode, start_m = time.monotonic(), autopilot.mode, autopilot.copter.state.position_m
        while True:
            link.advance(time.monotonic() - began_s)
            while link.received:
                time_s, message = link.received.popleft()
                if message.get_type() == "STATUSTEXT":
                    click.echo(f"{time_s:7.2f} s  {message.text}")
            if autopilot.mode != mode:
                mode, now_m = autopilot.mode, autopilot.copter.state.position_m
                north_m, east_m, down_m = (now - start for now, start in zip(now_m, start_m))
                place = f"{north_m:+.1f} m north, {east_m:+.1f} east, {-down_m:+.1f} up"
                click.echo(f"{autopilot.time_s:7.2f} s  {autopilot.mode_name} at {place}")
            time.sleep(_TICK_S)
