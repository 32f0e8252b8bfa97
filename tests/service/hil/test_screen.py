"""`jink hil --stimulus screen`, with the real page in Chromium and screenshots of it for frames.

The page, its server and the camera share a made-up clock that moves with each frame, so a loaded machine
changes nothing that the detector sees.
"""

import json
import time
from collections import deque
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import pytest
from jink.runtime.camera.frame import Frame, FrameEvent
from jink.runtime.camera.live.device import CameraMode
from jink.runtime.camera.probe import ProbeResult
from jink.runtime.cli.main import main
from jink.runtime.service.doctor.checks import fail, ok
from jink.runtime.service.hil import bench_test, page, screen
from jink.runtime.sim.scenes.geometry import centred_rig

WIDTH, HEIGHT = 320, 240
REFRESH_S, FRAME_S = 1 / 60, 1 / 23  # the camera is at no fixed phase to the screen
SCREEN_DELAY_S = 2.5 * REFRESH_S
# `refreshUntil` gives what is on the stage, so that a screenshot is needed only when that changes.
STEPPED_CLOCK = f"""{{
  let nowMs = 0, wanted = [], fetching;
  const realFetch = fetch;
  performance.now = () => nowMs;
  requestAnimationFrame = (draw) => wanted.push(draw);
  fetch = (...request) => fetching = realFetch(...request).then(async (response) => {{
    const body = await response.text();
    return {{ status: response.status, json: () => JSON.parse(body) }};
  }});
  refreshUntil = async (untilMs) => {{
    while (nowMs + {1000 * REFRESH_S} <= untilMs) {{
      nowMs += {1000 * REFRESH_S};
      wanted.splice(0).forEach((draw) => draw(nowMs));
    }}
    await fetching?.catch(() => {{}});
    return [nowMs / 1000, document.getElementById("stage").outerHTML];
  }};
}}"""


class FedBack:
    """A feed whose camera looks at the browser. `view` turns the screen's picture into the eyes'."""

    mask = fault = None

    def __init__(self, browser, view, delay_s=0.0, assumed_ms=0.0, baseline_m=0.0):
        self.rig = centred_rig(WIDTH, HEIGHT, 230, baseline_m)
        self.granted = [CameraMode("fed back", WIDTH, HEIGHT, delay_ms=assumed_ms)]
        self.browser, self.page, self.view, self.texts = browser, None, view, []
        self._lag_s, self._assumed_s = SCREEN_DELAY_S + delay_s, assumed_ms / 1000
        self._time_s, self._stage, self._in_transit = 0.0, None, deque()

    def monotonic(self):
        """Of the board, which was started before the browser."""
        return 5000 + self._time_s

    def sleep(self, duration_s):
        """The page's clock stands at a refresh, so the board's does too while it answers."""
        until_s = self._time_s + duration_s
        self._time_s = until_s // REFRESH_S * REFRESH_S
        stage = self.browser.value(f"window.refreshUntil?.({1000 * self._time_s + 0.01})")
        self._time_s = until_s
        return stage and stage[1]

    def __enter__(self):
        self.browser.open(self.page.address)
        self.browser.screen(2 * WIDTH, 2 * HEIGHT)
        self.browser.value(STEPPED_CLOCK + "document.getElementById('start').click()")
        return self

    def __exit__(self, *_):
        pass

    def waiting(self):
        return ()

    def __iter__(self):
        while True:
            if (stage := self.sleep(FRAME_S)) != self._stage:
                self._stage, shot = stage, self.browser.screen(2 * WIDTH, 2 * HEIGHT)
                self._picture = cv2.resize(shot, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
                self.texts.append(self.browser.value("document.getElementById('text')?.innerText"))
            self._in_transit.append((self.monotonic() + self._lag_s, self.view(self, self._picture)))
            if self._in_transit[0][0] <= self.monotonic():
                stamp_s, eyes = self._in_transit.popleft()
                frame = Frame(stamp_s - self._assumed_s, *eyes)
                yield FrameEvent(0, time.monotonic(), frame, age_s=self._assumed_s)


def upright(_, picture):
    return picture, None


@pytest.fixture
def hil(browser, monkeypatch, tmp_path, capsys):
    """Runs the command, and gives its failures, its findings by check, and the camera."""

    def run(view, *arguments, **camera):
        feed = FedBack(browser, view, **camera)

        def serve(port):
            feed.page = page.StimulusPage(port)
            return feed.page

        monkeypatch.setattr(page, "time", feed)
        monkeypatch.setattr(screen, "_STEP_AWAY_S", 0.1)
        monkeypatch.setattr(bench_test, "StimulusPage", serve)
        monkeypatch.setattr(bench_test, "_MIN_TIMED_S", 0)
        monkeypatch.setattr(bench_test, "open_feed", lambda *_, **__: feed)
        monkeypatch.setattr(bench_test, "probe", lambda *_, **__: ProbeResult([], [], [], feed.rig, 23, 0))
        # The network has a thread of its own, on the real clock.
        fixed = ["--stimulus", "screen", "--port", "0", "--set", "detector.network=false", "--json"]
        with pytest.raises(SystemExit):
            main(["hil", "/dev/video70", *fixed, "-o", str(tmp_path / "report.txt"), *arguments])
        lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()[:-1]]
        # No autopilot is named, and how quickly the board decides is a matter of the real clock.
        lines = [line for line in lines if line["check"] != "link" and "to setpoint" not in line["text"]]
        told = "\n".join(f"{line['level']} {line['text']}; {line['fix']}" for line in lines)
        return [line["text"] for line in lines if line["level"] == "fail"], told, feed

    return run


def advised_ms(told):
    return int(told.partition("`delay_ms = ")[2].partition("`")[0])


def test_a_working_camera_passes_every_trial_and_has_its_delay_measured(hil, browser):
    failures, told, feed = hil(upright, "--trials", "4", delay_s=0.12, assumed_ms=50)
    assert not failures and "4 of 4 stimuli were dodged" in told and "4 of 4 dodges led away" in told
    assert advised_ms(told) == pytest.approx(120, abs=8)
    assert any("Trial 4 of 4" in text and "Last: aimed left: dodged" in text for text in feed.texts)
    assert "4 of 4 stimuli" in browser.text("#result") and "delay_ms" in browser.text("#result")
    assert not [error for error in browser.errors if "exceptionDetails" in error]


def test_a_pair_is_tested_with_its_left_eye_and_shows_that_it_hangs_upside_down(hil):
    def flat_screen(_, picture):
        turned = cv2.flip(picture, -1)
        return turned, np.roll(turned, -70, axis=1)

    failures, told, _ = hil(flat_screen, "--trials", "2", "--side-by-side", baseline_m=0.12, delay_s=0.02)
    assert failures == ["0 of 2 dodges led away from the stimulus"] and "2 of 2 stimuli" in told
    assert advised_ms(told) == pytest.approx(20, abs=8) and "the left eye was tested alone" in told


def test_a_camera_that_faces_away_fails_before_any_trial(hil, browser):
    rng = np.random.default_rng(0)
    failures, _, _ = hil(lambda _, picture: (np.full_like(picture, rng.integers(90, 110)), None))
    assert failures == ["the camera does not see the screen flash"]
    assert browser.text("#verdict") == "FAIL" and failures[0] in browser.text("#result")


def test_a_page_that_is_closed_fails(hil, browser):
    def closing_soon(feed, picture):
        if feed.texts[-1] == "Timing the camera.":
            browser.open("about:blank")
        return picture, None

    assert hil(closing_soon)[0] == ["the page was closed or hidden"]


def test_a_real_false_alarm_fails(hil, monkeypatch):
    """Something else comes at the camera while the page is still empty."""
    monkeypatch.setattr(screen, "_STILL_S", 2.0)
    frames = iter(range(10**6))

    def with_an_intruder(feed, picture):
        if "Trial" in feed.texts[-1]:
            radius = round(7 / max(1 - max(next(frames) * FRAME_S - 0.9, 0) / 1.2, 0.05))
            picture = cv2.circle(picture.copy(), (160 + radius // 2, 120), radius, (30, 30, 30), -1)
        return picture, None

    failures, _, _ = hil(with_an_intruder, "--trials", "1")
    assert failures == ["0 of 1 stimuli were dodged (a false alarm before the stimulus)"]


@pytest.mark.parametrize("level", ["ok", "fail"])
def test_the_result_stays_text_and_fits_a_phone(browser, level):
    text = "<b>gst:" + "x" * 200
    with closing(page.StimulusPage(0)) as served:
        browser.open(served.address, width=360)
        assert "propellers off" in browser.text()
        served.show(page.Cue(findings=[("cameras", ok(text) if level == "ok" else fail(text, "mend it"))]))
        browser.value("document.getElementById('start').click()")
        browser.until("!document.getElementById('result').hidden")
    assert text in browser.text() and browser.text("#verdict") == {"ok": "PASS", "fail": "FAIL"}[level]
    assert browser.value("document.documentElement.scrollWidth") <= 360


def test_only_the_first_page_to_start_is_heard():
    def status(body, kind="application/json"):
        request = Request(served.address + "report", body, {"Content-Type": kind})
        try:
            with build_opener(ProxyHandler({})).open(request) as response:
                return response.status
        except HTTPError as error:
            return error.code

    with closing(page.StimulusPage(0)) as served:
        assert served.address.startswith("http://127.0.0.1:")
        assert [status(b"{"), status(b'{"page": 1}'), status(b'{"page": "a"}', "text/plain")] == [400] * 3
        assert not served.started
        assert [status(b'{"page": "%c"}' % name) for name in b"aba"] == [200, 409, 200]
