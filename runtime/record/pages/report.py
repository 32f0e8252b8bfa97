"""`jink report`'s page. It holds all that it shows, and has no script."""

import math
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence, Tuple

import msgspec
import numpy as np

from ...common.outputs import check_output, drafting
from ...errors import InputError
from ...settings import declarations
from ..flight.account import describe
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
from .story import FIRST_PICTURED, LANES, LAST_PICTURED, Event, Span, Story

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


def write_report(story: Story, title: str, path: Path) -> None:
    check_page(path)
    with drafting(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(_page(story, escape(title)))


def summary(story: Story) -> Dict[str, Any]:
    p50_ms, p99_ms = _percentiles(story, "latency")[:2]
    return {
        "frames": story.frames,
        "duration_s": round(story.end_s - story.start_s, 3),
        **story.account.counts,
        "marks": story.marks,
        "latency_ms": round(p50_ms, 3),
        "p99_latency_ms": round(p99_ms, 3),
    }


def _page(story: Story, title: str) -> Iterator[str]:
    flight = story.flight
    about = f"{_cameras(story)} &middot; jink {escape(flight.about.get('release', ''))}"
    yield (
        f'{_OPENING}<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>jink report: {title}</title>\n<style>\n{_STYLE.read_text('utf-8')}</style>\n"
        f"<main>\n<header><h1>jink report <span>{title}</span></h1><p>{about}</p></header>\n"
    )
    if (gaps := flight.gaps()) or story.lost:
        torn = "".join(f"{escape(gap)} " for gap in gaps)
        lost = f"{story.lost} frames are missing from it, deleted or never written." * bool(story.lost)
        yield f'<p class="status warn">{torn}{lost}</p>\n'
    yield _tiles(story)
    yield _card("Timeline", _timeline(story))
    yield _card("Alarms and marks", _events_list(story))
    yield from (event_section(story, event) for event in story.pictured)
    if story.frames:
        yield overview_section(story)
        yield _card("Latency", _latency_chart(story) + _latency_table(story))
    if story.lines:
        yield _card("Messages", lines_table(story.lines[-_MAX_ROWS:]) + _more(len(story.lines)))
    yield _settings(story) + "</main>\n</html>\n"


def _card(title: str, body: str) -> str:
    return f'<section class="card"><h2>{title}</h2>{body}</section>\n'


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = (f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>{''.join(cells)}</table>"


def _more(count: int) -> str:
    return f'<p class="note">Of {count}, the last {_MAX_ROWS} are listed.</p>' * (count > _MAX_ROWS)


def _cameras(story: Story) -> str:
    if not story.frames:
        return "the cameras gave no frames"
    rig = story.flight.cameras.rig
    kind = f"stereo, {100 * rig.baseline_m:.1f}&nbsp;cm apart" if rig.baseline_m else "one camera"
    return f"{rig.width}&times;{rig.height} {kind}"


def _percentiles(story: Story, name: str) -> List[float]:
    values = story.series[name]
    known = values[np.isfinite(values)]
    return np.percentile(known if known.size else [0.0], [50, 99, 100]).tolist()


def _tiles(story: Story) -> str:
    facts, span_s = summary(story), story.end_s - story.start_s
    filmed_s = story.end_s - max(story.start_s, 0.0)  # not the wait for the cameras
    length = f"{span_s:.1f} s" if span_s < 120 else f"{span_s / 60:.1f} min"
    rate = f"{(story.frames - 1) / filmed_s:.1f} fps" if filmed_s and story.frames and not story.lost else ""
    skipped = f"{story.skipped:,} skipped"
    brakes = f"and {facts['brakes']} brake{'s' * (facts['brakes'] != 1)}"
    tiles = (
        ("Alarms", facts["alarms"], f"{facts['warned_only']} warning only"),
        ("Dodges flown", facts["dodges"], brakes),
        ("Marks", facts["marks"], "by the pilot"),
        ("Length", length, text_html(story.flight.setup.started)),
        ("Frames", f"{story.frames:,}", text_html(", ".join(filter(None, [rate, skipped])))),
        ("Latency", f"{facts['latency_ms']:.2f} ms", text_html(f"p99 {facts['p99_latency_ms']:.2f} ms")),
    )
    cells = (
        f"<div><span>{name}</span><b>{value}</b><small>{note}</small></div>"
        for name, value, note in (tiles if story.frames else tiles[3:5])
    )
    return f'<section class="tiles">{"".join(cells)}</section>\n'


def _has(story: Story, name: str) -> bool:
    return bool(np.isfinite(story.series[name]).any())


def _curve(story: Story, name: str, colour: str, words: str = "") -> Curve:
    return words, colour, story.times_s, story.series[name]


def _spans(events: Sequence[Event], kind: str) -> List[Span]:
    return [Span(each.start_s, each.end_s, each.name, each.anchor) for each in events if each.kind == kind]


def _shaded(story: Story) -> List[Tuple[float, float]]:
    return [(event.start_s, event.end_s) for event in story.events if event.alarm]


def _timeline(story: Story) -> str:
    chart = Chart(story.start_s, story.end_s)
    lanes = [
        ("Alarm", "red", _spans(story.events, "Alarm")),
        ("Mark", "violet", _spans(story.events, "Mark")),
        ("Near pass", "amber", _spans(story.near_passes, "Near pass")),
        *((name, colour, story.lanes[name]) for name, colour in zip(LANES, _LANE_COLOURS)),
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
        if _has(story, name):
            chart.plot(words, [_curve(story, name, colour)], height_px, most)
    return f'<div class="timeline">{chart.html(_shaded(story))}</div>'


def _events_list(story: Story) -> str:
    def rows(events: Sequence[Event]) -> str:
        items = []
        for event in events:
            name = f'<a href="#{event.anchor}">{event.name}</a>' if event.frames else f"<b>{event.name}</b>"
            items.append(
                f'<li>{name}<span class="whole">{event.start_s:.2f} s</span>{outcome_html(event)}'
                f"<p>{text_html(describe(event.first.threat))}</p></li>"
            )
        return f'<ol class="events">{"".join(items)}</ol>'

    body = rows(story.events[-_MAX_ROWS:]) + _more(len(story.events))
    if not story.events:
        missed = ' To look for a missed throw, see <a href="#pictures">the pictures</a>.' * bool(
            story.overview
        )
        body = f"<p>There were none.{missed}</p>"
    elif len(story.events) > FIRST_PICTURED + LAST_PICTURED:
        body += f'<p class="note">The first {FIRST_PICTURED} and the last {LAST_PICTURED} are pictured.</p>'
    if story.near_passes:
        body += f"<h3>The nearest passes that raised no alarm</h3>{rows(story.near_passes)}"
    return body


def _latency_chart(story: Story) -> str:
    chart = Chart(story.start_s, story.end_s)
    chart.plot("Latency, ms", [_curve(story, *each) for each in _TIMINGS if _has(story, each[0])], 72)
    if _has(story, "age"):
        chart.plot("Frame age, ms", [_curve(story, "age", "grey")], 48)
    return chart.html(_shaded(story))


def _latency_table(story: Story) -> str:
    rows = [
        (words, *(f"{ms:.2f}" for ms in _percentiles(story, name)))
        for name, _, words in (*_TIMINGS, ("age", "", "capture to loop"))
        if _has(story, name)
    ]
    return f'<div class="figures">{_table(("ms", "Median", "p99", "Worst"), rows)}</div>'


def _settings(story: Story) -> str:
    """Those that are not the defaults come first."""
    declared, rows = declarations(), []
    for key, value in story.flight.setup.settings.items():
        text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
        changed = key not in declared or value != declared[key].default
        rows.append((not changed, escape(key), f"<b>{escape(text)}</b>" if changed else escape(text)))
    table = _table(("", "Value, in bold where it is not the default"), [row[1:] for row in sorted(rows)])
    return f'<details class="card"><summary>Settings</summary>{table}</details>\n'
