"""A report's pictures: a section for each alarm, mark and near pass, and one for the whole flight."""

import math
import re
from html import escape
from typing import List, Sequence

from ...flight import geometry as g
from ..flight.alarms import describe
from ..flight.images import data_url, downscaled
from ..flight.messages import EYES, PREVIEW
from ..flight.overlay import overlay_of, svg_paths
from . import LEGEND
from .charts import Chart
from .timeline import AFTER_S, BEFORE_S, FlightEvent, FlightTimeline, LogLine, TimelineFrame, spread

FARTHEST_M, LONGEST_S = 30.0, 3.0  # the tops of the plots of depth and of time to contact
_MAX_SHOTS, _MIN_OVERVIEW_SHOTS = 12, 24
_MAX_PAGE_SHOTS = 160  # keeps a page of 640x480 pictures under about 10 MB
_TOPICS = PREVIEW, EYES[0]  # the first is the quicker to read
_MAX_LINES = 12
_QUANTITY = re.compile(r"(?<![\w#])[-+]?\d[\d.,]* (?:ms|m/s|min|m|s|fps|skipped)\b")


def text_html(text: str) -> str:
    """Escapes a text, and keeps each number in it on one line with its unit."""
    return _QUANTITY.sub(r'<span class="whole">\g<0></span>', escape(text))


def lines_table(lines: Sequence[LogLine]) -> str:
    rows = (
        f'<tr class="{"urgent" * line.urgent}"><td>{line.time_s:.2f} s</td>'
        f"<td>{'To the pilot: ' * line.to_pilot}{text_html(line.text)}</td></tr>"
        for line in lines
    )
    return f"<table>{''.join(rows)}</table>"


def outcome_html(event: FlightEvent) -> str:
    """Renders what was done about an event, coloured by whether the aircraft moved."""
    if not event.alarm:
        return f'<p class="outcome">{"Marked by the pilot" if event.kind == "Mark" else "No alarm"}</p>'
    colour = "amber" if event.alarm.warned_only else "green"
    return f'<p class="outcome {colour}">{text_html(event.alarm.outcome)}</p>'


def event_section(timeline: FlightTimeline, event: FlightEvent) -> str:
    start_s, end_s = max(event.start_s - BEFORE_S, timeline.start_s), event.frames[-1].time_s
    chart = Chart(start_s, end_s)
    if timeline.flight.cameras.rig.baseline_m:
        chart.plot("Depth, m", [("", "blue", *timeline.between("depth", start_s, end_s))], 110, FARTHEST_M)
    contact = "", "amber", *timeline.between("contact", start_s, end_s)
    chart.plot("Time to contact, s", [contact], 110, LONGEST_S)
    lines = [line for line in timeline.lines if start_s <= line.time_s <= end_s + 4 * AFTER_S][:_MAX_LINES]
    threat = event.first.threat
    seen = describe(threat)
    if threat and threat.velocity_mps and not threat.fixed:
        seen += f", at {g.length(threat.velocity_mps):.1f} m/s"
    shaded = [(event.start_s, event.end_s)] * bool(event.alarm)
    shots = _choose_frames(timeline, event, _shots_for_each(timeline))
    return (
        f'<section class="card" id="{event.anchor}">'
        f"<h2>{event.name} <span>{text_html(f'at {event.start_s:.2f} s')}</span></h2>"
        f"{outcome_html(event)}<p>Frame {event.first.frame}: {text_html(seen)}.</p>"
        f'<div class="event">{_filmstrip(timeline, event.anchor, shots, event.start_s, True)}'
        f"<div>{LEGEND}{chart.html(shaded)}{lines_table(lines)}</div>"
        "</div></section>\n"
    )


def overview_section(timeline: FlightTimeline) -> str:
    """Renders pictures from the whole flight, or from around the time asked for."""
    shots, around_s = timeline.overview, timeline.around_s
    if around_s is None:
        used = _shots_for_each(timeline) * len(timeline.pictured)
        shots = spread(shots, max(_MAX_PAGE_SHOTS - used, _MIN_OVERVIEW_SHOTS))
    if not shots:
        note = "The recording holds no pictures; record.preview_hz sets how many it keeps."
        return f'<section class="card" id="pictures"><h2>Pictures</h2><p>{note}</p></section>\n'
    note = f"All {len(shots)} pictures that were kept."
    if len(shots) < timeline.picture_count:
        note = f"{len(shots)} of the {timeline.picture_count:,} pictures that were kept."
        if around_s is None:
            note += " For every picture near one time, add <code>--around SECONDS</code> to the command."
    title = "of the whole flight" if around_s is None else f"around {around_s:g} s"
    return (
        f'<section class="card overview" id="pictures"><h2>Pictures <span>{text_html(title)}</span></h2>'
        f"<p>{note}</p>{LEGEND}{_filmstrip(timeline, 'pictures', shots, around_s or 0.0, False)}</section>\n"
    )


def _shots_for_each(timeline: FlightTimeline) -> int:
    return min(_MAX_SHOTS, (_MAX_PAGE_SHOTS - _MIN_OVERVIEW_SHOTS) // max(len(timeline.pictured), 1))


def _filmstrip(
    timeline: FlightTimeline, name: str, frames: Sequence[TimelineFrame], first_s: float, relative: bool
) -> str:
    """Renders thumbnails, and enlarges the one at `first_s`. `relative` times count from it."""
    flight, (rig, _, camera_to_body) = timeline.flight, timeline.flight.cameras
    shots = [
        (each, data_url(downscaled(image)))
        for each in frames
        if (image := flight.picture(_TOPICS, each.time_s + timeline.origin_s, each.decision.frame))
        is not None
    ]
    if not shots:
        return '<p class="note">No pictures were recorded here.</p>'
    chosen = min(sum(frame.time_s < first_s for frame, _ in shots), len(shots) - 1)
    parts = []
    for index, (frame, url) in enumerate(shots):
        (time_s, decision, arrow), shot = frame, f"{name}-shot-{index}"
        overlay = overlay_of(decision, arrow, timeline.evidence_of(frame), rig, camera_to_body)
        opening = f'<svg class="shot{" alarm" * overlay.alarm}" viewBox="0 0 {rig.width} {rig.height}">'
        marks = "".join(f'<path class="{key}" d="{path}"/>' for key, path in svg_paths(overlay, rig).items())
        caption = describe(decision.threat)
        if decision.threat and not decision.threat.box:
            caption = f"out of view: {caption}"
        elif overlay.box and not overlay.measured:
            caption = f"predicted: {caption}"
        steps = (
            f'<label class="{side}" for="{name}-shot-{other}" title="{side.title()} picture"></label>'
            for side, other in (("previous", index - 1), ("next", index + 1))
            if 0 <= other < len(shots)
        )
        parts.append(
            f'<input type="radio" name="{name}" id="{shot}"{" checked" * (index == chosen)}>'
            f'<label for="{shot}">{opening}<image id="{shot}-image" width="{rig.width}" '
            f'height="{rig.height}" href="{url}"/>{marks}</svg>'
            f"{f'{time_s - first_s:+.2f}' if relative else f'{time_s:.1f}'} s</label>"
            f'<figure><div>{opening}<use href="#{shot}-image"/>{marks}</svg>{"".join(steps)}</div>'
            f"<figcaption><b>Frame {decision.frame}, {time_s:.2f} s</b>"
            f"<span>{text_html(caption)}</span></figcaption></figure>"
        )
    return f'<div class="film">{"".join(parts)}</div>'


def _choose_frames(timeline: FlightTimeline, event: FlightEvent, count: int) -> List[TimelineFrame]:
    """Chooses a few frames from before an event, most from while its object is in view, and a few after."""
    holds = timeline.flight.pictures.holds
    kept = [
        each
        for each in event.frames
        if any(holds(topic.name, each.time_s + timeline.origin_s) for topic in _TOPICS)
    ]
    boxed_s = [
        time_s
        for time_s, decision, _ in kept
        if decision.threat and decision.threat.box and event.start_s <= time_s <= event.end_s
    ]
    until_s = boxed_s[-1] if boxed_s and event.kind != "Mark" else math.inf
    before = [each for each in kept if each.time_s < event.start_s]
    during = [each for each in kept if event.start_s <= each.time_s <= until_s]
    after = [each for each in kept if each.time_s > until_s]
    lead = min(len(before), count // (2 if event.kind == "Mark" else 4))
    middle = min(len(during), count - lead - min(len(after), (count + 1) // 6))
    tail = min(len(after), count - lead - middle)
    # The frame just after the last of `during` would show nothing new.
    last = spread(after[::-1], tail + 1)[:tail][::-1]
    return spread(before, count - middle - tail) + spread(during, middle) + last
