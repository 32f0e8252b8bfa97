import numpy as np
import pytest
from jink.kernels.program import KernelLaunch, Program
from jink.kernels.simt import (
    WARP,
    atomic_add,
    block_index,
    block_max,
    block_stride,
    block_sum,
    block_sum_rounded,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    syncthreads,
    warp_sum,
)

WIDTHS = pytest.mark.parametrize("width", [WARP, 2 * WARP, 6 * WARP, 16 * WARP])


def run(backend, kernel, *arrays, width=WARP):
    backend(Program([KernelLaunch(kernel, arrays, 3, width)], [], arrays))()


@helper
def reduce_rows(rows, sums, peaks, rough_sums):
    for row in grid_stride(len(rows)):
        mine, peak = 0, -(1 << 62)
        for i in block_stride(rows.shape[1]):
            mine, peak = mine + rows[row, i], max(peak, rows[row, i])
        summed, peak, rough = block_sum(mine), block_max(peak), block_sum_rounded(np.float32(mine))
        for i in block_stride(rows.shape[1]):
            sums[row, i], peaks[row, i], rough_sums[row, i] = summed, peak, rough


@WIDTHS
@pytest.mark.parametrize("count", [1, 77, 1031])
def test_every_thread_gets_the_total_and_the_greatest(backend, width, count):
    rows = np.random.default_rng(count).integers(-(1 << 40), 1 << 40, (5, count))
    rows[0] = -np.abs(rows[0])
    sums, peaks, rough_sums = np.zeros_like(rows), np.zeros_like(rows), np.zeros(rows.shape, np.float32)
    run(backend, reduce_rows, rows, sums, peaks, rough_sums, width=width)
    assert (rows.sum(axis=1) == sums.T).all()
    assert (rows.max(axis=1) == peaks.T).all()
    assert (1e-6 * np.abs(rows).sum(axis=1) > np.abs(rough_sums - sums).T).all()


@helper
def sum_floats(rows, sums, floors):
    for row in grid_stride(len(rows)):
        mine = np.float32(0)
        for i in block_stride(rows.shape[1]):
            mine += rows[row, i]
            floors[row, i] = floor(rows[row, i])
        summed = warp_sum(mine)
        for i in block_stride(rows.shape[1]):
            sums[row, i] = summed


def test_floats_are_summed_and_rounded_down(backend):
    rows = np.float32(np.random.default_rng(0).integers(-40, 40, (5, 77)) / 4)
    sums, floors = np.zeros_like(rows), np.zeros(rows.shape, np.int32)
    run(backend, sum_floats, rows, sums, floors)
    assert (rows.sum(axis=1) == sums.T).all()
    np.testing.assert_array_equal(floors, np.floor(rows))


@helper
def take_tickets(counts, tickets):
    for row in grid_stride(len(tickets)):
        if is_first_thread():
            atomic_add(counts, 1, 1)
        for i in block_stride(tickets.shape[1]):
            tickets[row, i] = atomic_add(counts, 0, 2)


@WIDTHS
def test_no_addition_is_lost_and_one_thread_leads(backend, width):
    counts, tickets = np.zeros(2, np.int32), np.zeros((7, 601), np.int32)
    run(backend, take_tickets, counts, tickets, width=width)
    assert counts.tolist() == [2 * tickets.size, 7]
    assert sorted(tickets.ravel()) == list(range(0, 2 * tickets.size, 2))


@helper
def reverse_rows(rows, scratch):
    mine = scratch[block_index()]
    for row in grid_stride(len(rows)):
        for i in block_stride(mine.size):
            mine[i] = rows[row, i]
        syncthreads()
        for i in block_stride(mine.size):
            rows[row, i] = mine[mine.size - 1 - i]
        syncthreads()


@WIDTHS
def test_threads_read_each_other_in_their_own_blocks_scratch(backend, width):
    rows = np.arange(7 * 601).reshape(7, 601)
    wanted = rows[:, ::-1].copy()
    run(backend, reverse_rows, rows, np.zeros_like(rows[:3]), width=width)
    np.testing.assert_array_equal(rows, wanted)
