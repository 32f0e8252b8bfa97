"""The terminal, the live view and the report give one account of a flight, and it is what was flown."""

import html
import io
import json
import math
import re
from contextlib import redirect_stdout

import pytest
from flying import WALL, throw
from jink.runtime.cli.outcomes import print_summary
from jink.runtime.flight.vehicle import Reaction
from jink.runtime.perception.threat import Threat
from jink.runtime.record.flight.alarms import AlarmLog, DodgeArrow, describe, direction_words
from jink.runtime.record.flight.reading import read_flight
from jink.runtime.sim.scenes.geometry import rotation_matrix
from record.flights import START_S, STORED, recorded, state_at

LEFT, RIGHT, UP = (0, -1, 0), (0, 1, 0), (0, 0, -1)
WATCHING = "Watching, but will not dodge"
LATCHED = r"\(3 dodges in 30 s[^)]*\)"


def coming(start_s, end_s, escape, ttc_s=0.6):
    return start_s, end_s, throw(escape, ttc_s)


# Each flight's settings; its alarms, from and to a time; and what must be told of each.
FLIGHTS = {
    # 0.1.0 reported four dodges here, as the second object is lost for a while as its dodge is flown.
    "an alarm that returns within its dodge": (
        {},
        [
            coming(0.5, 0.8, RIGHT),
            *(coming(4, 4.2, LEFT, 1.1), coming(4.8, 5, RIGHT, 0.2)),
            *(coming(8, 8.3, RIGHT), coming(11.5, 11.8, LEFT)),
        ],
        [
            "Dodged right",
            "Dodged left",
            r"No new dodge \(already dodging left\)",
            "Dodged right",
            f"No dodge {LATCHED}; would go left",
        ],
    ),
    "an alarm that flickers, and changes its escape": (
        {},
        [coming(0.5, 0.6, RIGHT), coming(0.7, 0.8, LEFT), coming(0.9, 1, LEFT)],
        ["Dodged right"],
    ),
    "a second dodge during the brake": (
        {},
        [coming(0.5, 0.7, RIGHT, 0.3), coming(1.4, 1.6, UP)],
        ["Dodged right", "Dodged .*up"],
    ),
    "a second dodge with no frame of braking before it": (
        {},
        [coming(0.5, 0.7, RIGHT), coming(0.8, 2.8, UP)],
        ["Dodged right; then dodged (?!right$).*"],
    ),
    "a wall during a dodge": (
        {},
        [coming(0.5, 0.7, RIGHT), (0.7, 1.0, WALL), (3.5, 3.7, WALL)],
        ["Dodged right; then braked", r"No new brake \(already holding\)"],
    ),
    "warning only": (
        {"act": False},
        [coming(0.5, 0.6, RIGHT), coming(0.7, 1, LEFT), (2, 2.3, WALL)],
        [r"No dodge \(.*warn.*\); would go right", r"No brake \(.*warn.*\)"],
    ),
}


def latest_state(sortie):
    return state_at(sortie.recorder.view_url, lambda state: state.get("frame") == sortie.number - 1)


def in_terminal(text):
    """Each alarm's frame, what was seen and what was done; and the totals."""
    alarms = []
    for frame, line in re.findall(r"(?m)^ *[\d.]+ s  frame (\d+): (.*)$", text):
        if line.startswith("then "):
            alarms[-1][2] += f"; {line}"
        else:
            alarms.append([int(frame), *line[len("ALARM, ") :].split(". ", 1)])
    return alarms, [
        int(count) for count in re.search(r"alarms: (\d+), dodges: (\d+), brakes: (\d+)", text).groups()
    ]


def in_report(jink, file, page):
    status, out, _ = jink("report", file, "-o", page, "--json")
    assert status == 0
    text = re.sub(r"</?span[^>]*>", "", page.read_text())
    found = re.findall(
        r"<h2>Alarm [^<]*</h2><p[^>]*>([^<]*)</p><p>Frame (\d+): (.*?)(?:, at [^<]*)?\.</p>", text
    )
    alarms = [[int(frame), seen, html.unescape(done)] for done, frame, seen in found]
    totals = [json.loads(out)[name] for name in ("alarms", "dodges", "brakes")]
    assert f"Alarms<b>{totals[0]}</b>" in text and f"Dodges flown<b>{totals[1]}</b>" in text
    return alarms, totals


@pytest.mark.parametrize("name", FLIGHTS)
def test_the_terminal_the_view_and_the_report_tell_what_was_flown(name, jink, tmp_path):
    flight, script, expected = FLIGHTS[name]
    file, viewed = tmp_path / "a.mcap", ("view.on=true", "view.port=0", "record.lossless=never")
    with recorded(file, *viewed, "record.preview_hz=0", balls=(), live=True, **flight) as sortie:
        sortie.paced = True
        sortie.stage.reflex.step = lambda frame, _: next(
            (threat for start_s, end_s, threat in script if start_s <= frame.time_s - START_S < end_s), None
        )
        sortie.fly(script[-1][1] + 0.3)
        state = latest_state(sortie)
    alarms, totals = in_report(jink, file, tmp_path / "a.html")
    assert len(alarms) == len(expected), alarms
    assert all(re.fullmatch(pattern, done) for pattern, (_, _, done) in zip(expected, alarms)), alarms
    said = sortie.world.said
    assert totals[:2] == [len(expected), said.count("dodging")]
    assert totals[2] == sum("braked" in done.lower() for _, _, done in alarms)
    assert bool(sortie.world.moves()) == bool(totals[1] + totals[2])

    with redirect_stdout(io.StringIO()) as terminal:
        print_summary(sortie.outcomes, None)
    assert in_terminal(terminal.getvalue()) == (alarms, totals)

    assert [state[name] for name in ("alarms", "dodges", "brakes")] == totals
    assert [[seen, done] for _, _, done, seen, _ in state["recent_alarms"][::-1]] == [
        each[1:] for each in alarms
    ]


@pytest.mark.parametrize(
    ("act", "expected"),
    [
        (True, ["Ready to dodge", "DODGING right", "DODGED right", "DODGED right", "Ready to dodge"]),
        (False, [WATCHING, *["ALARM: WARNING ONLY"] * 3, WATCHING]),
    ],
)
def test_the_banner_tells_a_dodge_from_a_warning_and_keeps_the_direction_flown(act, expected):
    """The escape turns round, and the alarm outlasts the push."""
    headlines = []
    script = (0.5, None), (0.1, throw(RIGHT, 0.1)), (2.2, throw(LEFT, 0.1)), (3, None), (1.2, None)
    with recorded(None, "view.on=true", "view.port=0", balls=(), live=True, act=act) as sortie:
        for span_s, threat in script:
            sortie.stage.reflex.step, sortie.paced = lambda *_, threat=threat: threat, True
            sortie.fly(span_s)
            headlines.append(latest_state(sortie)["banner"][1])
    assert headlines == expected


def test_a_replay_tells_the_same_as_the_report_and_as_the_flight(dodge, jink, tmp_path):
    file, sortie = dodge
    told = in_report(jink, file, tmp_path / "a.html")
    assert told[1] == [1, 1, 0] and in_terminal(jink("replay", file)[1]) == told
    east_m = sortie.world.autopilot.copter.state.position_m[1]
    assert abs(east_m) > 0.5 and ("right" if east_m > 0 else "left") in told[0][0][2]


@pytest.mark.parametrize("name", ["recording-1.mcap", "recording-late-camera-1.mcap"])
def test_a_recording_of_the_first_release_is_reported_with_its_own_decisions(name, jink, tmp_path):
    file = STORED.with_name(name)
    first = next(each for each in read_flight(file) if each.reaction.acted)
    alarms, totals = in_report(jink, file, tmp_path / "a.html")
    assert alarms == [
        [first.frame, describe(first.threat), f"Dodged {direction_words(first.reaction.direction)}"]
    ]
    assert totals == [1, 1, 0] and '<path class="box" d="M' in (tmp_path / "a.html").read_text()


def test_an_aircraft_that_tilts_in_its_dodge_has_still_flown_one():
    alarm_log = AlarmLog()
    for frame in range(3):
        attitude = rotation_matrix((0.6 * frame, 0, 0))
        reaction = Reaction("dodge", True, tuple((RIGHT @ attitude).tolist()))
        alarm_log.update(frame / 3, frame, throw(), reaction, attitude)
        assert alarm_log.arrow == DodgeArrow(reaction.direction, True)
    assert (alarm_log.dodges, alarm_log.alarm.outcome) == (1, "Dodged right")
    alarm_log.update(60, 3, throw(), reaction, attitude)  # the recording has a hole
    assert (alarm_log.alarms, alarm_log.dodges) == (2, 2)


def test_a_refusal_is_told_once_and_never_names_a_direction_after_a_dodge():
    alarm_log, arrows = AlarmLog(), []
    stale, full = Reaction("dodge", False, LEFT, "stale"), Reaction("none", False, None, "no room")
    turned_round = stale._replace(direction=UP)
    for frame, reaction in enumerate([stale, turned_round, Reaction("dodge", True, RIGHT), full, full]):
        alarm_log.update(frame / 30, frame, throw(LEFT), reaction)
        arrows.append(alarm_log.arrow)
    assert arrows == [DodgeArrow(LEFT, False), DodgeArrow(LEFT, False), DodgeArrow(RIGHT, True), None, None]
    assert alarm_log.alarm.outcome == (
        "No dodge (stale); would go left; then dodged right; then no further dodge (no room)"
    )
    assert alarm_log.counts == {"alarms": 1, "acted": 1, "warned_only": 0, "dodges": 1, "brakes": 0}


def test_a_brake_is_counted_unless_it_ends_a_dodge():
    alarm_log, brake = AlarmLog(), Reaction("brake", True)
    for time_s, reaction in enumerate([brake, brake, Reaction("dodge", True, UP), brake]):
        alarm_log.update(time_s / 30, 0, throw(), reaction)
    assert (alarm_log.alarm.outcome, alarm_log.brakes) == ("Braked; then dodged up", 1)


@pytest.mark.parametrize(
    ("threat", "words"),
    [
        (throw(miss_m=(0, 0.3, 0.2)), "4.0 m away, 1.00 s to contact, passing 0.36 m right and below"),
        (throw(miss_m=(0, 0.01, 0)), "4.0 m away, 1.00 s to contact, dead on"),
        (throw(miss_m=(0, math.nan, 0)), "4.0 m away, 1.00 s to contact"),
        (WALL, "fixed obstacle, 4.0 m away, 1.00 s to contact"),
        (Threat(True, None, None, 0.5, RIGHT), "0.50 s to contact, passing on the left"),
        (Threat(True, None, None, None, UP), "distance unknown"),
    ],
)
def test_what_was_seen_is_put_in_words(threat, words):
    assert describe(threat) == words
