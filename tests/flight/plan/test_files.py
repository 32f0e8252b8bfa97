"""Both ground stations' files."""

import json
import math
import random

import pytest
from flight.plans import HOME_DEG, plan_file, simple_items, waypoint_file
from jink.runtime.errors import InputError
from jink.runtime.flight.plan.files import parse_route, read_route
from jink.runtime.flight.plan.route import Route, Waypoint
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.sim.aircraft.autopilot_port import on_globe

SETTINGS = FlightSettings()
HERE = (16, 0, 0, 10)
ROWS = [
    (22, None, None, 8, 15),
    (16, 10, 0, 10.5, 3),
    (178, None, None, 0, 1, 4.5, -1),
    (19, 10, -20, 12, 7),
    (178, None, None, 0, 1, -2),
    (21, 0, 0, 0),
]
ROUTE = Route(
    (
        Waypoint(1, None, 8, 2),
        Waypoint(2, on_globe(10, 0), 10.5, 2, 3),
        Waypoint(4, on_globe(10, -20), 12, 4.5, 7),
        Waypoint(6, on_globe(0, 0), None, 2),
    ),
    "LAND",
)
TEXT = waypoint_file(ROWS)


def both(rows, frame=3):
    return waypoint_file(rows, frame=frame), plan_file(simple_items(rows, frame))


def survey(items):
    return {"type": "ComplexItem", "complexItemType": "survey", "TransectStyleComplexItem": {"Items": items}}


def older(item):
    return {**item, "params": [*item["params"][:3], None], "coordinate": item["params"][4:]}


@pytest.mark.parametrize(
    "text",
    [
        *both(ROWS),
        plan_file([*simple_items(ROWS[:1]), survey(simple_items(ROWS[1:4])), *simple_items(ROWS[4:])]),
        plan_file([older(item) for item in simple_items(ROWS)]),
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "\n# field 3\n" + TEXT.lower().replace("\n", " # note\n\n"),
        TEXT.replace("\t", "  "),
        TEXT.replace("\t", ", "),
        TEXT.replace("\t", ",").replace("110", "110,,,", 1) + ",,,\n",
        TEXT.replace("\t", ";").replace(".", ","),
        TEXT.replace(".", ","),
        "QGC WPL 120\n" + TEXT.split("\n", 2)[2],
    ],
    ids=range(12),
)
def test_every_spelling_is_the_same_route(tmp_path, text):
    (tmp_path / "plan").write_bytes(text.encode())
    assert read_route(str(tmp_path / "plan"), SETTINGS) == ROUTE


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((177, None, None, 0, 1, 3), "MAV_CMD_DO_JUMP"),
        ((206, None, None, 0, 20), "CAM_TRIGG_DIST"),
        ((82, 5, 5, 10), "SPLINE"),
        ((64999, 5, 5, 10), "command 64999"),
        ((22, None, None, 10), "takes off after"),
        ((16, None, None, 10), "no place"),
        ((16, 5, 5, 1.9), "altitude of 1.9 m"),
        ((16, 5, 5, 501), "altitude of 501 m"),
        ((16, 2100, 0, 10), "2100 m from the first"),
        ((16, 5, 5, 10, -1), "hold of -1"),
        ((16, 5, 5, 10, 0, 0, 4), "pass radius"),
        ((16, 5, 5, 10, 0, 0, 0, 90), "heading"),
        ((178, None, None, 0, 1, 12), "speed of 12"),
        ((178, None, None, 0, 2, 1), "other than the ground speed"),
    ],
)
def test_an_item_that_cannot_be_flown_as_written_is_named(row, cause):
    for text in both([HERE, row]):
        with pytest.raises(InputError, match=f"^item 2.*{cause}"):
            parse_route(text, SETTINGS)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (both([HERE], frame=10), "item 1.*above the terrain"),
        (both([HERE], frame=0), "item 1.*above sea level"),
        (both([HERE], frame=1), "item 1.*in frame 1"),
        (both([HERE, (20, None, None, 0), HERE]), "item 3.*after the return"),
        (both([HERE] * 501), "item 501.*limit of 500"),
        (both([]) + both([(22, None, None, 10)]), "no waypoint"),
        ([plan_file([survey([])]), plan_file([{"type": "ComplexItem"}])], "item 1.*holds no waypoints"),
        ([TEXT.replace("\t1\n2", "\t0\n2")], "item 1.*autocontinue"),
        ([TEXT.replace("\n2\t", "\n3\t")], r"item 3 \(line 4\): should be item 2"),
        ([TEXT.replace("0\t1\t0\t16", "0\t1\t3\t16")], "should be home"),
        ([TEXT.replace("\t19\t", "\t19.5\t")], "line 6: field 4"),
        ([TEXT[:-30]], "line 8: has 9 fields"),
        ([TEXT.replace("110", "100", 1)], "QGC WPL 100"),
        (["", "lat,lon\n1,2", "[]"], "neither"),
        ([plan_file([], version=2), plan_file([])[:-9], '{"a":' * 9999], "not a QGroundControl plan"),
    ],
    ids=range(15),
)
def test_a_file_that_cannot_be_flown_says_why(texts, cause):
    for text in texts:
        with pytest.raises(InputError, match=cause):
            parse_route(text, SETTINGS)


def test_a_large_or_absent_file_is_refused_by_name(tmp_path):
    (tmp_path / "large").write_bytes(b" " * (3 << 20))
    for name, cause in (("large", "larger than 2 MB"), ("absent", "no such file")):
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            read_route(str(tmp_path / name), SETTINGS)


def test_an_endless_value_gives_a_short_message_with_its_fix(tmp_path):
    (tmp_path / "plan").write_text("QGC WPL " + "9" * 100_000)
    with pytest.raises(InputError, match=r"plan: QGC WPL 9{142}\.\.\.9{,90} is not read; save it again"):
        read_route(str(tmp_path / "plan"), SETTINGS)


def test_any_route_comes_back_from_both_formats():
    rng = random.Random(0)
    for _ in range(200):
        rows = [
            (16, rng.uniform(-600, 600), rng.uniform(-600, 600), rng.randint(2, 500), rng.randint(0, 9))
            for _ in range(rng.randint(1, 8))
        ]
        wanted = [Waypoint(n, on_globe(*row[1:3]), row[3], 2.0, row[4]) for n, row in enumerate(rows, 1)]
        assert [parse_route(text, SETTINGS) for text in both(rows)] == [Route(tuple(wanted))] * 2


def damaged(rng):
    if rng.random() < 0.3:
        items = simple_items(ROWS)
        item = rng.choice(items)
        holder, key = rng.choice(((item, rng.choice(list(item))), (item["params"], rng.randrange(7))))
        holder[key] = rng.choice((None, "x\n", [], {}, True, -1, 1e308, 10**30, math.nan, [None] * 7))
        return plan_file(items)
    text = rng.choice((TEXT, TEXT, json.dumps(json.loads(both(ROWS)[1]))))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        junk = rng.choice(("", "9", "-", "\t", "\n", ",", '"', "e999", "\tnan\t", "\tinf\t", "\0", "é"))
        text = text[:at] + junk + text[at + rng.choice((0, 1, 1, 12)) :]
    return text


def test_damage_gives_one_line_or_a_route_within_the_limits():
    rng, read = random.Random(1), 0
    for _ in range(8000):
        try:
            route = parse_route(damaged(rng), SETTINGS)
        except InputError as error:
            assert "\n" not in str(error)
            continue
        read += 1
        for _, place, height_m, speed_mps, hold_s in route.waypoints:
            assert height_m is None or 2 <= height_m <= 500
            assert 0.3 <= speed_mps <= 5 and 0 <= hold_s <= 3600
            assert place is None or math.dist(place, [1e7 * at for at in HOME_DEG]) < 1e6
    assert 500 < read < 7500
