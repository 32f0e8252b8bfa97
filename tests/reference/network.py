"""The network's input kernels in plain NumPy."""

import numpy as np


def resampling(centres, span, size):
    """[output, source]: a box with sloping sides."""
    weights = np.clip(
        1.5 - 2 * np.abs(np.arange(size) - np.clip(centres, 0, size - 1)[:, None]) / max(span, 1), 0, 1
    )
    return weights / weights.sum(axis=1, keepdims=True)


def shrink(image, letterbox, planes):
    across, down = (
        resampling(letterbox.centres_px(i), letterbox.scale, letterbox.frame_size[i]) for i in (0, 1)
    )
    mixed = [image @ (0.25, 0.5, 0.25)] if planes == 1 else np.moveaxis(image[..., ::-1], 2, 0)
    return np.array([down @ plane @ across.T for plane in mixed])


def bilinear(plane, x, y):
    left, top = np.floor(x).astype(int), np.floor(y).astype(int)
    across, down, padded = x - left, y - top, np.pad(plane, (0, 1), "edge")
    above = padded[top, left] * (1 - across) + padded[top, left + 1] * across
    return (
        above * (1 - down)
        + (padded[top + 1, left] * (1 - across) + padded[top + 1, left + 1] * across) * down
    )


def pyramid(grey):
    levels = [grey.astype(float)]
    for _ in range(3):
        level = levels[-1]
        for _ in range(2):
            edged = np.pad(level, ((1, 1), (0, 0)), "edge")
            level = (edged[:-3:2] + 3 * edged[1:-2:2] + 3 * edged[2:-1:2] + edged[3::2]).T / 8
        levels.append(level)
    return levels


def spread(cells):
    return np.kron(cells, np.ones((4, 4)))


def gathered(plane, side=4):
    return plane.reshape(len(plane) // side, side, -1, side).sum(axis=(1, 3))


def gradients(plane):
    return [each[1:-1, 1:-1] for each in np.gradient(np.pad(plane, 1, "edge"))[::-1]]


def moved(plane, flow, seen, border="edge"):
    """The plane with each cell fetched from where its flow began, and whether that was in view."""
    rows, columns = np.indices(seen.shape)
    left, top = np.floor(4 * columns + 2 - flow[0]).astype(int), np.floor(4 * rows + 2 - flow[1]).astype(int)
    inside = (left >= 0) & (left < plane.shape[1]) & (top >= 0) & (top < len(plane))
    in_view = inside * seen * seen[inside * top // 4, inside * left // 4]
    y, x = np.indices(plane.shape) + 2
    fetched = bilinear(np.pad(plane, 2, border), x - spread(flow[0] * inside), y - spread(flow[1] * inside))
    return fetched * spread(in_view), in_view


def doubled(flow):
    for _ in range(2):
        edged = np.pad(flow, ((0, 0), (1, 1), (0, 0)), "edge")
        pairs = np.stack([3 * flow + edged[:, :-2], 3 * flow + edged[:, 2:]], axis=2) / 4
        flow = pairs.reshape(len(flow), -1, flow.shape[2]).swapaxes(1, 2)
    return 2 * flow


def window(cells):
    for _ in range(2):
        edged = np.pad(cells, ((1, 1), (0, 0)), "edge")
        cells = (edged[:-2] + 2 * cells + edged[2:]).T
    return cells


def follow(now, before, seen, guess, gain):
    """One level: its flow and confidence, its residual, and the gain that its cells agree on."""
    was, in_view = moved(before, guess, seen)
    change, (gx, gy) = now * spread(in_view) - gain * was, gradients(now)
    xx, xy, yy = gathered(gx * gx), gathered(gx * gy), gathered(gy * gy)
    weight = in_view / (xx + yy + gathered(change**2) / 2 + 64)
    matrix = np.array([[xx, xy], [xy, yy]]) * weight
    information = np.einsum("ijyx,jyx->iyx", matrix, guess) - weight * [
        gathered(gx * change),
        gathered(gy * change),
    ]
    matrix = np.moveaxis([[window(each) for each in row] for row in matrix], (0, 1), (2, 3)) + np.eye(2) / 2
    information = np.moveaxis([window(each) for each in information] + guess / 2, 0, 2)
    flow = np.moveaxis(np.linalg.solve(matrix, information[..., None])[..., 0], 2, 0)
    confidence = (np.linalg.det(matrix) / np.trace(matrix, axis1=2, axis2=3) - 0.25) / 4

    mean_now, mean_was, ratio = gathered(now) * in_view / 16, gathered(was) / 16, 1.0
    for tolerance in (1e6, 4, 4, 4):
        trust = tolerance / (tolerance + (mean_now - ratio * mean_was) ** 2)
        ratio = ((trust * mean_now).sum() + 1) / ((trust * mean_was).sum() + 1)
    return flow, confidence, change, np.clip(ratio, 0.5, 2)


def terms(shape, side, focal, reach):
    y, x = (side * (index - (count - 1) / 2) for index, count in zip(np.indices(shape), shape))
    turns = np.array([(focal**2 + x * x, x * y), (x * y, focal**2 + y * y)]) / focal**2
    return np.concatenate([turns, np.array([(-y, x), (x, y)]) / reach])


def fit_camera_motion(flow, confidence, basis):
    camera_motion = np.zeros(4)
    for tolerance in (16, 4, 2, 1, 0.5, 0.3, 0.3, 0.3):
        for index, term in enumerate(basis):
            left = flow - np.tensordot(camera_motion, basis, 1)
            weight = confidence / (1 + (left**2).sum(axis=0) / tolerance**2)
            camera_motion[index] += (weight * left * term).sum() / ((weight * term**2).sum() + 0.1)
    return camera_motion


def softsign(value, half):
    return value / (np.abs(value) + half)


def motion(greys, seen_px, focal, elapsed_s):
    """The picture, the field and the camera's vector after the last of some frames."""
    seen = [gathered(seen_px, 4 << i) / (4 << i) ** 2 > (0.4 if i else 0.9) for i in range(4)]
    reach, kept, trail, mean_flow = seen_px.shape[1] / 2, 0.1 / (0.1 + elapsed_s), np.zeros(seen_px.shape), 0
    basis = terms(seen[0].shape, 4, focal, reach)
    for before, now in zip(map(pyramid, greys), map(pyramid, greys[1:])):
        still = np.zeros((2, *seen[3].shape))
        gain = follow(now[3], before[3], seen[3], still, 1)[3]
        flow = follow(now[3], before[3], seen[3], still, gain)[0]
        flow = follow(now[2], before[2], seen[2], doubled(flow), gain)[0]
        flow, confidence, _, gain = follow(now[1], before[1], seen[1], doubled(flow), gain)
        camera_motion = fit_camera_motion(2 * flow, confidence, terms(seen[1].shape, 8, focal, reach))
        flow, confidence, residual, _ = follow(now[0], before[0], seen[0], doubled(flow), gain)

        was, in_view = moved(before[0], np.tensordot(camera_motion, basis, 1), seen[0])
        change, slack = now[0] * spread(in_view) - gain * was, 5 + 0.4 * np.abs(gradients(now[0])).sum(axis=0)
        carried = moved(trail, np.tensordot(camera_motion, basis, 1), seen[0], "constant")[0]
        trail = np.maximum(softsign(np.minimum(change**2, residual**2), slack**2), kept * carried)
        speed = (flow - np.tensordot(camera_motion[:3], basis[:3], 1)) / elapsed_s
        mean_flow = kept * mean_flow + (1 - kept) * speed
    stretch = np.array([gradients(mean_flow[0])[0], gradients(mean_flow[1])[1]]) / 4
    field = seen[0] * np.array(
        [*softsign(speed, 60), *softsign(mean_flow, 60), *softsign(stretch, 2), confidence]
    )
    return {
        "picture": np.array([softsign(change, 16), softsign(residual, slack), trail]),
        "field": np.array([*field, seen[0], *basis[3]]),
        "camera": np.array([10 * elapsed_s, *softsign(camera_motion / elapsed_s, 60)]),
    }
