"""The demo: its trials, their summary, and a picture of one dodge with and without jink."""

from pathlib import Path
from statistics import median
from typing import Any, Dict, List, Sequence, Set, Tuple

import cv2
import numpy as np

from ...loop import Outcome
from ...record.flight.messages import DECISION, EVIDENCE
from ...record.flight.overlay import inset_offset, is_measured, place_inset
from ...record.flight.reading import RecordedFlight
from ...settings import Settings
from ..aircraft.airframes import STOCK
from ..scenes.geometry import horizontal
from ..scenes.motion import AIRCRAFT_RADIUS_M, GROUND_M
from ..scenes.options import THREATS
from ..scenes.scene import Scene
from .closed_loop import DodgeTrial, FlightTrace, TrialSpec, fly, is_hit, run_trial, separations_m

TUNED = "copter-tuned"
PASSES = ("miss", "cross")


def demo_specs(first_seed: int, throws: int) -> List[TrialSpec]:
    """The demo's trials on consecutive seeds, none skipped: the throws, then the harmless passes."""
    kinds = ["lob"] * throws + list(PASSES)
    return [TrialSpec(kind, seed) for seed, kind in enumerate(kinds, first_seed)]


def demo_trial(settings: Settings, spec: TrialSpec) -> DodgeTrial:
    return run_trial(spec.scene(), (TUNED, STOCK) if spec.kind in THREATS else (TUNED,), settings)


def summarise(trials: Sequence[DodgeTrial]) -> Dict[str, Any]:
    """Totals the trials. Figures are for the tuned airframe unless they name the stock one."""
    throws = [trial for trial in trials if trial.hit]
    return {
        "throws": len(throws),
        "dodged": sum(not trial.results[TUNED].hit for trial in throws),
        "false_alarms": sum(trial.results[TUNED].false_alarms for trial in trials),
        "latency_ms": round(median(ms for trial in trials for ms in trial.results[TUNED].latencies_ms), 3),
        "airframe": TUNED,
        "stock_airframe": STOCK,
        "stock_dodged": sum(not trial.results[STOCK].hit for trial in throws),
    }


def trial_to_draw(trials: Sequence[DodgeTrial]) -> DodgeTrial:
    """Picks the dodged throw that was tracked for longest. The choice affects no figure."""
    return max(
        trials,
        key=lambda trial: (trial.hit, not trial.results[TUNED].hit, trial.results[TUNED].boxed_frames),
    )


Colour = Tuple[int, int, int]
_BACKGROUND, _PANEL, _GRID = (24, 18, 14), (42, 32, 26), (70, 56, 46)
_TEXT, _MUTED = (245, 240, 235), (175, 158, 145)
_RED, _GREEN, _AMBER = (85, 80, 255), (140, 225, 70), (60, 190, 255)
# Drawn at twice the size and shrunk, for anti-aliasing.
_GAP_PX, _STILLS, _STILL_PX = 24, 4, (640, 480)
_LEGEND = (
    "Box: the object.  Dot: the aircraft, from behind.  Cross: where the object passes.  Arrow: the dodge."
)
_PLOT_PX = (2 * _STILL_PX[0] + _GAP_PX, 800)


def draw_dodge(scene: Scene, airframe: str, settings: Settings, recording: Path) -> np.ndarray:
    """Flies the scene into the new file `recording`, and draws it in BGR."""
    outcomes: List[Outcome] = []

    def keep(outcome: Outcome) -> None:
        if outcome.frame and outcome.frame.time_s >= scene.objects[0].launch_s:
            frame = outcome.frame._replace(left=cv2.resize(outcome.frame.left, _STILL_PX), right=None)
            outcomes.append(outcome._replace(event=outcome.event._replace(frame=frame)))

    flight = fly(scene, [airframe], settings, keep, recording)[airframe]
    unmoved = flight._replace(track_m=scene.path.position(flight.times_s), alarms=[])
    view = _OrthographicView(scene, flight)
    plots = [
        _draw_plot(scene, unmoved, view, "Without jink"),
        _draw_plot(scene, flight, view, f"With jink, {airframe}"),
    ]
    measured = _measured_frames(RecordedFlight(recording))
    stills = [
        _draw_still(scene, each, each.number in measured) for each in _pick_stills(outcomes, flight, measured)
    ]
    rows = [_row(stills), _row(plots)]
    page = np.vstack([_padded(rows[0], 0, 64 + _GAP_PX, 0, 0), rows[1]])
    _put_text(page, _LEGEND, (18, len(rows[0]) + 48), 24, _MUTED)
    page = _padded(page, _GAP_PX, _GAP_PX, _GAP_PX, 0)
    return cv2.resize(page, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _padded(image: np.ndarray, top: int, bottom: int, left: int, right: int) -> np.ndarray:
    return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=_BACKGROUND)


def _row(images: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([_padded(image, 0, 0, 0, _GAP_PX) for image in images])


def _put_text(image: np.ndarray, text: str, position: Any, height_px: int, colour: Colour) -> None:
    scale = height_px / cv2.getTextSize("H", cv2.FONT_HERSHEY_SIMPLEX, 1, 2)[0][1]
    cv2.putText(image, text, _pixel(position), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 2, cv2.LINE_AA)


def _pixel(point: Any) -> Tuple[int, int]:
    return round(float(point[0])), round(float(point[1]))


def _line(image: np.ndarray, points: Any, colour: Colour, width_px: int) -> None:
    cv2.polylines(image, [np.multiply(points, 16).astype(np.int32)], False, colour, width_px, cv2.LINE_AA, 4)


def _measured_frames(recorded: RecordedFlight) -> Set[int]:
    """The frames whose box was measured, and not predicted."""
    evidence = {entry.sequence: found for entry, found in recorded.messages(EVIDENCE.name)}
    return {
        decision.frame
        for _, decision in recorded.messages(DECISION.name)
        if decision.threat and is_measured(decision.threat, evidence[decision.event], recorded.cameras.rig)
    }


def _pick_stills(outcomes: List[Outcome], flight: FlightTrace, measured: Set[int]) -> List[Outcome]:
    """Picks frames from the first alarm until the object leaves the view, or else from the whole flight."""
    detected = [outcome for outcome in outcomes if outcome.number in measured.intersection(flight.boxed)]
    stills = detected if len(detected) >= _STILLS else outcomes
    return [stills[int(index)] for index in np.linspace(0, 0.85 * len(stills), _STILLS)]


def _draw_still(scene: Scene, outcome: Outcome, measured: bool) -> np.ndarray:
    """Draws a frame with its box, if that was `measured`, and an inset of the miss and the dodge."""
    assert outcome.frame
    image, threat, direction = outcome.frame.left.copy(), outcome.threat, outcome.reaction.direction
    caption = f"{outcome.frame.time_s - scene.objects[0].launch_s:.2f} s after the throw"
    box = None
    if threat and threat.box and measured:
        x, y, width, height = box = np.multiply(threat.box, _STILL_PX[0] / scene.rig.width).tolist()
        corners = _pixel((x - 8, y - 8)), _pixel((x + width + 8, y + height + 8))
        for colour, width_px in ((_BACKGROUND, 9), (_RED if threat.alarm else _AMBER, 5)):
            cv2.rectangle(image, *corners, colour, width_px)
        caption += "" if threat.depth_m is None else f", {threat.depth_m:.1f} m away"
    passing = inset_offset(threat) if threat else None
    centre, radius_px = place_inset(box, *_STILL_PX)
    middle = np.array([centre.real, centre.imag])
    if direction or passing:
        cv2.circle(image, _pixel(middle), round(radius_px), _BACKGROUND, -1, cv2.LINE_AA)
        cv2.circle(image, _pixel(middle), 12, _TEXT, -1, cv2.LINE_AA)
    if direction:
        tip = middle + radius_px * np.array(direction[1:])
        cv2.arrowedLine(image, _pixel(middle), _pixel(tip), _GREEN, 8, cv2.LINE_AA, tipLength=0.3)
    if threat and passing:
        position = _pixel(middle + radius_px * np.array(passing[1:]))
        colour = _RED if threat.alarm else _AMBER
        cv2.drawMarker(image, position, colour, cv2.MARKER_TILTED_CROSS, 24, 6, cv2.LINE_AA)
    image = cv2.copyMakeBorder(image, 0, 64, 0, 0, cv2.BORDER_CONSTANT, value=_PANEL)
    _put_text(image, caption, (18, _STILL_PX[1] + 42), 26, _TEXT)
    return image


class _OrthographicView:
    """Projects from beside the throw, on whichever bearing shows the miss distance best."""

    def __init__(self, scene: Scene, flight: FlightTrace) -> None:
        body = scene.objects[0]
        path_m = body.position(np.linspace(body.launch_s, body.contact_s + 0.1, 80))
        aircraft_m = flight.track_m[separations_m(body, flight).argmin()]
        self.bearing_rad = np.arctan2(path_m[0, 1], path_m[0, 0])
        self._axes = max(
            (self._axes_along(self.bearing_rad + np.radians(turn)) for turn in (-70, -50, 50, 70)),
            key=lambda axes: np.linalg.norm((path_m - aircraft_m) @ axes, axis=1).min(),
        )
        solid_m = np.vstack([path_m, aircraft_m + 0.5, aircraft_m - 0.5])
        flat_m = np.vstack([solid_m, _shadow(solid_m)]) @ self._axes
        low, high = flat_m.min(axis=0), flat_m.max(axis=0)
        self.px_per_m = float(np.min(np.subtract(_PLOT_PX, (260, 210)) / (high - low)))
        self._origin_px = np.divide(_PLOT_PX, 2) + np.array([0, 45]) - self.px_per_m * (low + high) / 2

    @staticmethod
    def _axes_along(bearing_rad: float) -> np.ndarray:
        dip_rad = np.radians(16)
        down = np.array([0, 0, np.cos(dip_rad)]) - np.sin(dip_rad) * horizontal(bearing_rad)
        return np.c_[horizontal(bearing_rad + np.pi / 2), down]

    def __call__(self, points_m: Any) -> np.ndarray:
        return self._origin_px + self.px_per_m * (np.asarray(points_m) @ self._axes)


def _shadow(points_m: np.ndarray) -> np.ndarray:
    return points_m * (1, 1, 0) + (0, 0, GROUND_M)


def _draw_plot(scene: Scene, flight: FlightTrace, view: _OrthographicView, title: str) -> np.ndarray:
    """Plots the object's and the aircraft's paths up to their closest approach."""
    image, body = np.full((_PLOT_PX[1], _PLOT_PX[0], 3), _PANEL, np.uint8), scene.objects[0]
    separations = separations_m(body, flight)
    nearest = int(separations.argmin())
    hit, nearest_s = is_hit(body, separations[nearest]), flight.times_s[nearest]
    colour, aircraft_m = _RED if hit else _GREEN, flight.track_m[nearest]

    along, across = horizontal(view.bearing_rad), horizontal(view.bearing_rad + np.pi / 2)
    length_m = int(np.linalg.norm(body.position(0.0)[:2])) + 2
    for metre in range(-2, length_m + 1):
        _line(image, view(_shadow(metre * along + np.outer((-3, 3), across))), _GRID, 2)
    for metre in range(-3, 4):
        _line(image, view(_shadow(metre * across + np.outer((-2, length_m), along))), _GRID, 2)
    path_m = body.position(np.linspace(body.launch_s, nearest_s, 100))
    _line(image, view(_shadow(path_m)), _BACKGROUND, 6)
    for point_m in (path_m[0], aircraft_m):
        _line(image, view([point_m, _shadow(point_m)]), _GRID, 3)

    centre, radius_px = _pixel(view(aircraft_m)), round(AIRCRAFT_RADIUS_M * view.px_per_m)
    cv2.circle(image, centre, radius_px, (np.add(colour, np.multiply(_PANEL, 3)) / 4).tolist(), -1)
    cv2.circle(image, centre, radius_px, colour, 4, cv2.LINE_AA)
    if flight.alarms:
        cv2.circle(image, _pixel(view(flight.track_m[0])), radius_px, _MUTED, 2, cv2.LINE_AA)
        _line(image, view(flight.track_m[: nearest + 1 : 10]), colour, 6)
    _draw_copter(image, view, aircraft_m)

    if not hit:
        _line(image, view(body.position(np.linspace(nearest_s, body.contact_s + 0.15, 20))), _MUTED, 2)
    _line(image, view(path_m), _AMBER, 3)
    for point in view(body.position(np.arange(body.launch_s, nearest_s, 0.1))):
        cv2.circle(image, _pixel(point), 6, _AMBER, -1, cv2.LINE_AA)
    cv2.circle(image, _pixel(view(path_m[-1])), round(body.radius_m * view.px_per_m), _AMBER, -1, cv2.LINE_AA)
    if flight.alarms:
        alarm_s = flight.alarms[0][0]
        alarm_px = view(body.position(alarm_s))
        cv2.circle(image, _pixel(alarm_px), 16, _RED, 5, cv2.LINE_AA)
        outside_px = -120 if alarm_px[0] < centre[0] else 24
        _put_text(image, "alarm", alarm_px + np.array([outside_px, -16]), 26, _RED)

    _put_text(image, title, (32, 62), 38, _TEXT)
    _put_text(
        image,
        f"{'hit' if hit else 'dodged'}: {separations[nearest]:.2f} m between centres",
        (32, 112),
        30,
        colour,
    )
    _put_text(image, "dots 0.1 s apart, grid 1 m", (32, _PLOT_PX[1] - 24), 22, _MUTED)
    return image


def _draw_copter(image: np.ndarray, view: _OrthographicView, centre_m: np.ndarray) -> None:
    rotor_m = 0.11 * np.array([horizontal(angle) for angle in np.linspace(0, 2 * np.pi, 25)])
    for arm in range(4):
        motor_m = centre_m + 0.22 * horizontal(np.pi / 4 + arm * np.pi / 2)
        hub_m = motor_m - (0, 0, 0.05)
        _line(image, view([centre_m, motor_m, hub_m]), _TEXT, 4)
        _line(image, view(hub_m + rotor_m), _TEXT, 2)
    cv2.circle(image, _pixel(view(centre_m)), round(0.05 * view.px_per_m), _TEXT, -1, cv2.LINE_AA)
