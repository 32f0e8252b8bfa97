"""The cost of a decision beside the peers, and of the whole live path."""

import time
from functools import partial
from typing import Callable, Dict, NamedTuple, Sequence

import numpy as np

from ...kernels.emg.tangent import STEP, WINDOW
from ...models.gestures.decoder import Decoder
from ...models.gestures.takes import Repetitions
from ...models.gestures.training import train
from ...runtime.apps.emg.cues import INSTRUCTIONS
from ...runtime.apps.emg.driving import drive
from ...runtime.apps.emg.emulators.simulation import EmulatedDevices, demo_cues, perform, synthetic_arm
from ...runtime.apps.emg.myo.bracelet import Bracelet
from ...runtime.apps.emg.nxt.brick import Brick
from ...runtime.apps.emg.settings import BridgeSettings
from .peers import PEERS, Peer, windows_of

ROUNDS = 7
_SETTLE_S = 1.0


class Cost(NamedTuple):
    """CPU time for each decision."""

    live_us: float  # one at a time, as samples come
    file_us: float  # a whole recording at once


def race() -> Dict[str, Cost]:
    """The medians of rounds in which the contenders take turns on the same signal."""
    arm = _arm()
    take = perform(arm, demo_cues(list(arm)))
    counts = take.counts
    ends = range(WINDOW, len(counts) + 1, STEP)

    def stream(decoder: Decoder) -> None:
        for end in ends:
            decoder.push(counts[end - STEP : end])

    def slide(peer: Peer, signal: np.ndarray) -> None:
        for end in ends:
            peer.labels(signal[None, :, end - WINDOW : end])

    def whole(peer: Peer) -> None:
        peer.labels(windows_of(counts))

    jobs: Dict[str, Sequence[Callable[[], object]]] = {}
    for name, decoder in (("jink", Decoder(train(arm))), ("jink spiking", Decoder(train(arm, "spiking")))):
        jobs[name] = partial(stream, decoder), partial(decoder.decode, [take])
    for name, kind in PEERS.items():
        peer = kind(arm)
        jobs[name] = partial(slide, peer, counts.T.astype(float, order="C")), partial(whole, peer)
    rounds = [[[_cpu_s(job) for job in pair] for pair in jobs.values()] for _ in range(ROUNDS)]
    return {
        name: Cost(*costs) for name, costs in zip(jobs, (np.median(rounds, 0) / len(ends) * 1e6).tolist())
    }


def live_share(span_s: float) -> float:
    """Of a core, from the dongle's bytes to the brick's, while the arm makes one gesture after another."""
    arm = _arm()
    decoder = Decoder(train(arm))
    with EmulatedDevices(BridgeSettings(), perform(arm, demo_cues(list(arm))).counts) as room:

        def ours_s() -> float:
            return time.process_time() - room.myo.cpu_s - room.nxt.cpu_s

        with Bracelet(room.settings.myo) as bracelet, Brick(room.settings.nxt) as brick:
            ticks = drive(bracelet, decoder, brick, room.settings)
            first = next(tick for tick in ticks if tick.time_s >= _SETTLE_S)
            began_s = ours_s()
            last = next(tick for tick in ticks if tick.time_s >= first.time_s + span_s)
            return (ours_s() - began_s) / (last.time_s - first.time_s)


def _arm() -> Repetitions:
    return synthetic_arm(list(INSTRUCTIONS))


def _cpu_s(job: Callable[[], object]) -> float:
    began_s = time.thread_time()
    job()
    return time.thread_time() - began_s
