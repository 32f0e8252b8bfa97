"""One made-up stereo rig, written out in every format of calibration."""

import json

import cv2
import numpy as np
import yaml

SIZE = (320, 240)
BASELINE_M = 0.12
MATRICES = (
    np.array([[260.0, 0, 162], [0, 258, 118], [0, 0, 1]]),
    np.array([[263.0, 0, 156], [0, 262, 123], [0, 0, 1]]),
)
DISTORTIONS = (np.array([-0.2, 0.05, 0.001, -0.002, 0]), np.array([-0.18, 0.04, -0.001, 0.001, 0]))
FISHEYES = (np.array([-0.02, 0.01, -0.004, 0.001]), np.array([-0.01, 0.02, -0.003, 0.002]))
TURN = np.array([0.01, -0.02, 0.005])
ROTATION = cv2.Rodrigues(TURN)[0]
SHIFT = np.array([[-1], [0.01], [0.02]]) * BASELINE_M / np.linalg.norm([1, 0.01, 0.02])
POSE = np.vstack([np.hstack([ROTATION, SHIFT]), [0, 0, 0, 1]])
R1, R2, P1, P2, Q = cv2.stereoRectify(
    MATRICES[0], DISTORTIONS[0], MATRICES[1], DISTORTIONS[1], SIZE, ROTATION, SHIFT
)[:5]
BODY_FROM_LEFT = np.array([[0, -1, 0, 0.1], [1, 0, 0, -0.05], [0, 0, 1, 0.02], [0, 0, 0, 1]])
INTRINSICS = {"M1": MATRICES[0], "D1": DISTORTIONS[0][None], "M2": MATRICES[1], "D2": DISTORTIONS[1][None]}
EXTRINSICS = {"R": ROTATION, "T": SHIFT}


def save(folder, texts):
    paths = [folder / f"calibration{index}.txt" for index in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text.encode())
    return paths


def storage(suffix=".yml", **entries):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in entries.items():
        file.write(key, value)
    return file.releaseAndGetString()


def opencv(suffix=".yml", **changes):
    entries = {"image_width": SIZE[0], "image_height": SIZE[1], **INTRINSICS, **EXTRINSICS, **changes}
    return [storage(suffix, **{key: value for key, value in entries.items() if value is not None})]


def table(matrix):
    rows, cols = np.atleast_2d(matrix).shape
    return {"rows": rows, "cols": cols, "data": matrix.ravel().tolist()}


def words(matrix):
    return " ".join(f"{value:.9e}" for value in np.ravel(matrix))


def pinhole(matrix):
    return matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist()


def ros(model="plumb_bob", distortions=DISTORTIONS, projections=(P1, P2)):
    return [
        yaml.safe_dump(
            {
                "image_width": SIZE[0],
                "image_height": SIZE[1],
                "camera_matrix": table(matrix),
                "distortion_model": model,
                "distortion_coefficients": table(distortion),
                "rectification_matrix": table(turn),
                "projection_matrix": table(projection),
            }
        )
        for matrix, distortion, turn, projection in zip(MATRICES, distortions, (R1, R2), projections)
    ]


def kalibr(model="radtan", distortions=DISTORTIONS, pose_key="T_cn_cnm1"):
    chain = {
        f"cam{eye}": {
            "camera_model": "pinhole",
            "intrinsics": pinhole(MATRICES[eye]),
            "distortion_model": model,
            "distortion_coeffs": distortions[eye][:4].tolist(),
            "resolution": list(SIZE),
        }
        for eye in (0, 1)
    }
    poses = {
        "T_cn_cnm1": (np.eye(4), POSE),
        "T_imu_cam": body_poses(),
        "T_cam_imu": np.linalg.inv(body_poses()),
    }
    for camera, pose in zip(chain.values(), poses[pose_key]):
        camera[pose_key] = pose.tolist()
    return [yaml.safe_dump(chain)]


def body_poses():
    return BODY_FROM_LEFT, BODY_FROM_LEFT @ np.linalg.inv(POSE)


def euroc():
    return [
        "%YAML:1.0\n"
        + yaml.safe_dump(
            {
                "T_BS": table(pose),
                "resolution": list(SIZE),
                "intrinsics": pinhole(matrix),
                "distortion_model": "radial-tangential",
                "distortion_coefficients": distortion[:4].tolist(),
            }
        )
        for matrix, distortion, pose in zip(MATRICES, DISTORTIONS, body_poses())
    ]


def vins(fisheye=False):
    """The two cameras' files, under the names that `save` gives them, and the configuration."""
    texts = []
    for matrix, terms, fisheye_terms in zip(MATRICES, DISTORTIONS, FISHEYES):
        camera = {
            "model_type": "PINHOLE",
            "distortion_parameters": dict(zip(("k1", "k2", "p1", "p2"), terms.tolist())),
            "projection_parameters": dict(zip(("fx", "fy", "cx", "cy"), pinhole(matrix))),
        }
        if fisheye:
            keys, values = (
                ("k2", "k3", "k4", "k5", "mu", "mv", "u0", "v0"),
                fisheye_terms.tolist() + pinhole(matrix),
            )
            camera = {"model_type": "KANNALA_BRANDT", "projection_parameters": dict(zip(keys, values))}
        texts.append(
            "%YAML:1.0\n---\n" + yaml.safe_dump({"image_width": SIZE[0], "image_height": SIZE[1], **camera})
        )
    poses = {f"body_T_cam{eye}": pose for eye, pose in enumerate(body_poses())}
    return [
        *texts,
        storage(num_of_cam=2, cam0_calib="calibration0.txt", cam1_calib="calibration1.txt", **poses),
    ]


def depthai(fisheye=False, chain=(1, 2, 0)):
    """The left eye is in socket 1, the right in 2, and a colour camera in 0. Each links to the next."""
    from_left = {1: np.eye(4), 2: POSE, 0: BODY_FROM_LEFT}
    cameras = []
    for socket, following in zip(chain, [*chain[1:], -1]):
        link = from_left.get(following, from_left[socket]) @ np.linalg.inv(from_left[socket])
        terms = (FISHEYES if fisheye else DISTORTIONS)[socket - 1]
        camera = {
            "cameraType": int(fisheye),
            "distortionCoeff": np.pad(terms, (0, 14 - len(terms))).tolist(),
            "extrinsics": {
                "rotationMatrix": link[:3, :3].tolist() if following >= 0 else [],
                "toCameraSocket": following,
                "translation": dict(zip("xyz", (100 * link[:3, 3]).tolist())),
            },
            "intrinsicMatrix": MATRICES[socket - 1].tolist(),
            "width": SIZE[0] if socket else 1920,
            "height": SIZE[1] if socket else 1080,
        }
        cameras.append([socket, camera])
    stereo = {"leftCameraSocket": 1, "rightCameraSocket": 2}
    return [json.dumps({"cameraData": cameras, "stereoRectificationData": stereo, "version": 6}, indent=4)]


def zed(modes=(("HD", 4),)):
    """Each mode is the rig with its pixels multiplied by some scale."""
    lines, stereo = [], [f"{key}={-1000 * mm}" for key, mm in zip(("Baseline", "TY", "TZ"), SHIFT.ravel())]
    for mode, scale in modes:
        for side, matrix, distortion in zip(("LEFT", "RIGHT"), MATRICES, DISTORTIONS):
            values = [*np.multiply(pinhole(matrix), scale), *distortion]
            keys = ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3")
            lines += [f"[{side}_CAM_{mode}]", *(f"{key}={value}" for key, value in zip(keys, values))]
        stereo += [f"{key}_{mode}={angle}" for key, angle in zip(("RX", "CV", "RZ"), TURN)]
    return ["\n".join([*lines, "[STEREO]", *stereo])]


def projection(baseline_m):
    return np.array([[200, 0, 150, -200 * baseline_m], [0, 200, 50, 0], [0, 0, 1, 0]])


def kitti():
    """The grey pair is 0.12 m apart and the colour pair 0.5 m. Both are 300x100 when rectified."""
    return ["".join(f"P{eye}: {words(projection(x))}\n" for eye, x in enumerate((0, BASELINE_M, -0.1, 0.4)))]


def kitti_raw():
    lines = ["calib_time: 09-Jan-2012 13:57:47"]
    for eye, x in enumerate((0, BASELINE_M, -0.1, 0.4)):
        entries = {
            "S": SIZE,
            "K": MATRICES[eye % 2],
            "D": DISTORTIONS[eye % 2],
            "S_rect": (300, 100),
            "R_rect": (R1, R2)[eye % 2],
            "P_rect": projection(x),
        }
        lines += [f"{key}_0{eye}: {words(value)}" for key, value in entries.items()]
    return ["\n".join(lines)]


def middlebury():
    return [
        "cam0=[300 0 150; 0 300 120; 0 0 1]\ncam1=[300 0 162.5; 0 300 120; 0 0 1]\n"
        "doffs=12.5\nbaseline=120\nwidth=320\nheight=240\n"
    ]
