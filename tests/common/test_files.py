import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from jink.runtime.common.files import PictureFile, read_bytes
from jink.runtime.errors import InputError


def test_a_device_is_refused_unread():
    with pytest.raises(InputError, match="a device, not a file"):
        read_bytes(Path("/dev/zero"), 1)


def test_a_pipe_is_read_up_to_the_limit():
    with subprocess.Popen(["echo", "whole"], stdout=subprocess.PIPE) as short:
        assert read_bytes(Path(f"/dev/fd/{short.stdout.fileno()}"), 1) == b"whole\n"
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless, pytest.raises(
        InputError, match="1 MB"
    ):
        read_bytes(Path(f"/dev/fd/{endless.stdout.fileno()}"), 1)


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
    path = Path(shutil.copy(Path(__file__).parents[1] / "stored" / "picture-1.png", tmp_path))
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
