"""The report and the live view, in a real browser too."""

import json
import re
import socket

import numpy as np
import pytest
from jink.runtime.errors import InputError
from jink.runtime.perception.evidence import Evidence
from jink.runtime.perception.threat import Threat
from jink.runtime.record.flight.overlay import is_measured, place_inset
from jink.runtime.record.pages.charts import Chart
from jink.runtime.record.pages.server import listen
from jink.runtime.record.settings import ViewSettings
from perception.staged import RIG
from record.conftest import HOSTILE
from record.flights import FPS, START_S, THROW, ask, recorded

RED, GREEN, LEFT_EYE = (97, 97, 255), (140, 222, 74), (120, 100, 40)
UNKNOWN = "\N{EN DASH}"
BROKEN_NUMBERS = r"""(() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  let found = 0;
  while (walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(/\d[\d.,]*\d( (ms|m|s|fps)\b)?/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      found += range.getClientRects().length;
      if (range.getClientRects().length > 1) broken.push(match[0]);
    }
  }
  return [found, broken];
})()"""


def pixels(shot, colour):
    return int((np.abs(shot.astype(int) - colour).max(axis=2) < 8).sum())


def test_the_report_shows_the_dodge_in_chromium(dodge, jink, tmp_path, browser):
    page = tmp_path / "report.html"
    status, out, _ = jink("report", dodge[0], "-o", page, "--json")
    facts = json.loads(out)
    assert (status, facts["frames"], facts["alarms"], facts["acted"], facts["marks"]) == (0, 210, 1, 1, 1)
    assert facts["camera_faults_s"] == {HOSTILE: pytest.approx(0.8, abs=0.05)}
    assert f"\n{HOSTILE}: 0.8 s\n" in jink("report", dodge[0], "-o", page)[1]
    links = re.findall(r'(?:href|src)="([^"]*)', page.read_text())
    assert all(link.startswith(("#", "data:")) for link in links)
    browser.open(page.as_uri())
    for words in (
        "Time to contact",
        "Latency",
        "Dodged ",
        "Marked by the pilot",
        "To the pilot: dodging",
        HOSTILE,
    ):
        assert words in browser.text()
    assert not browser.errors and not browser.value("document.querySelectorAll('script, img').length")
    shown = "#alarm-1 input:checked + label + figure"
    picture = browser.look(shown)
    assert browser.text(f"{shown} b").startswith(f"Frame {dodge[1].alarms[0]},")
    assert pixels(picture, LEFT_EYE) > 150_000 and pixels(picture, RED) > 40 and pixels(picture, GREEN) > 100
    browser.value("document.querySelector('#alarm-1 label').click()")
    assert not pixels(browser.look(shown), GREEN)
    before = browser.text(f"{shown} b")
    browser.value(f"document.querySelector('{shown} .next').click()")
    assert browser.text(f"{shown} b") != before and "predicted, not measured" in browser.text("#alarm-1")


def assert_fits(browser, width):
    """Nothing needs scrolling sideways, and no number is split, or parted from its unit."""
    assert browser.value("document.documentElement.scrollWidth") <= width
    found, broken = browser.value(BROKEN_NUMBERS)
    assert found > 5 and broken == []


@pytest.mark.parametrize("width", [320, 390])
def test_the_report_fits_a_phone(dodge, jink, tmp_path, browser, width):
    assert jink("report", dodge[0], "-o", tmp_path / "a.html")[0] == 0
    browser.open((tmp_path / "a.html").as_uri(), width)
    browser.value("document.querySelector('details').open = true")
    assert_fits(browser, width)
    for name in ("alarm-1", "mark-1"):  # the mark is near the flight's end
        box = browser.value(f"document.querySelector('.span[href$={name}]').getBoundingClientRect().toJSON()")
        assert 0 < box["left"] < box["right"] - 3 < width - 3 and box["bottom"] < 600


def test_a_box_is_dashed_while_its_object_is_not_detected(jink, tmp_path):
    file, aside = tmp_path / "a.mcap", THROW._replace(end=(0, 0.25, 0))
    with recorded(file, "record.lossless=never", "record.preview_hz=30", balls=(aside,), act=False) as sortie:
        sortie.fly(1.8)
        hidden, sortie.stage.balls = sortie.number, ()
        sortie.fly(0.2)
    assert (
        sortie.alarms[0] < hidden and jink("report", file, "-o", tmp_path / "a.html", "--around", "2")[0] == 0
    )
    overview = (tmp_path / "a.html").read_text().partition('id="pictures"')[2]
    paths = {
        int(frame): dict(re.findall(r'class="([^"]*)" d="M([\d.-]+)', marks))
        for marks, frame in re.findall(r"<use [^>]*>(.*?)<b>Frame (\d+)", overview)
    }
    assert list(paths) == list(range(60))
    for frame in sortie.alarms:
        assert ("box" in paths[frame], "box predicted" in paths[frame]) == (frame < hidden, frame >= hidden)
    last = paths[hidden - 1]  # it passes on the right of the aircraft, from whose middle the arrow starts
    assert "arrow" not in last and float(last["pass"]) > float(last["arrow proposed"]) + 10


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("detections", [4.5, 209.5, 15, 10, 3]),  # cut by the picture's edge
        ("blobs", [9.5, 209.5, 10, 10, 3]),
        ("uav_boxes", [0, 200, 20, 20, 0.9]),
        ("looms", [5, 205, 4, 0, 0]),
    ],
)
def test_every_detector_can_vouch_for_a_box(name, row):
    threat, rows = Threat(True, (0, 200, 20, 20), None, 1.0), np.float32([[0] * 5, row])
    assert is_measured(threat, Evidence(**{name: rows}), RIG) and is_measured(
        threat, Evidence(verdict=threat), RIG
    )
    assert not is_measured(
        threat._replace(box=(0, 170, 20, 20)), Evidence(**{name: rows}, verdict=threat), RIG
    )


@pytest.mark.parametrize("box", [(20, 420, 30, 30), (590, 420, 30, 30), (150, 300, 40, 40)])
def test_the_inset_never_hides_a_small_object(box):
    middle, radius = place_inset(box, 640, 480)
    assert abs(middle - complex(box[0] + box[2] / 2, box[1] + box[3] / 2)) > radius + box[2]


def test_a_flight_without_alarms_shows_its_near_passes_and_its_pictures(jink, tmp_path):
    file, page = tmp_path / "a.mcap", tmp_path / "a.html"
    misses_m = [1.9, 1.3, 1.8, 1.4, 1.5, 1.6]
    balls = [
        THROW._replace(start=(8, side_m, 0.3), end=(0, side_m, 0), launch_s=START_S + 1 + 3 * number)
        for number, side_m in enumerate(misses_m)
    ]
    with recorded(file, "record.lossless=never", "record.preview_hz=10") as sortie:
        for ball in balls:
            sortie.stage.balls = (ball,)
            sortie.fly(3)
    assert not sortie.alarms and jink("report", file, "-o", page)[0] == 0
    text = re.sub(r"</?span[^>]*>", "", page.read_text())
    sections = text.split("<h2>Near pass ")[1:]
    assert [int(re.search(r"Frame (\d+)", each)[1]) // (3 * FPS) for each in sections] == [1, 2, 3, 4, 5]
    assert all('<path class="box" d="M' in each.partition("</section>")[0] for each in sections)
    assert "72 of the 180 pictures" in text and text.partition('id="pictures"')[2].count("data:image") == 72

    assert jink("report", file, "-o", page, "--around", "17")[0] == 0
    frames = re.findall(r"<b>Frame (\d+)", page.read_text().partition('id="pictures"')[2])
    assert list(map(int, frames)) == list(range(90, 540, 3))
    for time_s in ("60", "nan"):
        status, _, err = jink("report", file, "-o", page, "--around", time_s)
        assert status == 2 and "from 0 to 18.0 s" in err


def test_a_report_replaces_only_a_report(dodge, jink, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert jink("report", dodge[0])[0] == jink("report", dodge[0])[0] == 0
    (tmp_path / "dodge.html").write_text("mine")
    (tmp_path / "text.mcap").write_text("not a recording")
    for arguments, cause in (
        ([dodge[0]], "exists"),
        ([dodge[0], "-o", dodge[0]], ".html"),
        ([dodge[0], "-o", "no/a.html"], "folder"),
        (["absent.mcap"], "no such file"),
        (["text.mcap"], "not a recording"),
        (["."], "not a recording"),
    ):
        status, out, err = jink("report", *arguments)
        assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
    assert (tmp_path / "dodge.html").read_text() == "mine"


def test_a_report_of_a_torn_file_says_so(dodge, jink, tmp_path):
    whole, torn = dodge[0].read_bytes(), tmp_path / f"{HOSTILE}.mcap"
    torn.write_bytes(whole[: len(whole) * 3 // 4])
    status, out, _ = jink("report", torn, "-o", tmp_path / "a.html")
    assert status == 0 and "cut short" in out
    text = (tmp_path / "a.html").read_text()
    assert "cut short" in text and "<img" not in text


def test_an_hour_plots_as_small_as_a_minute_and_keeps_its_spike():
    times_s, values = np.arange(216_000) / 60, np.random.default_rng(0).random(216_000)
    values[100_001] = 9
    chart = Chart(0, 3600)
    chart.plot("", [("", "blue", times_s, values)], 100)
    path = re.search(r'line blue" d="([^"]*)', chart.html([]))[1]
    assert len(path) < 20_000 and min(map(float, re.findall(r" ([\d.]+)", path))) == 10


@pytest.fixture
def viewed():
    with recorded(None, "view.on=true", "view.port=0", live=True) as sortie:
        yield sortie


def test_the_view_is_on_loopback_and_only_gives(viewed):
    url = viewed.recorder.view_url
    assert url.startswith("http://127.0.0.1:") and ask(url, "/")[0] == 200
    assert [ask(url, method=method)[0] for method in ("POST", "PUT", "DELETE")] == [501] * 3
    assert ask(url, "/../view.py")[0] == ask(url, "/view.py")[0] == 404
    assert ask(url, Host="elsewhere.example")[0] == 403 and ask(url, Host="localhost:1")[0] == 200


def test_the_view_follows_an_alarm_a_failing_camera_and_a_stopped_jink_in_chromium(browser):
    def says(words, **events):
        browser.until(f"byId('status').innerText.includes('{words}')", lambda: sortie.fly(1 / 30, **events))

    def tiles():
        return browser.value("[...document.querySelectorAll('#health b')].map(each => each.innerText)")

    with recorded(None, "view.on=true", "view.port=0", live=True) as sortie:
        sortie.paced = True
        sortie.fly(2.2)
        browser.open(sortie.recorder.view_url, width=360)
        browser.until("byId('status').innerText.includes('has given nothing')")
        assert tiles() == [UNKNOWN] * 6 and not pixels(browser.look("#eyes"), LEFT_EYE)

        # From here on the page is not told how long the test keeps the loop waiting.
        browser.value(
            "Response.prototype.json = async function () {"
            "return {...JSON.parse(await this.text()), silent_s: 0} }"
        )
        browser.until("document.querySelectorAll('#eyes .arrow[d^=M], .horizon[d^=M]').length == 3")
        assert all(
            words in browser.text() for words in ("30.0 fps", "GUIDED", "dodging", "10 ms", "skew 2.0 ms")
        )
        assert browser.value("document.querySelectorAll('#eyes image[href^=data], #eyes .box').length") == 5
        picture = browser.look("#eyes figure:nth-child(1)")
        assert pixels(picture, LEFT_EYE) > 30_000 and pixels(picture, GREEN) > 40
        assert_fits(browser, 360)
        browser.value("scrollTo(0, document.body.scrollHeight)")
        assert browser.value("[scrollY > 300, byId('status').getBoundingClientRect().top]") == [True, 0]
        assert (
            browser.text("#status").startswith("DODGING ") and "where the object will pass" in browser.text()
        )

        sortie.fly(5)
        says("Ready to dodge")
        sortie.fly(0.6, HOSTILE, eyes=())
        browser.until(
            "byId('health').innerText.includes('0.0 fps') && !byId('health').innerText.includes('p99')"
        )
        assert tiles()[:3] == ["0.0 fps", UNKNOWN, UNKNOWN] and browser.text("#status small") == HOSTILE
        assert browser.text("#eyes").count("no picture") == 3 and not pixels(browser.look("#eyes"), LEFT_EYE)
        assert not browser.errors and not browser.value("document.images.length")
        says("Ready to dodge")
    browser.until("byId('status').innerText.includes('No answer')")
    assert tiles() == [UNKNOWN] * 6 and browser.text("#eyes").count("no picture") == 3
    assert "Dodged " in browser.text("#alarms")


def test_nothing_is_served_or_started_unless_asked_for():
    with recorded(None, live=True) as sortie:
        assert (sortie.recorder.view_url, sortie.recorder.process, sortie.world.interface.tap) == (None,) * 3


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(
        InputError, match=r"in use; change view\.port"
    ):
        listen(ViewSettings(port=taken.getsockname()[1]))
