"""Reads jink's own EMG files and recordings, and the Myo logger's, UCI, Kanoga and myo-readings layouts."""

import re
from pathlib import Path
from typing import Dict, Iterable, List, Sequence

import numpy as np

from .....models.gestures.takes import CHANNELS, RATE_HZ, REST, UNMARKED, Take, is_plain_text
from ....errors import InputError
from .table import Table, read_table

GAP_S = 0.11  # a longer one breaks the signal
SLOWEST_HZ, FASTEST_HZ = 80, 20_000
AS_IT_IS_HZ = (150, 250)
_BUNCH = 40  # rows that may share one time
MAX_COUNTS = 512  # filtering overshoots the bracelet's 128
_WRIST = ("flexion", "extension", "radial", "ulnar")
UCI_GESTURES = ("", REST, "fist", *_WRIST, "palm")
MYO_READINGS_GESTURES = (REST, *_WRIST, "pronation", "supination", "fist")
KANOGA_GESTURES = ("", *MYO_READINGS_GESTURES, "flexion with pronation")
UCI_COUNTS, KANOGA_COUNTS = 1e5, 128  # to a unit of each


def read_all(paths: Iterable[Path]) -> List[Take]:
    """A file named twice is read once, or it would be tested on itself."""
    return [take for path in {path.resolve(): path for path in paths}.values() for take in read_takes(path)]


def read_takes(path: Path) -> List[Take]:
    table = _recorded(path) if path.suffix.lower() == ".mcap" else read_table(path)
    counts, names = table.numbers[:, -CHANNELS:], table.texts
    try:
        if table.layout == "jink":
            times_s = table.numbers[:, 0]
        elif table.layout == "myo":
            return _logged(table)
        elif table.layout == "uci":
            times_s, counts = table.numbers[:, 0] / 1000, (counts * UCI_COUNTS).round()
            names = _numbered(names, UCI_GESTURES)
        else:
            times_s = np.arange(len(counts)) / RATE_HZ
            if any(names):
                names = _numbered(names, MYO_READINGS_GESTURES)
            elif np.abs(counts).max() < MAX_COUNTS / KANOGA_COUNTS and (counts % 1).any():
                motion = re.search(r"d\d+m(\d+)t\d+", path.stem, re.IGNORECASE)
                counts, names = (
                    counts * KANOGA_COUNTS,
                    _numbered([motion[1] if motion else ""], KANOGA_GESTURES),
                )
        return takes_of(times_s, counts, table.labels, names)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def takes_of(times_s: np.ndarray, counts: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> List[Take]:
    """Split where the clock jumps, and brought to the bracelet's rate. An empty name marks nothing."""
    if (peak := np.abs(counts).max()) > MAX_COUNTS:
        raise ValueError(f"a channel reaches {peak:g}; give the bracelet's signed counts, from -128 to 127")
    if unprintable := [name for name in names if not is_plain_text(name)]:
        raise ValueError(f"the label {unprintable[0][:20]!r} holds a control character; remove it")
    spellings: Dict[str, str] = {}
    for name in filter(None, names):
        spellings.setdefault(name.casefold(), name)
    places = {key: place for place, key in enumerate(spellings)}
    labels = np.array([places.get(name.casefold(), UNMARKED) for name in names])[labels]
    whole = Take(times_s, counts.astype(np.float32), labels, tuple(spellings.values()))
    steps_s = np.diff(times_s)
    joined = (steps_s >= 0) & (steps_s <= GAP_S)
    span_s = steps_s[joined].sum()
    if len(steps_s) and not (
        joined.mean() > 0.9 and SLOWEST_HZ * span_s <= joined.sum() <= FASTEST_HZ * span_s
    ):
        raise _wrong_clock(steps_s)
    edges = [0, *(np.flatnonzero(~joined) + 1), len(times_s)]
    return [_at_our_rate(whole.part(start, stop)) for start, stop in zip(edges, edges[1:])]


def _logged(table: Table) -> List[Take]:
    """The Myo SDK's logger stamps each two samples as they arrive, in bursts, so they are timed by count."""
    stamps = table.numbers[:, 0]
    # The SDK counts microseconds, and programs that copy its header use other units.
    span = max(min(_BUNCH, len(stamps) - 1), 1)
    step = np.median(stamps[span:] - stamps[:-span]) / span if len(stamps) > 1 else 0
    per_second = 1000.0 ** np.round(np.log10(step * RATE_HZ) / 3) if step > 0 else 1e6
    takes = takes_of(stamps / per_second, table.numbers[:, 1:], table.labels, table.texts)
    return [take._replace(times_s=take.times_s[0] + np.arange(len(take.times_s)) / RATE_HZ) for take in takes]


def _wrong_clock(steps_s: np.ndarray) -> ValueError:
    return ValueError(
        f"the time moves by {np.median(steps_s):g} s a row; "
        f"give t in seconds and in order, with no thousands separator, for signed EMG at about {RATE_HZ} Hz"
    )


def _at_our_rate(take: Take) -> Take:
    span_s = take.times_s[-1] - take.times_s[0]
    if len(take.times_s) > FASTEST_HZ * span_s + _BUNCH:  # resampling would drop nearly every row
        raise _wrong_clock(np.diff(take.times_s))
    if AS_IT_IS_HZ[0] * span_s <= len(take.times_s) - 1 <= AS_IT_IS_HZ[1] * span_s:
        return take
    grid_s = take.times_s[0] + np.arange(int(span_s * RATE_HZ) + 1) / RATE_HZ
    latest = np.searchsorted(take.times_s, grid_s + 1e-6, "right") - 1
    return Take(grid_s, take.counts[latest], take.labels[latest], take.names)


def _numbered(texts: Sequence[str], gestures: Sequence[str]) -> List[str]:
    names = []
    for text in texts:
        whole = re.fullmatch(r"(\d{1,4})([.,]0*)?", text)
        if text and not whole:
            raise ValueError(f"{text[:20]!r} is not a gesture's number; add the header t,ch1,...,ch8,label")
        number = int(whole[1]) if whole else None
        names.append(
            "" if number is None else gestures[number] if number < len(gestures) else f"gesture {number}"
        )
    return names


def _recorded(path: Path) -> Table:
    from ....record.reading import read_recording
    from ..topics import SAMPLES

    rows = [
        np.column_stack([fields["times_s"], fields["counts"]])
        for _, _, fields in read_recording(path, [SAMPLES.name])
    ]
    if not rows:
        raise InputError(f"{path}: no EMG is in it; give a recording from `jink emg drive --record`")
    numbers = np.concatenate(rows)
    return Table("jink", numbers, np.zeros(len(numbers), int), [""])
