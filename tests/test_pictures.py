import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from jink.runtime.common.files import PictureFile
from jink.runtime.errors import InputError

GREY = np.full((16, 16, 3), 100, np.uint8)


@pytest.mark.parametrize("name", ["a.jpg", "a.JPEG", "a.png"])
def test_it_replaces_its_own_picture_only(tmp_path, name):
    path = tmp_path / name
    PictureFile(path, "demo").save(GREY)
    PictureFile(path, "demo").save(2 * GREY)
    assert np.array_equal(cv2.imread(str(path)), 2 * GREY)
    with pytest.raises(InputError, match="not from jink envelope"):
        PictureFile(path, "envelope")
    cv2.imwrite(str(path), cv2.imread(str(path)))
    with pytest.raises(InputError, match="not from jink demo"):
        PictureFile(path, "demo")


def test_a_stored_picture_is_still_known_as_its_own(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "stored" / "picture-1.png", tmp_path))
    PictureFile(path, "demo").save(2 * GREY)
    assert np.array_equal(cv2.imread(str(path)), 2 * GREY)


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    picture = PictureFile(tmp_path / "a.jpg", "demo")
    picture.path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        picture.save(GREY)
    assert picture.path.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "cause"), [("a.txt", ".png"), ("absent/a.png", "folder"), ("folder.png", "exists")]
)
def test_a_bad_name_is_refused_before_any_work(tmp_path, name, cause):
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(InputError, match=cause):
        PictureFile(tmp_path / name, "demo")
