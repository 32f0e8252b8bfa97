import csv

import calibrations as made
import cv2
import numpy as np
import pytest
from calibrations import BASELINE_M, SIZE, save
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from jink.runtime.camera.calibration.read import read_calibration
from jink.runtime.camera.rectify import captured_box, load_rig
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError

M, D = made.MATRICES, made.DISTORTIONS
FISHEYE = {"D1": made.FISHEYES[0], "D2": made.FISHEYES[1]}
RAW = {
    "opencv": made.opencv(),
    "opencv xml": made.opencv(".xml"),
    "opencv json": made.opencv(".json"),
    "opencv in two files": [
        made.storage(**made.INTRINSICS),
        made.storage(**made.EXTRINSICS, P1=made.P1, P2=made.P2),
    ],
    "opencv without R and T": made.opencv(R=None, T=None, R1=made.R1, R2=made.R2, P1=made.P1, P2=made.P2),
    "opencv with a Rodrigues vector": made.opencv(R=made.TURN),
    "opencv in mm": made.opencv(T=made.SHIFT * 1000, baseline_unit="mm"),
    "opencv from zero": [made.storage(K0=M[0], K1=M[1], D0=D[0], D1=D[1], **made.EXTRINSICS)],
    "opencv by side": [
        made.storage(
            cameraMatrixL=M[0], cameraMatrixR=M[1], left_dist=D[0], right_dist=D[1], **made.EXTRINSICS
        )
    ],
    "opencv fisheye": made.opencv(**FISHEYE, fisheye_model=1),
    "ros": made.ros(),
    "ros rational": made.ros("rational_polynomial", [np.pad(terms, (0, 3)) for terms in D]),
    "ros fisheye": made.ros("equidistant", made.FISHEYES),
    "kalibr": made.kalibr(),
    "kalibr from the imu": made.kalibr(pose_key="T_cam_imu"),
    "kalibr to the imu": made.kalibr(pose_key="T_imu_cam"),
    "kalibr fisheye": made.kalibr("equidistant", made.FISHEYES),
    "euroc": made.euroc(),
    "kitti": made.kitti_raw(),
    "depthai": made.depthai(),
    "depthai fisheye": made.depthai(fisheye=True),
    "depthai through the colour camera": made.depthai(chain=(2, 0, 1)),
}
EVERY = {
    **RAW,
    "vins": made.vins(),
    "zed": made.zed(),
    "kitti odometry": made.kitti(),
    "middlebury": made.middlebury(),
}


def rig_of(folder, texts, size=SIZE, grey=True, **settings):
    return load_rig(save(folder, texts), *size, grey, CameraSettings(**settings))


def assert_true_depth(rig, fisheye=False, resize=1.0, scale=1):
    """What the ideal eyes see of a point must come from where the real cameras see it."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        x, y = (int(rng.integers(side // 4, side * 3 // 4)) for side in (rig.width, rig.height))
        disparity = int(rng.integers(1, 30))
        depth_m = rig.focal_px * BASELINE_M / disparity
        ideal = np.array([x - rig.centre_x_px, y - rig.centre_y_px, rig.focal_px]) * depth_m / rig.focal_px
        left = made.R1.T @ ideal
        for eye, point in enumerate((left, made.ROTATION @ left + made.SHIFT.ravel())):
            project, terms = (cv2.fisheye.projectPoints, made.FISHEYES) if fisheye else (cv2.projectPoints, D)
            seen = project(point.reshape(1, 1, 3), np.zeros(3), np.zeros(3), M[eye], terms[eye])[0].ravel()
            expected = (seen * scale + 0.5) * resize - 0.5
            assert rig.source_px[eye, y, x - eye * disparity] == pytest.approx(expected, abs=0.01)
    assert rig.baseline_m == pytest.approx(BASELINE_M)


@pytest.mark.parametrize("name", RAW)
@pytest.mark.parametrize("order", [1, -1])
def test_every_format_gives_true_depth(tmp_path, name, order):
    rig = rig_of(tmp_path, RAW[name][::order])
    assert_true_depth(rig, fisheye="fisheye" in name)
    assert rig.source_px.dtype == np.float32 and rig.source_px.flags.c_contiguous
    assert (rig.source_px > -0.5).all() and (rig.source_px < np.array(SIZE) - 0.5).all()
    assert 0.75 * 260 <= rig.focal_px <= 1.05 * 260


@pytest.mark.parametrize("name", EVERY)
def test_files_as_windows_saves_them(tmp_path, name):
    clean = read_calibration(save(tmp_path, EVERY[name]), CameraSettings())
    messy = ["\ufeff\r\n" + text.replace("\n", " \r\n") + "\r\n\r\n" for text in EVERY[name]]
    np.testing.assert_equal(read_calibration(save(tmp_path, messy), CameraSettings()), clean)


@pytest.mark.parametrize("resize", [0.5, 2.0])
def test_a_calibration_is_scaled_to_resized_frames(tmp_path, resize):
    size = int(320 * resize), int(240 * resize)
    assert_true_depth(rig_of(tmp_path, RAW["ros"], size), resize=resize)
    assert_true_depth(rig_of(tmp_path, RAW["opencv by side"], size, calibrated_size_px=SIZE), resize=resize)


@pytest.mark.parametrize("fisheye", [False, True])
def test_vins(tmp_path, fisheye):
    paths, settings = save(tmp_path, made.vins(fisheye)), CameraSettings()
    for order in (1, -1):
        assert_true_depth(load_rig(paths[::order], *SIZE, True, settings), fisheye)
    (mode,) = read_calibration(paths[1:2], settings).modes
    assert mode.baseline is None and np.array_equal(mode.cameras[0].matrix, M[1])
    for some, cause in ((paths[:2], "give the configuration"), (paths[1:], "are in calibration0.txt and")):
        with pytest.raises(InputError, match=cause):
            read_calibration(some, settings)


@pytest.mark.parametrize(
    ("texts", "old", "new", "cause"),
    [
        (made.vins()[:1], "PINHOLE", "MEI", "model_type 'MEI' is not supported"),
        (made.vins()[:1], "fy:", "fz:", "fy is missing"),
        (made.depthai(), '"cameraType": 0', '"cameraType": 2', "cameraType 2 is not supported"),
        (made.depthai(), '"toCameraSocket": 2', '"toCameraSocket": -1', "no extrinsics join"),
        (made.depthai(), '"toCameraSocket": 0', '"toCameraSocket": 1', "form a loop"),
        (made.depthai(), '"leftCameraSocket": 1', '"leftCameraSocket": -1', "names no left and right"),
    ],
    ids=range(6),
)
def test_what_vins_and_depthai_files_may_lack(tmp_path, texts, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_calibration(save(tmp_path, [texts[0].replace(old, new)]), CameraSettings())


def test_zed_modes(tmp_path):
    texts = made.zed((("HD", 4), ("FHD", 5), ("VGA", 2)))
    assert_true_depth(rig_of(tmp_path, texts, (1280, 720)), scale=4)
    assert_true_depth(rig_of(tmp_path, texts, (672, 376)), scale=2)
    assert_true_depth(
        rig_of(tmp_path, texts, (640, 360), calibrated_size_px=(1280, 720)), resize=0.5, scale=4
    )
    with pytest.raises(InputError, match=r"resized from HD or FHD.*calibrated_size_px"):
        rig_of(tmp_path, texts, (640, 360))


@pytest.mark.parametrize("texts", [made.kitti(), made.kitti_raw()], ids=["odometry", "raw"])
@pytest.mark.parametrize(("grey", "baseline_m"), [(True, BASELINE_M), (False, 0.5)])
def test_kitti_pair_follows_the_colour(tmp_path, texts, grey, baseline_m):
    assert rig_of(tmp_path, texts, (300, 100), grey) == (
        300,
        100,
        200,
        150,
        50,
        pytest.approx(baseline_m),
        None,
    )


@pytest.mark.parametrize(
    ("texts", "rectified"),
    [
        ([made.storage(P1=made.P1, P2=made.P2)], False),
        ([made.storage(Q=made.Q)], False),
        ([f"{made.words(made.P1)}\n{made.words(made.P2)}"], False),
        (
            made.opencv(
                M1=made.P1[:, :3],
                M2=made.P1[:, :3],
                D1=np.zeros(5),
                D2=np.zeros(4),
                R=np.eye(3),
                T=made.R2 @ made.SHIFT,
            ),
            False,
        ),
        (RAW["ros"], True),
        (RAW["opencv in two files"], True),
    ],
    ids=["P", "Q", "unlabelled", "ideal", "ros", "opencv"],
)
def test_rectified_frames_need_no_map(tmp_path, texts, rectified):
    rig = rig_of(tmp_path, texts, rectified=rectified)
    assert rig.source_px is None
    assert rig[2:6] == pytest.approx((made.P1[0, 0], made.P1[0, 2], made.P1[1, 2], BASELINE_M))


def test_a_rounded_resize_keeps_the_fast_path(tmp_path):
    rig = rig_of(tmp_path, made.kitti_raw(), (452, 151))
    assert rig.source_px is None and rig.focal_px == pytest.approx(200 * 452 / 300)


def test_differing_centres_shift_only_the_right_eye(tmp_path):
    rig = rig_of(tmp_path, made.middlebury())
    grid = np.dstack(np.meshgrid(np.arange(320), np.arange(240)))
    np.testing.assert_allclose(rig.source_px, [grid, np.add(grid, (12.5, 0))], atol=1e-3)
    assert rig[2:6] == (300, 150, 120, BASELINE_M)


@pytest.mark.parametrize(("unit", "per_metre"), [("mm", 1000), ("cm", 100), (0.025, 40)])
def test_an_implausible_baseline_needs_its_unit(tmp_path, unit, per_metre):
    texts = made.opencv(T=made.SHIFT * per_metre)
    with pytest.raises(InputError, match=r"camera\.baseline_unit"):
        rig_of(tmp_path, texts)
    assert_true_depth(rig_of(tmp_path, texts, baseline_unit=unit))
    assert_true_depth(rig_of(tmp_path, RAW["euroc"], baseline_unit=unit))


def test_four_terms_need_the_lens(tmp_path):
    with pytest.raises(InputError, match=r"camera\.lens"):
        rig_of(tmp_path, made.opencv(**FISHEYE))
    assert_true_depth(rig_of(tmp_path, made.opencv(**FISHEYE), lens="fisheye"), fisheye=True)


REFUSED = [
    ("stereo needs a calibration", [], {}),
    ("empty", [" \n"], {}),
    ("not a calibration", ["hello"], {}),
    ("not valid OpenCV XML", [RAW["opencv xml"][0][:300]], {}),
    ("baseline is zero", made.opencv(T=np.zeros(3)), {}),
    ("baseline is zero", made.ros(projections=(made.P1, made.P1)), {}),
    ("baseline is negative", made.opencv(T=-made.SHIFT), {}),
    ("baseline is negative", made.ros(projections=(made.P1, made.P2 * (1, 1, 1, -1))), {}),
    ("baseline is negative", [made.middlebury()[0].replace("=120", "=-120")], {}),
    ("baseline T holds NaN", made.opencv(T=made.SHIFT * np.nan), {}),
    ("baseline T holds NaN", made.opencv(".xml", T=made.SHIFT * np.nan), {}),
    ("baseline comes to 120 m", made.ros(projections=(made.P1, made.P2 * (1, 1, 1, 1000))), {}),
    ("above the other", made.opencv(T=np.array([0, -0.1, 0])), {}),
    ("turn a camera by", made.opencv(T=np.array([-0.1, 0, 0.1])), {}),
    ("R is no rotation", made.opencv(R=np.ones((3, 3))), {}),
    ("M1 is no camera matrix", made.opencv(M1=M[0].T), {}),
    ("D2 is missing", made.opencv(D2=None), {}),
    ("folds the image", made.opencv(D1=np.array([-2.0, 0, 0, 0, 0])), {}),
    ("lies outside", made.opencv(image_width=100), {}),
    ("extrinsics too", [made.storage(**made.INTRINSICS)], {}),
    ("intrinsics too", RAW["opencv in two files"][1:], {}),
    ("one camera", RAW["ros"][:1], {}),
    ("one camera", RAW["euroc"][1:], {}),
    ("one camera", [made.storage(camera_matrix=M[0], distortion_coefficients=D[0])], {}),
    ("different calibrations", RAW["kalibr"] + RAW["ros"], {}),
    ("different calibrations", made.zed() + made.kitti(), {}),
    ("in two files", made.opencv() + made.opencv(T=made.SHIFT * 2), {}),
    ("'fov' is not supported", made.kalibr("fov"), {}),
    ("another shape", RAW["ros"], {"size": (320, 180)}),
    ("drop --side-by-side", RAW["ros"], {"size": (SIZE[0] // 2, SIZE[1]), "side_by_side": True}),
    ("add --side-by-side", RAW["ros"], {"size": (SIZE[0] * 2, SIZE[1])}),
    ("does not suit", RAW["opencv by side"], {"size": (640, 480)}),
    ("no projection matrices", RAW["kalibr"], {"rectified": True}),
]


@pytest.mark.parametrize(("cause", "texts", "options"), REFUSED, ids=[case[0] for case in REFUSED])
def test_refusals_name_the_file_and_the_cause(tmp_path, cause, texts, options):
    with pytest.raises(InputError, match=cause) as refusal:
        rig_of(tmp_path, texts, **options)
    assert "\n" not in str(refusal.value)
    assert not texts or "calibration0.txt" in str(refusal.value)


def aliases(form):
    return "a0: &a0 [1, 1]\n" + "".join(
        f"a{n + 1}: &a{n + 1} {form.replace('*', f'*a{n} ')}\n" for n in range(60)
    )


XML = '<?xml version="1.0"?>\n<opencv_storage>{}</opencv_storage>'
HOSTILE = {
    "aliased lists": aliases("[*, *]") + "M: *a60",
    "aliased tables": aliases("{a: *, b: *}"),
    "deep YAML": "{a: " * 10**4,
    "deep XML": XML.format("<a>" * 10**4 + "</a>" * 10**4),
    "long XML": XML.format(f"<M>{'1 ' * 10**5}</M>"),
    "binary XML": XML.format(f'<M type_id="binary">{"A" * 100}</M>'),
    "XML entities": '<!DOCTYPE a [<!ENTITY b "1 1">]><a><M>&b;</M></a>',
    "spaces": f"[LEFT_CAM_HD]\na{' ' * 10**5}b",
    "lines": "[LEFT_CAM_HD]\n" + "a\n" * 10**5,
    "escape": 'M: "\\U99999999"',
    "long value": f"jink_calibration_version: {'0' * 9999}2",
    "huge size": made.opencv(image_width=1e300)[0],
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_file_that_could_take_all_time_or_memory_is_refused_briefly(tmp_path, name):
    with pytest.raises(InputError) as refusal:
        rig_of(tmp_path, [HOSTILE[name]])
    assert str(refusal.value).isprintable() and len(str(refusal.value)) < 600


def test_shared_values_are_followed(tmp_path):
    text = (
        f"D1: &none [0, 0, 0, 0, 0]\nD2: *none\nM1: &M {M[0].tolist()}\nM2: *M\nR: [0, 0, 0]\nT: [-0.1, 0, 0]"
    )
    assert rig_of(tmp_path, [text]).baseline_m == pytest.approx(0.1)


@hypothesis_settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(sorted(EVERY)),
    st.integers(0, 10**6),
    st.sampled_from([0, 1, 5, 40, 10**6]),
    st.sampled_from(["", "nan", "-", "\n", ":", "[", "0", "e99", "\0"]),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, place, length, inserted):
    first, *others = EVERY[name]
    start = place % len(first)
    texts = [first[:start] + inserted + first[start + length :], *others]
    size = {"zed": (1280, 720), "kitti odometry": (300, 100)}.get(name, SIZE)
    try:
        rig = rig_of(tmp_path_factory.getbasetemp(), texts, size)
    except InputError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert rig.baseline_m > 0 and rig.focal_px > 0
        assert rig.source_px is None or np.isfinite(rig.source_px).all()


def test_captured_box(tmp_path):
    rig = rig_of(tmp_path, RAW["ros"])
    x, y, width, height = captured_box(rig, (20, 30, 50, 40))
    inside = np.rint(rig.source_px[0, 30:70, 20:70]).reshape(-1, 2)
    assert [x, y, x + width - 1, y + height - 1] == [*inside.min(axis=0), *inside.max(axis=0)]
    plain = rig._replace(source_px=None)
    assert captured_box(plain, (20, 30, 50, 40)) == (20, 30, 50, 40)
    assert captured_box(plain, (-5.5, 230.2, 10, 40)) == (0, 230, 5, 10)


def test_real_calibrations_match_their_manifest(data):
    with (data / "calibration" / "manifest.csv").open() as file:
        rows = {row["name"]: row for row in csv.DictReader(file) if row["format"] != "image"}
    assert len(rows) == 15
    for name, row in rows.items():
        paths = sorted((data / "calibration" / name).iterdir())
        if name == "ros_stereo_bad" or name.startswith("opencv_stereo"):
            with pytest.raises(InputError, match="negative" if "bad" in name else "baseline_unit"):
                read_calibration(paths, CameraSettings())
        if name == "ros_stereo_bad":
            continue
        baseline_m = float(row["baseline_m"] or 0) or None
        unit = "mm"
        if name == "opencv_stereo_squares":
            baseline_m, unit = float(row["baseline_file_units"]) * 0.025, 0.025
        if name == "oak":  # whose length in metres is rounded further
            baseline_m = float(row["baseline_file_units"]) / 100
        for order in (1, -1):
            mode = read_calibration(paths[::order], CameraSettings(baseline_unit=unit)).modes[0]
            assert mode.cameras[0].matrix[0, 0] == pytest.approx(float(row["focal_px"]), abs=5e-4), name
            assert mode.baseline == pytest.approx(baseline_m, abs=5e-6), name


def test_a_real_chessboard_comes_out_level_and_true_to_size(data):
    folder = data / "calibration"
    paths = list((folder / "opencv_stereo_squares").iterdir())
    rig = load_rig(paths, 640, 480, True, CameraSettings(baseline_unit=0.025))
    corners = []
    for side, source_px in zip(("left", "right"), rig.source_px):
        picture = cv2.imread(str(folder / "chessboard" / side / f"{side}01.jpg"), cv2.IMREAD_GRAYSCALE)
        found, points = cv2.findChessboardCorners(
            cv2.remap(picture, source_px, None, cv2.INTER_LINEAR), (9, 6)
        )
        assert found
        corners.append(points.reshape(6, 9, 2) - (rig.centre_x_px, rig.centre_y_px))
    disparity, rise = np.moveaxis(corners[0] - corners[1], 2, 0)
    points_m = (
        np.dstack([corners[0], np.full((6, 9), rig.focal_px)]) * (rig.baseline_m / disparity)[..., None]
    )
    assert np.median(np.abs(rise)) < 0.3
    assert np.median(np.linalg.norm(np.diff(points_m, axis=1), axis=2)) == pytest.approx(0.025, rel=0.02)


@pytest.mark.parametrize(
    ("texts", "fisheye"),
    [
        (made.ros()[:1], False),
        ([made.storage(K=M[0], D=D[0])], False),
        (made.opencv(T=made.SHIFT * 40), False),  # a baseline in no known unit does not matter to one eye
        (RAW["kalibr fisheye"], True),
    ],
    ids=["ros", "opencv", "left half", "fisheye"],
)
def test_one_camera_is_undistorted_and_not_turned(tmp_path, texts, fisheye):
    rig = load_rig(save(tmp_path, texts), *SIZE, True, CameraSettings(), stereo=False)
    assert (rig.baseline_m, rig.eyes, len(rig.source_px)) == (0, 1, 1)
    ray = np.array([[[250 - rig.centre_x_px, 60 - rig.centre_y_px, rig.focal_px]]])
    project, terms = (cv2.fisheye.projectPoints, made.FISHEYES) if fisheye else (cv2.projectPoints, D)
    seen = project(ray, np.zeros(3), np.zeros(3), M[0], terms[0])[0].ravel()
    assert rig.source_px[0, 60, 250] == pytest.approx(seen, abs=0.01)
    assert captured_box(rig, (250, 60, 1, 1)) == (*np.round(seen), 1, 1)


def test_one_camera_without_a_calibration_has_the_assumed_view():
    rig = load_rig((), 640, 480, False, CameraSettings(field_of_view_deg=90), stereo=False)
    upright = load_rig((), 480, 640, False, CameraSettings(field_of_view_deg=90), stereo=False)
    assert upright.focal_px == rig.focal_px
    assert rig == (640, 480, pytest.approx(320), 319.5, 239.5, 0, None)
