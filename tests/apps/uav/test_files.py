import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from damage import damaged, damages, read_or_refused
from hypothesis import given, settings
from jink.models.uav.forest import Forest
from jink.models.uav.model import GENERAL, SpotterModel, decode, encode
from jink.runtime.apps.uav.clips import frame_numbers, read_boxes
from jink.runtime.apps.uav.spotter import load_model
from jink.runtime.errors import InputError

STORED = Path(__file__).parents[2] / "stored" / "uav-model-1.npz"
STUMP = Forest(np.uint32([0]), np.uint8([15, 0, 0]), np.float32([9.5, 0, 1]), np.uint32([2, 0, 0]))
quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@pytest.fixture
def parse_boxes(tmp_path):
    def parse(text):
        (tmp_path / "boxes.csv").write_text(text)
        return read_boxes(tmp_path / "boxes.csv")

    return parse


def test_a_stored_model_opens():
    model = decode(STORED.read_bytes())
    assert model.method == "paper"
    assert all(map(np.array_equal, model.forest, STUMP))
    assert GENERAL.stat().st_size < 300_000


@pytest.mark.parametrize(
    "fault",
    [
        {"right": np.uint32([3, 0, 0])},
        {"right": np.uint32([2, 1, 0])},
        {"right": np.int64([2, 0, 0])},
        {"feature": np.uint8([16, 0, 0])},
        {"roots": np.uint32([0, 2])},
        {"roots": np.uint32([])},
        {"value": np.float32([0, np.nan, 1])},
        {"value": np.array([print, 0, 1], object)},
    ],
)
def test_a_forest_that_the_kernel_could_not_walk_is_refused(fault):
    with pytest.raises(ValueError, match="not a UAV model"):
        decode(encode(SpotterModel("paper", STUMP._replace(**fault))))


def test_an_array_with_a_broken_header_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("jink_uav_version.npy", b"\x93NUMPY\1\0\4\0{((\n")
    with pytest.raises(ValueError, match="not a UAV model"):
        decode(file.getvalue())


def test_another_version_is_named():
    np.savez(file := io.BytesIO(), jink_uav_version=7)
    with pytest.raises(ValueError, match="version 7"):
        decode(file.getvalue())


@quick
@given(damages)
def test_a_damaged_model_is_refused_or_unchanged(tmp_path_factory, damage):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    model = read_or_refused(load_model, path, damaged(STORED.read_bytes(), damage))
    assert model is None or all(map(np.array_equal, model.forest, STUMP))


@quick
@given(damages)
def test_damaged_boxes_are_sound_or_refused(tmp_path_factory, damage):
    content = damaged(b"frame,x,y,w,h\n0,1.5,2,3,4\n0,5,6,7,8\n10\n20,1,2,3,4\n", damage)
    boxes = read_or_refused(read_boxes, tmp_path_factory.getbasetemp() / "damaged.csv", content)
    for frame, found in (boxes or {}).items():
        assert frame >= 0 and all(np.isfinite(box).all() and min(box[2:]) > 0 for box in found)


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,w,h\n0,1.5,2,3,4\n0,5,6,7,8\n10,,,,",
        "My boxes\n\nFrame;X;Y;Width;Height\n0000;1,5;2;3;4\n;;;;\n0;5;6;7;8\n10",
        'note\th\tw\ty\tx\tframe\n"a\tb"\t4\t3\t2\t1.5\t0.0\n\t8\t7\t6\t5\t0\n\t\t\t\t\t10',
        "frame, x, y, w, h,\n# seen twice\n0, 1.5, 2, 3, 4,\n0,1.5,2,3,4\nframe, x, y, w, h,\n0,5,6,7,8\n10",
    ],
)
def test_boxes_as_people_save_them(parse_boxes, text):
    assert parse_boxes(text) == {0: [(1.5, 2, 3, 4), (5, 6, 7, 8)], 10: []}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0,1,5,2,3,4", "more cells"),
        ("#N/A,1,2,3,4", "frame: '#N/A'"),
        ("0,1,2,3", "h: missing"),
        ("0,nan,2,3,4", "x: missing"),
        ("0,1,2,0,4", "no size"),
        ("0.5,1,2,3,4", "not the number"),
        ('0,1,2,3,4,"\n1,1,2,3,4', "never closes"),
    ],
)
def test_a_bad_row_is_named(parse_boxes, row, cause):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        parse_boxes(f"frame,x,y,w,h\n{row}")


@pytest.mark.parametrize("row", ["1.000;1;2;3;4", "0;1.342;2;3;4", "0;1,342;2;3;4", "12,000;1;2;3;4"])
def test_what_could_be_thousands_is_not_guessed(parse_boxes, row):
    with pytest.raises(InputError, match=r"line 2.*thousands or decimals"):
        parse_boxes(f"frame;x;y;w;h\n{row}")


def test_three_decimals_are_read_where_they_cannot_be_thousands(parse_boxes):
    assert parse_boxes("frame;x;y;w;h\n0;342,125;0,125;30,125;4")[0] == [(342.125, 0.125, 30.125, 4)]
    assert parse_boxes("frame,x,y,w,h\n0.000,1.125,2,3,4")[0] == [(1.125, 2, 3, 4)]


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ("0000 0010", [0, 10]),
        ("cam2_7 cam2_9", [7, 9]),
        ("a b", [0, 1]),
        ("a_5 b_5", [0, 1]),
        ("20270102143000 20270102143001", [0, 1]),
    ],
)
def test_numbers_in_names_are_frame_numbers(names, numbers):
    assert frame_numbers([Path(f"{name}.jpg") for name in names.split()]) == numbers
