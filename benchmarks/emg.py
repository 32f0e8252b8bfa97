"""`jink score emg` and `jink bench emg`: gesture recognition beside the usual classifiers."""

import math
import time
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import click
import numpy as np

from ..kernels.emg.tangent import STEP, WINDOW
from ..models.gestures.decoder import Decoder
from ..models.gestures.features import window_count
from ..models.gestures.recalibration import Placement, recalibrate
from ..models.gestures.takes import CHANNELS, RATE_HZ, REST, UNMARKED, Repetitions, Take, repetitions_in
from ..models.gestures.training import train
from ..runtime.apps.emg.cues import INSTRUCTIONS, RECALIBRATION_S, GestureCue
from ..runtime.apps.emg.driving import drive
from ..runtime.apps.emg.emulators.simulation import EmulatedDevices, demo_cues, perform, synthetic_arm
from ..runtime.apps.emg.files.reading import read_all
from ..runtime.apps.emg.myo.bracelet import Bracelet
from ..runtime.apps.emg.nxt.brick import Brick
from ..runtime.apps.emg.settings import BridgeSettings
from ..runtime.cli.options import json_option
from ..runtime.errors import InputError
from . import harness
from .cli import count_option
from .emg_peers import PEERS, LinearPeer, windows_of
from .harness import NAME, Column, Contender, Record, Round

# The inputs: what is trained on and what is tested, for one person at a time

MYO_READINGS_TRAINED = 6000  # rows of each file
FIRST_HELD_OUT_SEED = 200_000


class Split(NamedTuple):
    group: str
    person: str
    train: Repetitions
    test: List[Take]
    idle: Sequence[Take] = ()
    # Where the band was turned: ten seconds to recalibrate from, and a whole calibration as it now sits.
    shown: Optional[Repetitions] = None
    calibrated: Optional[Repetitions] = None


def public_splits(folder: Path) -> Iterator[Split]:
    """Reads any of uci/SUBJECT, kanoga/subN/dayN and myo-readings/RECORDING under `folder`."""
    for person in sorted(folder.glob("uci/*/")):
        series = [read_all([file]) for file in sorted(person.glob("*.txt"))]
        for trained, test in (series, series[::-1]) if len(series) == 2 else ():
            yield Split("uci", person.name, repetitions_in(trained), test)
    for person in sorted(folder.glob("kanoga/sub*")):
        yield from _kanoga(person)
    for person in sorted(folder.glob("myo-readings/*/")):
        takes = read_all(sorted(person.glob("*.txt")))
        if takes:
            trained = [take.part(0, MYO_READINGS_TRAINED) for take in takes]
            test = [take.part(MYO_READINGS_TRAINED, len(take.labels)) for take in takes]
            idle = [take for take in takes if take.names == (REST,)]
            yield Split("myo-readings", person.name, repetitions_in(trained), test, idle)


def synthetic_splits(people: int = 3) -> Iterator[Split]:
    gestures = list(INSTRUCTIONS)
    cues = [GestureCue(name, 0, 3.0) for name in gestures * 2]
    for seed in range(FIRST_HELD_OUT_SEED, FIRST_HELD_OUT_SEED + 3 * people, 3):
        trained, later, again = (synthetic_arm(gestures, seed + day) for day in range(3))
        yield Split(
            "synthetic",
            str(seed),
            trained,
            [perform(later, cues)],
            [perform(later, [GestureCue(REST, 0, 12.0)])],
        )
        turn = Placement(2.5, False).apply
        later, again = ({name: list(map(turn, held)) for name, held in arm.items()} for arm in (later, again))
        yield Split(
            "synthetic, turned",
            str(seed),
            trained,
            [perform(later, cues)],
            (),
            _recalibration_data(again),
            again,
        )


def _kanoga(person: Path) -> Iterator[Split]:
    days = {
        day.name: (
            repetitions_in(read_all(sorted(day.glob("*T[12].csv")))),
            read_all(sorted(day.glob("*T[34].csv"))),
        )
        for day in sorted(person.glob("day*"))
    }
    for day, (trained, test) in days.items():
        name = f"{person.name} {day}"
        yield Split("kanoga, same day", name, trained, test)
        if "day1" in days and day == "day4":
            yield Split("kanoga, other day", name, days["day1"][0], test)
        elif "day1" in days and day in ("day2", "day3"):
            yield Split(
                "kanoga, shifted", name, days["day1"][0], test, (), _recalibration_data(trained), trained
            )


def _recalibration_data(repetitions: Repetitions) -> Repetitions:
    """The start of each gesture's first repetition."""
    samples = int(RECALIBRATION_S * RATE_HZ / len(repetitions))
    return {name: [held[0][:samples]] for name, held in repetitions.items()}


# jink score emg

_OTHER_PLACEMENTS = [Placement(pods, mirrored) for mirrored in (False, True) for pods in range(CHANNELS)][1:]


class CommandTiming(NamedTuple):
    """The delays of one repetition, spliced between rests so that its ends are known. Never is infinity."""

    labelled_s: float  # to its command, from where its label starts: the hand may still be on its way
    formed_s: float  # the same with its first third cut off, so that the hand is there at once
    stop_s: float  # from its end to no command


class SplitScore(NamedTuple):
    group: str
    person: str
    accuracy: Dict[str, float]  # by contender
    followed: float  # the share of a held gesture's windows that give its command
    mistaken: float  # the share that give another's
    untrained: Optional[float]  # the share that give any, when that gesture was left out of the training
    turned: float  # the share that give another's, with the band turned by whole pods or the other way up
    timings: List[CommandTiming]
    idle_commands: Optional[int]
    recalibrated: Optional[float]  # the accuracy after ten seconds
    calibrated: Optional[float]  # and after a whole new calibration


def score_split(split: Split) -> SplitScore:
    model = train(split.train)
    decoder = Decoder(model)
    accuracy = {
        "jink": _accuracy_of(decoder, split.test),
        "jink spiking": _accuracy_of(Decoder(train(split.train, "spiking")), split.test),
    }
    accuracy.update({name: _peer_accuracy(kind(split.train), split.test) for name, kind in PEERS.items()})

    truths = np.array([truth for take in split.test for truth in _truths(take)], object)
    held = np.array([truth not in (None, REST) for truth in truths], bool)
    commands, truths = _commands(decoder, split.test)[held], truths[held]
    followed, mistaken = _share(commands == truths), _share((commands != truths) & (commands != REST))
    idle = int(np.sum(_commands(decoder, split.idle) != REST)) if split.idle else None
    refitted: List[Optional[float]] = [None, None]
    if split.shown and split.calibrated:
        models = recalibrate(model, split.shown).model, train(split.calibrated)
        refitted = [_accuracy_of(Decoder(each), split.test) for each in models]
    tested = repetitions_in(split.test)
    shares = followed, mistaken, _untrained_share(split.train, tested), _rotated_share(decoder, tested)
    return SplitScore(
        split.group, split.person, accuracy, *shares, _timings(decoder, split.test), idle, *refitted
    )


def _commands(decoder: Decoder, takes: Iterable[Take]) -> np.ndarray:
    """For each window, the gesture whose command it gives, or else rest."""
    timeline = decoder.decode(takes)
    return np.where(timeline.confident, timeline.labels, REST)


def _share(flags: "np.typing.ArrayLike") -> float:
    return float(np.sum(flags) / max(np.size(flags), 1))


def _wrong_commands(decoder: Decoder, name: str, held: Iterable[np.ndarray]) -> List[bool]:
    """For each window, whether it gives the command of another gesture than `name`."""
    return [command not in (name, REST) for command in _commands(decoder, map(Take.unlabelled, held))]


def _untrained_share(trained: Repetitions, tested: Repetitions) -> Optional[float]:
    flags: List[bool] = []
    for name in (name for name in tested if name != REST and len(trained) > 2):
        others = {other: held for other, held in trained.items() if other != name}
        flags += _wrong_commands(Decoder(train(others)), name, tested[name])
    return _share(flags) if flags else None


def _rotated_share(decoder: Decoder, tested: Repetitions) -> float:
    flags: List[bool] = []
    for name, held in tested.items():
        for placement in _OTHER_PLACEMENTS if name != REST else ():
            flags += _wrong_commands(decoder, name, map(placement.apply, held))
    return _share(flags)


def _truths(take: Take) -> List[Optional[str]]:
    """Each window's gesture, or None unless it lies wholly inside one."""
    truths: List[Optional[str]] = [None] * window_count(take.counts)
    for start, stop, label in take.runs():
        if label != UNMARKED:
            for window in range(math.ceil(start / STEP), (stop - WINDOW) // STEP + 1):
                truths[window] = take.names[label]
    return truths


def _accuracy(labels_of: Callable[[Take], Iterable[str]], takes: Sequence[Take]) -> float:
    """The mean over gestures of the share of their windows that are right."""
    right: Dict[str, List[bool]] = {}
    for take in takes:
        for truth, label in zip(_truths(take), labels_of(take) if len(take.labels) >= WINDOW else ()):
            if truth:
                right.setdefault(truth, []).append(label == truth)
    return float(np.mean([np.mean(flags) for flags in right.values()]))


def _accuracy_of(decoder: Decoder, takes: Sequence[Take]) -> float:
    return _accuracy(lambda take: decoder.decode([take]).labels, takes)


def _peer_accuracy(peer: LinearPeer, takes: Sequence[Take]) -> float:
    return _accuracy(lambda take: peer.labels(windows_of(take.counts)), takes)


def _timings(decoder: Decoder, takes: Sequence[Take]) -> List[CommandTiming]:
    repetitions = repetitions_in(takes)
    if REST not in repetitions:
        return []
    resting = max(repetitions.pop(REST), key=len)
    resting = resting[max(len(resting) - RATE_HZ, 0) // 2 :][:RATE_HZ]

    def spliced(name: str, counts: np.ndarray, start: int) -> Tuple[float, float]:
        decoder.reset()
        decisions = decoder.push(np.concatenate([resting[:start], counts, resting]))
        moving = [
            (each.sample + 1, each.label) for each in decisions if each.confident and each.label != REST
        ]
        first = min((end for end, label in moving if label == name and end > start), default=math.inf)
        overrun = max([0, *(end + STEP - start - len(counts) for end, _ in moving)])
        return (first - start) / RATE_HZ, overrun / RATE_HZ

    timings: List[CommandTiming] = []
    for name, held in repetitions.items():
        for counts in (one for one in held if len(one) >= RATE_HZ):
            start = len(resting) - len(timings) % STEP  # at every phase of the decisions
            labelled_s, stop_s = spliced(name, counts, start)
            timings.append(
                CommandTiming(labelled_s, spliced(name, counts[len(counts) // 3 :], start)[0], stop_s)
            )
    return timings


_IN_TIME_S = 0.3
_LEGEND = """\
accuracy  mean recall of 200 ms windows wholly inside one gesture; the worst split is in brackets
followed  share of a held gesture that gives its command; mistaken: that gives another's
untrained share that gives a command when left out of the training; turned: another's under a turned band
labelled  median seconds from a label's start to its command, and how many took 0.3 s or less
formed    the same when the hand is in the gesture at once
stop      the longest from a gesture's end to no command"""
_SHARES = ("followed", "mistaken", "untrained", "turned")
_COMMAND_COLUMNS = (
    Column("commands", "group"),
    *(Column(name, name, ".1%") for name in _SHARES),
    Column("labelled", "labelled_s", ">"),
    Column("formed", "formed_s", ">"),
    Column("stop s", "stop_s", ".3f"),
)


@click.command("emg")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@json_option
def score(folder: Optional[Path], as_json: bool) -> None:
    """Measure gesture recognition beside its peers.

    FOLDER holds public recordings under uci, kanoga or myo-readings. Without it, synthetic arms are used.
    """
    splits = list(public_splits(folder) if folder else synthetic_splits())
    if not splits:
        raise InputError(f"{folder}: no recordings; give a folder that holds uci, kanoga or myo-readings")

    def record(split: Split) -> Record:
        try:
            result = score_split(split)
        except ValueError as error:
            raise InputError(f"{folder}: {split.group}, {split.person}: {error}") from None
        return {**result._asdict(), "timings": [each._asdict() for each in result.timings]}

    harness.report(map(record, harness.progress_bar(as_json, "split", None, splits)), as_json, _layout)


def _layout(records: List[Record]) -> Iterator[str]:
    groups = harness.group_by(records, "group").values()
    columns = [Column("accuracy %", "group"), Column("splits", "splits", "d")]
    columns += [Column(name, name, ">") for name in records[0]["accuracy"]]
    yield harness.table(map(_accuracy_row, groups), columns)
    yield harness.table(map(_commands_row, groups), _COMMAND_COLUMNS)
    notes = []
    for each in (each for splits in groups for each in splits):
        who = f"{each['group']}, {each['person']}"
        if each["idle_commands"] is not None:
            notes.append(f"{who}: {each['idle_commands']} commands while idle")
        if each["recalibrated"] is not None:
            notes.append(
                f"{who}: {each['accuracy']['jink']:.1%} as it was, "
                f"{each['recalibrated']:.1%} recalibrated, {each['calibrated']:.1%} calibrated anew"
            )
    yield "\n".join(notes)
    yield _LEGEND


def _accuracy_row(splits: List[Record]) -> Record:
    row = {"group": splits[0]["group"], "splits": len(splits)}
    for name in splits[0]["accuracy"]:
        percents = [100 * each["accuracy"][name] for each in splits]
        row[name] = f"{mean(percents):.1f} ({min(percents):.1f})"
    return row


def _commands_row(splits: List[Record]) -> Record:
    row = {"group": splits[0]["group"]}
    for name in _SHARES:
        if shares := [each[name] for each in splits if each[name] is not None]:
            row[name] = mean(shares)
    if timings := [timing for each in splits for timing in each["timings"]]:
        for name in ("labelled_s", "formed_s"):
            delays_s = [timing[name] for timing in timings]
            in_time = sum(delay_s <= _IN_TIME_S for delay_s in delays_s)
            row[name] = f"{median(delays_s):.3f} {in_time}/{len(delays_s)}"
        row["stop_s"] = max(timing["stop_s"] for timing in timings)
    return row


# jink bench emg

ROUNDS = 7
_SETTLE_S = 1.0
_SPEED_COLUMNS = (
    NAME,
    Column("live us", "live_us", ".1f"),
    Column("x jink", "live_ratio", ".2f"),
    Column("file us", "file_us", ".1f"),
    Column("x jink", "file_ratio", ".2f"),
    Column("of a core", "core_share", ".2%"),
)


def time_decisions() -> List[Record]:
    """Each contender's median CPU time for a decision: live, as samples come, and over a whole file."""
    arm = _arm()
    take = perform(arm, demo_cues(list(arm)))
    counts = take.counts
    signal, ends = counts.T.astype(float, order="C"), range(WINDOW, len(counts) + 1, STEP)

    def stream(decoder: Decoder, _: None) -> None:
        for end in ends:
            decoder.push(counts[end - STEP : end])

    def slide(peer: LinearPeer, _: None) -> None:
        for end in ends:
            peer.labels(signal[None, :, end - WINDOW : end])

    decoders = {"jink": Decoder(train(arm)), "jink spiking": Decoder(train(arm, "spiking"))}
    peers = {name: kind(arm) for name, kind in PEERS.items()}
    modes: Dict[str, Dict[str, Callable[[None], object]]] = {"live": {}, "file": {}}
    for name, decoder in decoders.items():
        modes["live"][name] = partial(stream, decoder)
        modes["file"][name] = partial(lambda decoder, _: decoder.decode([take]), decoder)
    for name, peer in peers.items():
        modes["live"][name] = partial(slide, peer)
        modes["file"][name] = partial(lambda peer, _: peer.labels(windows_of(counts)), peer)

    records: List[Record] = [{"name": name} for name in (*decoders, *peers)]
    for mode, steps in modes.items():
        contenders = {name: Contender(step, cpu_time=True) for name, step in steps.items()}
        times_ms = harness.race([Round(contenders, [None])] * ROUNDS)
        costs_us = [1000 * median(times) / len(ends) for times in times_ms.values()]
        for record, cost_us in zip(records, costs_us):
            record.update({f"{mode}_us": cost_us, f"{mode}_ratio": cost_us / costs_us[0]})
    return records


def live_share(span_s: float) -> float:
    """Of a core, from the dongle's bytes to the brick's, while the arm makes one gesture after another."""
    arm = _arm()
    decoder = Decoder(train(arm))
    with EmulatedDevices(BridgeSettings(), perform(arm, demo_cues(list(arm))).counts) as devices:

        def ours_s() -> float:
            return time.process_time() - devices.myo.cpu_s - devices.nxt.cpu_s

        with Bracelet(devices.settings.myo) as bracelet, Brick(devices.settings.nxt) as brick:
            ticks = drive(bracelet, decoder, brick, devices.settings)
            first = next(tick for tick in ticks if tick.time_s >= _SETTLE_S)
            began_s = ours_s()
            last = next(tick for tick in ticks if tick.time_s >= first.time_s + span_s)
            return (ours_s() - began_s) / (last.time_s - first.time_s)


def _arm() -> Repetitions:
    return synthetic_arm(list(INSTRUCTIONS))


@click.command("emg")
@count_option("--seconds", 20, 1, 3600, "Of driving the emulators.")
@json_option
def bench(seconds: int, as_json: bool) -> None:
    """Time a gesture decision beside its peers, and the whole live path."""
    records = [*time_decisions(), {"name": "live path", "core_share": live_share(seconds)}]
    title = "CPU time for a decision among nine gestures, on one thread"
    note = "The live path runs from the dongle's bytes to the brick's."
    harness.report_speed(records, _SPEED_COLUMNS, as_json, title, [note])
