"""Prints the outcomes of `jink replay` and `jink run`, as JSON or for a person."""

from typing import Any, Callable, Dict, Iterable, Iterator, Mapping, Optional, Tuple

import click
from tqdm import tqdm

from ..camera.frame import Rig
from ..camera.rectify import captured_box
from ..loop import Outcome
from ..perception.threat import Threat
from ..record.flight.alarms import AlarmLog
from .options import emit_json

_NOTHING = Threat(False, None, None, None)


def _timed(outcomes: Iterable[Outcome]) -> Iterator[Tuple[float, Outcome]]:
    """Yields the outcomes that have a frame, with the seconds since the first."""
    start_s = None
    for outcome in outcomes:
        if outcome.frame is not None:
            start_s = outcome.frame.time_s if start_s is None else start_s
            yield outcome.frame.time_s - start_s, outcome


def print_json(
    outcomes: Iterable[Outcome], rig: Rig, with_reaction: bool, extra: Callable[[], Mapping[str, Any]] = dict
) -> None:
    """Prints a line of JSON for each frame."""
    for time_s, (event, threat, reaction, latency_ms, _) in _timed(outcomes):
        threat = threat or _NOTHING
        line: Dict[str, Any] = {
            "frame": event.number,
            "t": round(time_s, 6),
            "alarm": threat.alarm,
            "box": threat.box and captured_box(rig, threat.box),
            "depth_m": threat.depth_m and round(threat.depth_m, 3),
            "ttc_s": threat.ttc_s and round(threat.ttc_s, 3),
            "escape": threat.escape and [round(part, 6) for part in threat.escape],
            "latency_ms": round(latency_ms, 3),
        }
        if with_reaction:
            line.update(reaction._asdict(), age_ms=event.age_s and round(1000 * event.age_s, 1))
        emit_json({**line, **extra()})


def print_summary(outcomes: Iterable[Outcome], frame_count: Optional[int]) -> None:
    """Prints a line as each alarm begins, one for each further response to it, and then the totals."""
    alarm_log, frames, busy_ms, start_s = AlarmLog(), 0, 0.0, None
    progress = tqdm(total=frame_count, unit=" frames", leave=False, disable=None, delay=0.5)

    def totals() -> str:
        return f"frames: {frames}, {alarm_log.totals}, mean latency: {busy_ms / max(frames, 1):.2f} ms"

    try:
        with progress:
            for event, threat, reaction, latency_ms, attitude in outcomes:
                if event.frame is not None:
                    start_s = event.time_s if start_s is None else start_s
                    frames, busy_ms = frames + 1, busy_ms + latency_ms
                    progress.update()
                time_s = 0.0 if start_s is None else event.time_s - start_s
                if response := alarm_log.update(time_s, event.number, threat, reaction, attitude):
                    assert alarm_log.alarm
                    further = f"{time_s:8.3f} s  frame {event.number}: then {response.text}"
                    tqdm.write(further if len(alarm_log.alarm.responses) > 1 else alarm_log.alarm.line)
    except KeyboardInterrupt:  # which is how a run on cameras ends
        click.echo(totals())
        raise
    click.echo(totals())
    click.echo("Add --json for every frame's box, depth, time to contact and escape.")
