import re
from pathlib import Path

import numpy as np
import pytest
from jink.models.biomotion.takes import find_action
from jink.runtime.apps.biomotion.bvh import marker_joints, parse_bvh, read_take
from jink.runtime.apps.biomotion.keypoints import read_keypoints
from jink.runtime.apps.biomotion.model_file import load_model
from jink.runtime.apps.biomotion.observers import ATHLETES, read_observers
from jink.runtime.errors import InputError

ARM = """HIERARCHY
ROOT a {
  OFFSET 0 0 0
  CHANNELS 5 Xposition Yposition Zposition Zrotation Xrotation
  End Site
  {
    OFFSET 0 2 0
  }
}
MOTION
Frames: 2
Frame Time: .01
1 0 0 90 0
0 0 0 90 90
"""
EIGHT = ",".join(f"{name}_{axis}" for name in "abcdefgh" for axis in "xy")
PARTS = [
    f"{side}_{part}"
    for limb in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
    for side in ("right", "left")
    for part in limb
]


def saved(tmp_path, text, name="file.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_rotations_apply_in_the_order_of_their_channels():
    np.testing.assert_allclose(parse_bvh(ARM).positions([1])[:, 0], [(-1, 0, 0), (0, 0, 2)], atol=1e-9)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Frames: 2", "Frames: 9", "cut off"),
        ("90 90", "90", "line 14 has 4 values"),
        ("90 90", "90 nan", "line 14: 'nan'"),
        (".01", "0", "Frame Time"),
        pytest.param(".01", ".1" + 12_000 * "\n0 0 0 0 0", "longer than 20 minutes", id="long"),
        ("  }\n", "", "brace"),
        ("Xrotation", "Wrotation", "channel"),
    ],
)
def test_a_broken_bvh_file_names_its_fault(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        parse_bvh(ARM.replace(old, new))


@pytest.mark.parametrize(
    ("name", "chains"),
    [
        ("mixamorig:{side}{bone}", (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot"))),
        ("Bip01 {side} {bone}", (("UpperArm", "Forearm", "Hand"), ("Thigh", "Calf", "Foot"))),
        ("{bone}.{side}", (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))),
        ("{side}{bone}", (("humerus", "radius", "tip"), ("femur", "tibia", "tip"))),
    ],
)
def test_any_rigs_names_give_the_same_lights(kick, bvh_of, name, chains):
    assert marker_joints(parse_bvh(bvh_of(kick.take, chains, name, "RL")).joints) == list(range(1, 14))


@pytest.mark.parametrize("axes", [np.eye(3), [(1, 0, 0), (0, 0, 1), (0, -1, 0)]], ids=["y up", "z up"])
def test_axes_units_and_a_reference_pose_change_nothing(tmp_path, kick, bvh_of, axes):
    lights = kick.take.lights @ axes
    lights[0] += 3
    text = "\ufeff" + bvh_of(kick.take._replace(lights=lights)).replace("\n", "\r\n")
    action = find_action(read_take(saved(tmp_path, text, "kick.bvh")))
    assert action[1:] == pytest.approx(kick[1:], abs=0.01)


def test_a_skeleton_without_limbs_is_refused(tmp_path, kick, bvh_of):
    with pytest.raises(InputError, match="0 limbs end in a joint named wrist or hand"):
        read_take(saved(tmp_path, bvh_of(kick.take, ("abc", "def")), "odd.bvh"))


def test_keypoints_in_every_layout_are_the_same_lights(tmp_path, kick):
    points, names = kick.take.lights[:40:4, :, :2], ["nose", *PARTS]

    def wide(header, rows, separator=","):
        return "\n".join(separator.join(map(str, row)) for row in [header, *rows])

    flat, down = points.reshape(10, -1), (points * (1, -1)).reshape(10, -1)
    header = [f"{name}_{axis}" for name in names for axis in "xy"]
    long = [(i, name, *point) for i, frame in enumerate(points) for name, point in zip(names, frame)]

    def by_joint(row):
        return names.index(row[1]), -row[0]

    for text, fps in [
        (wide(["t", *header], [(5 + i / 30, *row) for i, row in enumerate(flat)]), None),
        (
            "Title\n\n"
            + wide([*header, "Eye X", "Eye Y"], [(*row, 9, 9) for row in down], ";").replace(".", ","),
            30,
        ),
        (wide([f"{axis}{i}" for i in range(13) for axis in "xy"], down, "\t"), 30),
        (wide(["Frame", "Joint", "X", "Y"], long), 30),
        (wide(["Frame", "Joint", "X", "Y"], sorted(long, key=by_joint)), 30),
    ]:
        lights = read_keypoints(saved(tmp_path, text), fps)
        np.testing.assert_allclose(lights.times_s, np.arange(10) / 30, atol=1e-9)
        np.testing.assert_allclose(lights.points, points - points.mean(axis=(0, 1)), atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "no header"),
        ("a_x,a_y\n1,2\n1,2", "--fps"),
        (f"t,{EIGHT}\n0,1,2\n0,1,2", "line 3 is not after"),
        (f"t,{EIGHT}\n0,1,2\n,1,2", "line 3, t: missing"),
        (f"t,{EIGHT}\n0,1,2\n1,one,2", "line 3, a_x: 'one' is not a number"),
        (f't,{EIGHT}\n0,987,2\n1,"1,002",2', "line 3, a_x: '1,002' could be thousands"),
        ("t;joint;x;y\n0,5;a;1.094;987", "line 2, x: '1.094' could be thousands"),
        ("t,a_x,a_y\n0,1,2\n1,1,2", "1 points"),
        ("t,joint,x,y\n0,a,1,2\n0,a,1,2", "one person"),
    ],
)
def test_bad_keypoints_name_their_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_keypoints(saved(tmp_path, text), None)


def named_keypoints(tmp_path, points):
    header = ",".join(f"{name}_{axis}" for name in ["nose", *PARTS] for axis in "xyz"[: points.shape[2]])
    np.savetxt(
        tmp_path / "named.csv", points.reshape(len(points), -1), "%.4f", ",", header=header, comments=""
    )
    return read_keypoints(tmp_path / "named.csv", 30)


@pytest.mark.parametrize("mark", [0, -1, np.nan])
@pytest.mark.parametrize("frames", [slice(None), slice(5, 9)], ids=["always", "briefly"])
def test_a_lost_point_is_hidden(tmp_path, kick, mark, frames):
    points = kick.take.lights[::4, :, :2] * (400, -400) + 900
    points[frames, 6] = mark
    hidden = np.zeros(points.shape, bool)
    hidden[frames, 6] = True
    np.testing.assert_array_equal(np.isnan(named_keypoints(tmp_path, points).points), hidden)


@pytest.mark.parametrize("axes", [[0, 2, 1], [1, 0]], ids=["z up", "on its side"])
def test_keypoints_that_do_not_stand_along_y_are_refused(tmp_path, kick, axes):
    with pytest.raises(InputError, match="does not stand along y"):
        named_keypoints(tmp_path, kick.take.lights[::4][..., axes])


@pytest.mark.parametrize("heading", ["Person", "Code", ""])
def test_observers_keep_their_names_and_statistics_are_not_people(tmp_path, heading):
    rows = [f"{name},5,0.2,1,120" for name in ("SD", "Max", "Sumi", "Mean:", "SD", "St. dev.", "Max", "Al")]
    people = read_observers(saved(tmp_path, "\n".join([f"{heading},Threshold,Slope,RT,Throws", *rows])))
    assert [person.name for person in people] == ["SD", "Max", "Sumi", "Al"]


def test_observers_as_a_spreadsheet_saves_them(tmp_path):
    text = "\ufeffResults\r\n\r\nRT (ms);Subject;Slope;Slope SE;Threshold (°)\r\n"
    text += "994; C12;0,261;1;4,041 ± 1\r\n;;;\r\n994;Mean;0,261;1;4,041\r\n"
    (person,), athletes = read_observers(saved(tmp_path, text)), read_observers(ATHLETES)
    assert (person.name, len(athletes)) == ("C12", 36)
    assert person[1:] == pytest.approx(athletes[0][1:])


@pytest.mark.parametrize(
    ("row", "cause"), [("a,5,0.2,994", "seconds"), ("a,5,,1", "slope"), ("a,5,0,2,1", "more cells")]
)
def test_bad_observers_name_their_fault(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read_observers(saved(tmp_path, f"observer,threshold_deg,slope,reaction_s\n{row}"))


def test_the_stored_model_opens_and_a_damaged_one_does_not(tmp_path):
    path = Path(__file__).parents[2] / "stored" / "biomotion-model-1.json"
    model = load_model(path)
    assert (model.limb, model.rotation, model.angle_weights.shape) == ("foot", False, (80, 90))
    for old, new, cause in (
        ('"version":1', '"version":2', "upgrade"),
        (":false", ":true", "damaged"),
        ('"carries":"AAAA', '"carries":"AAAB', "damaged"),
    ):
        with pytest.raises(InputError, match=cause):
            load_model(saved(tmp_path, path.read_text().replace(old, new)))
