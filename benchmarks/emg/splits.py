"""What is trained on and what is tested, for one person at a time."""

from pathlib import Path
from typing import Iterator, List, NamedTuple, Optional, Sequence

from ...models.gestures.recalibration import Placement
from ...models.gestures.takes import RATE_HZ, REST, Repetitions, Take, repetitions_in
from ...runtime.apps.emg.cues import INSTRUCTIONS, RECALIBRATION_S, GestureCue
from ...runtime.apps.emg.emulators.simulation import perform, synthetic_arm
from ...runtime.apps.emg.files.reading import read_all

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
    """From any of uci/SUBJECT, kanoga/subN/dayN and myo-readings/RECORDING under `folder`."""
    for person in sorted(folder.glob("uci/*/")):
        series = [read_all([file]) for file in sorted(person.glob("*.txt"))]
        for train, test in (series, series[::-1]) if len(series) == 2 else ():
            yield Split("uci", person.name, repetitions_in(train), test)
    for person in sorted(folder.glob("kanoga/sub*")):
        yield from _kanoga(person)
    for person in sorted(folder.glob("myo-readings/*/")):
        takes = read_all(sorted(person.glob("*.txt")))
        if takes:
            train = [take.part(0, MYO_READINGS_TRAINED) for take in takes]
            test = [take.part(MYO_READINGS_TRAINED, len(take.labels)) for take in takes]
            idle = [take for take in takes if take.names == (REST,)]
            yield Split("myo-readings", person.name, repetitions_in(train), test, idle)


def synthetic_splits(people: int = 3) -> Iterator[Split]:
    gestures = list(INSTRUCTIONS)
    cues = [GestureCue(name, 0, 3.0) for name in gestures * 2]
    for seed in range(FIRST_HELD_OUT_SEED, FIRST_HELD_OUT_SEED + 3 * people, 3):
        train, later, again = (synthetic_arm(gestures, seed + day) for day in range(3))
        yield Split(
            "synthetic",
            str(seed),
            train,
            [perform(later, cues)],
            [perform(later, [GestureCue(REST, 0, 12.0)])],
        )
        turn = Placement(2.5, False).apply
        later, again = ({name: list(map(turn, held)) for name, held in arm.items()} for arm in (later, again))
        yield Split(
            "synthetic, turned", str(seed), train, [perform(later, cues)], (), _ten_seconds(again), again
        )


def _kanoga(person: Path) -> Iterator[Split]:
    days = {
        day.name: (
            repetitions_in(read_all(sorted(day.glob("*T[12].csv")))),
            read_all(sorted(day.glob("*T[34].csv"))),
        )
        for day in sorted(person.glob("day*"))
    }
    for day, (train, test) in days.items():
        name = f"{person.name} {day}"
        yield Split("kanoga, same day", name, train, test)
        if "day1" in days and day == "day4":
            yield Split("kanoga, other day", name, days["day1"][0], test)
        elif "day1" in days and day in ("day2", "day3"):
            yield Split("kanoga, shifted", name, days["day1"][0], test, (), _ten_seconds(train), train)


def _ten_seconds(repetitions: Repetitions) -> Repetitions:
    """The start of each gesture's first repetition."""
    samples = int(RECALIBRATION_S * RATE_HZ / len(repetitions))
    return {name: [held[0][:samples]] for name, held in repetitions.items()}
