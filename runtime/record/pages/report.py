"""`jink report`'s page. It holds all that it shows, and has no script."""

import math
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence, Tuple

import msgspec
import numpy as np

from ...common.files import atomic_write, check_output
from ...errors import InputError
from ...settings import declarations
from ..flight.alarms import describe
from .charts import Chart, Curve
from .events import (
    FARTHEST_M,
    LONGEST_S,
    event_section,
    lines_table,
    outcome_html,
    overview_section,
    text_html,
)
from .timeline import FIRST_PICTURED, LANES, LAST_PICTURED, FlightEvent, FlightTimeline, TimeSpan

_OPENING = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8" data-generator="jink report">\n'
_STYLE = Path(__file__).with_name("style.css")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LANE_COLOURS = ("green", "grey", "amber", "blue")
_TIMINGS = (
    ("latency", "green", "frame to decision"),
    ("detect", "blue", "detect"),
    ("track", "violet", "track"),
)
_MAX_ROWS = 2000


def check_page(path: Path) -> None:
    """Refuses any file but an earlier report."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: not the name of a page; give a name that ends in .html")
    is_report = False
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                is_report = file.read(len(_OPENING)) == _OPENING.encode()
    check_output(path, (), overwrite=is_report)


def write_report(timeline: FlightTimeline, title: str, path: Path) -> None:
    check_page(path)
    with atomic_write(path) as draft, draft.open(
        "w", encoding="utf-8", errors="replace", newline="\n"
    ) as file:
        file.writelines(_page(timeline, escape(title)))


def summary(timeline: FlightTimeline) -> Dict[str, Any]:
    p50_ms, p99_ms = _percentiles(timeline, "latency")[:2]
    return {
        "frames": timeline.frames,
        "duration_s": round(timeline.end_s - timeline.start_s, 3),
        **timeline.alarm_log.counts,
        "marks": timeline.marks,
        "latency_ms": round(p50_ms, 3),
        "p99_latency_ms": round(p99_ms, 3),
    }


def _page(timeline: FlightTimeline, title: str) -> Iterator[str]:
    flight = timeline.flight
    about = f"{_cameras(timeline)} &middot; jink {escape(flight.metadata.get('release', ''))}"
    yield (
        f'{_OPENING}<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>jink report: {title}</title>\n<style>\n{_STYLE.read_text('utf-8')}</style>\n"
        f"<main>\n<header><h1>jink report <span>{title}</span></h1><p>{about}</p></header>\n"
    )
    if (gaps := flight.gaps()) or timeline.lost:
        torn = "".join(f"{escape(gap)} " for gap in gaps)
        lost = f"{timeline.lost} frames are missing from it, deleted or never written." * bool(timeline.lost)
        yield f'<p class="status warn">{torn}{lost}</p>\n'
    yield _tiles(timeline)
    yield _card("Timeline", _timeline_chart(timeline))
    yield _card("Alarms and marks", _events_list(timeline))
    yield from (event_section(timeline, event) for event in timeline.pictured)
    if timeline.frames:
        yield overview_section(timeline)
        yield _card("Latency", _latency_chart(timeline) + _latency_table(timeline))
    if timeline.lines:
        yield _card("Messages", lines_table(timeline.lines[-_MAX_ROWS:]) + _more(len(timeline.lines)))
    yield _settings(timeline) + "</main>\n</html>\n"


def _card(title: str, body: str) -> str:
    return f'<section class="card"><h2>{title}</h2>{body}</section>\n'


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = (f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>{''.join(cells)}</table>"


def _more(count: int) -> str:
    return f'<p class="note">Of {count}, the last {_MAX_ROWS} are listed.</p>' * (count > _MAX_ROWS)


def _cameras(timeline: FlightTimeline) -> str:
    if not timeline.frames:
        return "the cameras gave no frames"
    rig = timeline.flight.cameras.rig
    kind = f"stereo, {100 * rig.baseline_m:.1f}&nbsp;cm apart" if rig.baseline_m else "one camera"
    return f"{rig.width}&times;{rig.height} {kind}"


def _percentiles(timeline: FlightTimeline, name: str) -> List[float]:
    values = timeline.series[name]
    known = values[np.isfinite(values)]
    return np.percentile(known if known.size else [0.0], [50, 99, 100]).tolist()


def _tiles(timeline: FlightTimeline) -> str:
    facts, span_s = summary(timeline), timeline.end_s - timeline.start_s
    filmed_s = timeline.end_s - max(timeline.start_s, 0.0)  # not the wait for the cameras
    length = f"{span_s:.1f} s" if span_s < 120 else f"{span_s / 60:.1f} min"
    rate = (
        f"{(timeline.frames - 1) / filmed_s:.1f} fps"
        if filmed_s and timeline.frames and not timeline.lost
        else ""
    )
    skipped = f"{timeline.skipped:,} skipped"
    brakes = f"and {facts['brakes']} brake{'s' * (facts['brakes'] != 1)}"
    tiles = (
        ("Alarms", facts["alarms"], f"{facts['warned_only']} warning only"),
        ("Dodges flown", facts["dodges"], brakes),
        ("Marks", facts["marks"], "by the pilot"),
        ("Length", length, text_html(timeline.flight.setup.started)),
        ("Frames", f"{timeline.frames:,}", text_html(", ".join(filter(None, [rate, skipped])))),
        ("Latency", f"{facts['latency_ms']:.2f} ms", text_html(f"p99 {facts['p99_latency_ms']:.2f} ms")),
    )
    cells = (
        f"<div><span>{name}</span><b>{value}</b><small>{note}</small></div>"
        for name, value, note in (tiles if timeline.frames else tiles[3:5])
    )
    return f'<section class="tiles">{"".join(cells)}</section>\n'


def _has(timeline: FlightTimeline, name: str) -> bool:
    return bool(np.isfinite(timeline.series[name]).any())


def _curve(timeline: FlightTimeline, name: str, colour: str, words: str = "") -> Curve:
    return words, colour, timeline.times_s, timeline.series[name]


def _spans(events: Sequence[FlightEvent], kind: str) -> List[TimeSpan]:
    return [
        TimeSpan(each.start_s, each.end_s, each.name, each.anchor) for each in events if each.kind == kind
    ]


def _shaded(timeline: FlightTimeline) -> List[Tuple[float, float]]:
    return [(event.start_s, event.end_s) for event in timeline.events if event.alarm]


def _timeline_chart(timeline: FlightTimeline) -> str:
    chart = Chart(timeline.start_s, timeline.end_s)
    lanes = [
        ("Alarm", "red", _spans(timeline.events, "Alarm")),
        ("Mark", "violet", _spans(timeline.events, "Mark")),
        ("Near pass", "amber", _spans(timeline.near_passes, "Near pass")),
        *((name, colour, timeline.lanes[name]) for name, colour in zip(LANES, _LANE_COLOURS)),
    ]
    for name, colour, spans in lanes:
        if name == "Alarm" or spans:
            chart.lane(name, colour, spans)
    for name, words, colour, height_px, most in (
        ("depth", "Depth of the object, m", "blue", 72, FARTHEST_M),
        ("contact", "Time to contact, s", "amber", 72, LONGEST_S),
        ("speed", "Speed, m/s", "violet", 48, math.inf),
        ("height", "Height, m", "grey", 48, math.inf),
    ):
        if _has(timeline, name):
            chart.plot(words, [_curve(timeline, name, colour)], height_px, most)
    return f'<div class="timeline">{chart.html(_shaded(timeline))}</div>'


def _events_list(timeline: FlightTimeline) -> str:
    def rows(events: Sequence[FlightEvent]) -> str:
        items = []
        for event in events:
            name = f'<a href="#{event.anchor}">{event.name}</a>' if event.frames else f"<b>{event.name}</b>"
            items.append(
                f'<li>{name}<span class="whole">{event.start_s:.2f} s</span>{outcome_html(event)}'
                f"<p>{text_html(describe(event.first.threat))}</p></li>"
            )
        return f'<ol class="events">{"".join(items)}</ol>'

    body = rows(timeline.events[-_MAX_ROWS:]) + _more(len(timeline.events))
    if not timeline.events:
        missed = ' To look for a missed throw, see <a href="#pictures">the pictures</a>.' * bool(
            timeline.overview
        )
        body = f"<p>There were none.{missed}</p>"
    elif len(timeline.events) > FIRST_PICTURED + LAST_PICTURED:
        body += f'<p class="note">The first {FIRST_PICTURED} and the last {LAST_PICTURED} are pictured.</p>'
    if timeline.near_passes:
        body += f"<h3>The nearest passes that raised no alarm</h3>{rows(timeline.near_passes)}"
    return body


def _latency_chart(timeline: FlightTimeline) -> str:
    chart = Chart(timeline.start_s, timeline.end_s)
    chart.plot("Latency, ms", [_curve(timeline, *each) for each in _TIMINGS if _has(timeline, each[0])], 72)
    if _has(timeline, "age"):
        chart.plot("Frame age, ms", [_curve(timeline, "age", "grey")], 48)
    return chart.html(_shaded(timeline))


def _latency_table(timeline: FlightTimeline) -> str:
    rows = [
        (words, *(f"{ms:.2f}" for ms in _percentiles(timeline, name)))
        for name, _, words in (*_TIMINGS, ("age", "", "capture to loop"))
        if _has(timeline, name)
    ]
    return f'<div class="figures">{_table(("ms", "Median", "p99", "Worst"), rows)}</div>'


def _settings(timeline: FlightTimeline) -> str:
    """Renders the settings, with those that are not the defaults first."""
    declared, rows = declarations(), []
    for key, value in timeline.flight.setup.settings.items():
        text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
        changed = key not in declared or value != declared[key].default
        rows.append((not changed, escape(key), f"<b>{escape(text)}</b>" if changed else escape(text)))
    table = _table(("", "Value, in bold where it is not the default"), [row[1:] for row in sorted(rows)])
    return f'<details class="card"><summary>Settings</summary>{table}</details>\n'
