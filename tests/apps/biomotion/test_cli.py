import json

import cv2
import numpy as np
import pytest
from jink.models.biomotion import fitting
from jink.runtime.apps.biomotion.video import read_video
from jink.runtime.cli.main import main


@pytest.fixture
def biomotion(capsys, tmp_path, monkeypatch):
    """Gives the lines of JSON or the text, or for bad input the complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["biomotion", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out + err

    return run


@pytest.fixture
def kick_file(tmp_path, kick, bvh_of):
    (tmp_path / "kick.bvh").write_text(bvh_of(kick.aimed(-12)))
    return "kick.bvh"


def test_trials(biomotion, tmp_path, kick_file):
    options = "--k", 8, "--tau", 0.03, "--noise", 0.03, "--onset", 1.22, "--json"
    (built_in,), (from_file,) = biomotion("trials", *options), biomotion("trials", kick_file, *options)
    for field in ("threshold_deg", "slope", "reaction_s"):
        assert from_file[field] == pytest.approx(built_in[field], rel=0.1)
    assert biomotion("trials", "--no-rotation", *options) != [built_in]
    assert "960 trials" in (told := biomotion("trials"))
    assert "extrapolated" not in told
    assert "extrapolated" in biomotion("trials", "--noise", 0)
    assert cv2.imread(str(tmp_path / "psychometric.png")).shape == (440, 704, 3)


def test_a_fit_gives_parameters_that_trials_bears_out(biomotion, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting.Fitter.__init__, "__defaults__", (0, 150))
    (tmp_path / "people.csv").write_text("observer,threshold_deg,slope,reaction_s\nA,9,0.13,1.1\n")
    (fit,) = biomotion("fit", "people.csv", "--json")
    options = [word for name in ("k", "tau", "noise", "onset") for word in (f"--{name}", fit[name])]
    (again,) = biomotion("trials", *options, "--sessions", 10, "--json")
    assert {name: again[name] for name in fit["observed"]} == pytest.approx(fit["observed"], rel=0.15)


def test_train_then_watch(biomotion, kick_file):
    biomotion("train", kick_file, "-o", "model.json")
    assert "exists already" in biomotion("train", "--players", 1, "-o", "model.json", status=2)
    frames = biomotion("watch", kick_file, "--model", "model.json", "--json")
    assert [each["frame"] for each in frames] == list(range(246))
    assert {each["side"] for each in frames if each["to_strike_s"] < 0.3} == {"left"}
    assert "viewer's right" in biomotion("watch", kick_file, "--train", kick_file, "--angle", 6)


@pytest.mark.parametrize(("angle_deg", "side"), [(-15, "left"), (15, "right")])
def test_a_video_and_keypoints_with_the_default_model(biomotion, tmp_path, kick, angle_deg, side):
    biomotion("film", "--angle", angle_deg, "-o", "kick.mp4")
    header = ",".join(f"{axis}{i}" for i in range(13) for axis in "xy")
    points = kick.aimed(angle_deg).lights[::2, :, :2].reshape(-1, 26)
    np.savetxt(tmp_path / "kick.csv", points, "%.4f", ",", header=header, comments="")
    filmed, tabled = (
        biomotion("watch", name, "--fps", 60, "--json")[-1] for name in ("kick.mp4", "kick.csv")
    )
    assert (filmed["side"], filmed["struck"], tabled["side"]) == (side, True, side)
    assert filmed["confidence"] == pytest.approx(tabled["confidence"], abs=0.1)


def test_a_guess_is_not_put_as_a_call(biomotion, tmp_path, kick, bvh_of):
    (tmp_path / "still.bvh").write_text(bvh_of(kick.take._replace(lights=kick.take.lights[[0] * 60])))
    assert "cannot tell" in biomotion("watch", "still.bvh")


def test_a_long_video_is_not_read_to_its_end(biomotion, tmp_path):
    assert "watch 'a kick.mp4'" in biomotion("film", "-o", "a kick.mp4")
    assert read_video(tmp_path / "a kick.mp4", None, 0.11).times_s[-1] == pytest.approx(7 / 60, abs=0.002)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("trials", "--tau", "nan"), "not a number"),
        (("trials", "absent.bvh"), "absent.bvh"),
        (("watch", "a.csv", "--angle", 4), "only a BVH file"),
        (("watch", "kick.bvh", "--model", "kick.bvh"), "not a whole biomotion model"),
        (("train", "kick.bvh", "-o", "kick.bvh"), "kick.bvh"),
        (("train", "kick.bvh", "--players", 3, "-o", "model.json"), "--players"),
        (("film", "a.csv", "-o", "a.mp4"), "give a .bvh file"),
    ],
)
def test_bad_input(biomotion, kick_file, arguments, cause):
    assert cause in biomotion(*arguments, status=2)
