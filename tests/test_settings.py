from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.runtime.errors import InputError
from jink.runtime.record.settings import MAX_QUOTA_MB
from jink.runtime.service.boot import SPARE_SECTIONS
from jink.runtime.settings import (
    REFLEX_SECTIONS,
    Settings,
    allowed,
    declarations,
    link_settings,
    load_leniently,
    load_settings,
    with_current_table,
)


def config(folder, text):
    (folder / "jink.toml").write_bytes(text.encode())
    return folder / "jink.toml"


def test_defaults():
    assert load_settings(None, [], {}) == Settings()


def test_flags_beat_assignments_which_beat_the_file(tmp_path):
    path = config(tmp_path, "\ufeffversion = 1\r\n[camera]\r\nfps = 10\r\nside_by_side = true\r\n")
    assert load_settings(path, [], {"camera.fps": None}).camera.fps == 10
    assert load_settings(path, ["camera.fps=20"], {}).camera.fps == 20
    camera = load_settings(path, ["camera.fps=20"], {"camera.fps": 30.0}).camera
    assert (camera.fps, camera.side_by_side) == (30, True)


def test_keys_and_choices_may_be_in_any_letter_case(tmp_path):
    clean = "version = 1\n[detector]\nbackend = 'cpu'\nname = 'mono'\n[flight]\nmodes = ['LOITER', 'AUTO']"
    expected = load_settings(config(tmp_path, clean), ["camera.mask=Props.PNG", "camera.lens=fisheye"])
    typed = load_settings(
        config(tmp_path, clean.swapcase()), ["Camera.Mask=Props.PNG", "camera.lens=FishEye"]
    )
    assert typed == expected
    assert (typed.detector.name, typed.camera.mask) == ("mono", "Props.PNG")


def test_a_key_given_in_two_letter_cases_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Flight\.act is given twice"):
        load_settings(config(tmp_path, "[flight]\nact = false\n[Flight]\nact = true"))


def test_file_names_are_relative_to_the_file(tmp_path):
    path = config(tmp_path, "[camera]\ncalibration = 'a.yml'\nmask = '/b.png'")
    camera = load_settings(path, [], {"camera.calibration": ()}).camera
    assert (camera.calibration, camera.mask) == ((str(tmp_path / "a.yml"),), "/b.png")
    assert load_settings(path, [], {"camera.calibration": (Path("c"),)}).camera.calibration == ("c",)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("baseline_unit", "mm", "mm"),
        ("baseline_unit", '"mm"', "mm"),
        ("baseline_unit", ".025", 0.025),
        ("side_by_side", "True", True),
        ("mask", "2024", "2024"),
        ("calibration", "a.yml", ("a.yml",)),
        ("calibration", '["a", "b"]', ("a", "b")),
        ("calibrated_size_px", "[640,480]", (640, 480)),
    ],
)
def test_assignments(key, text, value):
    assert getattr(load_settings(None, [f"camera.{key} = {text}"], {}).camera, key) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[camera]\nfsp = 3", r"unknown setting camera\.fsp; did you mean camera\.fps"),
        ("[camra]\nmask = 'a'", r"did you mean camera\.mask"),
        ("[camera]\nradius_m = 1", r"did you mean alarm\.radius_m"),
        ("fps = 3", r"did you mean camera\.fps"),
        ("[camera]\nfps = 0", r"camera\.fps cannot be 0; give a number from 1 up to 1000"),
        ("[camera]\nfps = nan", r"camera\.fps cannot be nan"),
        ("[camera]\nlens = 'wide'", r'camera\.lens cannot be .* "fisheye"'),
        ("version = 2", "version 1"),
        ("[camera", "not valid TOML"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"jink\.toml.*{cause}"):
        load_settings(config(tmp_path, text), [], {})


def test_unreadable_files(tmp_path):
    path = tmp_path / "jink.toml"
    with pytest.raises(InputError, match="no such file"):
        load_settings(path, [], {})
    for content, cause in (("version = 1".encode("utf-16"), "not UTF-8"), (b"#" * 2**21, "larger than 1 MB")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load_settings(path, [], {})


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(sorted(declarations())), st.text("01.-e[],'\" anifx{}=", max_size=6))
def test_any_assignment_is_taken_or_refused_by_name(key, text):
    try:
        assert isinstance(load_settings(None, [f"{key}={text}"], {}), Settings)
    except InputError as refusal:
        assert all(part in str(refusal) for part in key.split(".")[1:])


def test_every_setting_explains_itself():
    for name, setting in declarations().items():
        assert setting.description and allowed(setting.kind), name


def test_the_manual_is_current():
    page = (Path(__file__).parents[1] / "docs/pilot/settings.md").read_text("utf-8")
    assert page == with_current_table(page), "run: python -m jink.runtime.settings docs/pilot/settings.md"


def test_a_plan_and_a_key_lie_beside_the_settings_file(tmp_path):
    flight = load_settings(config(tmp_path, "[flight]\nplan = 'a.plan'\nsigning_key_file = 'key'\n")).flight
    assert (flight.plan, flight.signing_key_file) == (str(tmp_path / "a.plan"), str(tmp_path / "key"))


FLYING = "[flight]\nautopilot = '/dev/jink-uart'\nmodes = [\n  'LOITER',\n]\n%s\n[mount]\nyaw_deg = 90\n"


@pytest.mark.parametrize(
    ("mistake", "notice"),
    [
        ("[bridge]\nmodle = 'a'", "[bridge] is ignored: jink.toml: unknown setting bridge.modle"),
        ("[bridge.nxt]\ntravel_deg = 5", "[bridge] is ignored: jink.toml: bridge.nxt.travel_deg cannot be 5"),
        ("[Bridge.NXT]\n\nport = /dev/rfcomm0", "(at line 8, column 8)"),
        ("[bridge]\nmodel = ['a',", "[bridge] is ignored: jink.toml: not valid TOML"),
        ("[bridge\nmodel = 'a'", "[bridge] is ignored: jink.toml: not valid TOML"),
        ("[bridge]\n[bridge]", "[bridge] is given twice (at line 7)"),
        ("[brigde]\nmodel = 'a'", "did you mean bridge.model"),
        ("[nxt]\ntravel_deg = 360", "did you mean bridge.nxt.travel_deg"),
        ("[bridge.car]\nleft = 'C'", "[bridge] is ignored: settings: both wheels"),
        ("[animat]\nsonar_port = 9", "[animat] is ignored"),
        ("[view]\non = true\nenabled = true", "[view] is ignored"),
    ],
)
def test_a_mistake_in_a_spare_section_is_only_told(tmp_path, monkeypatch, mistake, notice):
    monkeypatch.chdir(tmp_path)
    clean = load_settings(config(Path(), FLYING % ""))
    loaded, (told,) = load_leniently(SPARE_SECTIONS, config(Path(), FLYING % mistake))
    assert loaded == clean and notice in told
    with pytest.raises(InputError):
        load_settings("jink.toml")


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("[bridge]\nmodel = /a\n[alarm]\nradius_m = 1 m", "line 9"),
        ("[bridge]\nmin_height_m = 5", "did you mean flight.min_height_m"),
        ("[bridge]\nalarm]\nradius_m = 1", "did you mean alarm.radius_m"),
        ("[alram]\nradius_m = 1", "did you mean alarm.radius_m"),
        ("[other]\nthing = 1", "unknown setting"),
        ("[bridge]\n" + "".join(f"a{number} = 1\n" for number in range(60)), "unknown setting"),
        ("plan = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_that_may_concern_the_reflex_is_refused(tmp_path, mistake, named):
    with pytest.raises(InputError, match=named):
        load_leniently(SPARE_SECTIONS, config(tmp_path, FLYING % mistake))


def test_a_mistake_on_the_command_line_is_always_refused():
    with pytest.raises(InputError, match=r"bridge\.model"):
        load_leniently(SPARE_SECTIONS, None, ["bridge.modle=a"])


def test_a_mistake_in_the_quota_deletes_nothing(tmp_path):
    path = config(tmp_path, "[record]\nfolder = '/mnt/ssd'\nquota_gb = 100")
    loaded, (told,) = load_leniently(SPARE_SECTIONS, path)
    assert (loaded.record.folder, loaded.record.quota_mb) == ("/mnt/ssd", MAX_QUOTA_MB)
    assert told.startswith("the quota is off")


def test_the_bridge_does_without_the_reflexs_sections(tmp_path):
    path = config(tmp_path, "[detector]\nname = 'none'\n[flight]\nakt = true\n[bridge.car]\npower = 20")
    loaded, told = load_leniently(REFLEX_SECTIONS, path)
    assert loaded.bridge.car.power == 20 and len(told) == 2


@pytest.mark.parametrize(
    ("mistake", "autopilot"),
    [
        ("act = yes", "/dev/jink-uart"),
        ("autopilot = './b'", None),
        ("system_id = 0", None),
        ("act = yes\nsystem_id = two", None),
        ("act = yes\nsystem_id = 2", "/dev/jink-uart"),
        ("systemid = 2", None),
    ],
)
def test_bad_settings_name_a_link_only_if_it_is_unambiguous(tmp_path, mistake, autopilot):
    assert link_settings(config(tmp_path, FLYING % mistake), ["camera.no=1"]).autopilot == autopilot


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.text("ab.=[]'\"# \n1,{", max_size=25))
def test_no_text_in_a_spare_section_changes_the_reflexs_settings(tmp_path_factory, text):
    path = config(tmp_path_factory.getbasetemp(), FLYING % f"[bridge]\n{text}")
    try:
        loaded = load_leniently(SPARE_SECTIONS, path)[0]
    except InputError:
        assert "[" in text  # which begins some other section
    else:
        assert (loaded.mount.yaw_deg, loaded.flight.modes) == (90, ("LOITER",))
