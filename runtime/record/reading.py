"""Reading a recording: a file, or a run's folder of parts. What is torn or damaged is passed over."""

from array import array
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import (
    Any,
    BinaryIO,
    ClassVar,
    Collection,
    Dict,
    Iterator,
    List,
    NamedTuple,
    Optional,
    Set,
    Tuple,
    Union,
)

import msgspec
import numpy as np

from ..common.files import unreadable
from ..errors import InputError
from .chunks import DAMAGE, messages_in
from .folder import part_number, parts_of
from .part import FORMAT_VERSION
from .scanning import Chunk, chunks_in, is_finished, opening, records_of
from .topics import LOSS, Decoders, decode

Names = Dict[int, str]  # of a part's channels
_SAME_S = 1e-6


class Entry(NamedTuple):
    topic: str
    time_s: float
    sequence: int
    data: bytes


def read_recording(
    path: Union[str, Path], topics: Optional[Collection[str]] = None
) -> Iterator[Tuple[str, float, Dict[str, Any]]]:
    """Each message's topic, time and fields; a topic's are in the order written. Arrays stay arrays."""
    recording = Recording(Path(path))
    for entry in recording.entries(topics):
        yield entry.topic, entry.time_s, recording.decode(entry)


class Recording:
    """`path` is a file, a run's folder, or the folder of all runs, which stands for the newest."""

    decoders: ClassVar[Decoders] = {}

    def __init__(self, path: Path) -> None:
        try:
            self.path, parts = parts_of(path)
        except OSError as error:
            raise unreadable(path, error) from None
        self.abouts: Dict[Path, Dict[str, str]] = {}  # each part's metadata
        self._unfinished: Set[Path] = set()
        for part in parts:
            with _opened(part) as file:
                self.abouts[part] = opening(file)[0]
                if not is_finished(file):
                    self._unfinished.add(part)
        self.parts = [part for part in parts if self.abouts[part]]
        if not self.parts:
            raise InputError(f"{path}: not a recording of jink's, or an empty one; make one with --record")
        self.torn: Set[Path] = set(parts) - set(self.parts)  # found to be cut short or damaged, so far
        self.about = self.abouts[self.parts[0]]
        if self.about.get("format") != str(FORMAT_VERSION):
            raise InputError(
                f"{path}: a recording of format {self.about.get('format')!r}, but this jink reads format "
                f"{FORMAT_VERSION}; upgrade jink"
            )

    def gaps(self) -> List[str]:
        """Says in sentences what the recording lacks; none if it is complete.

        Damage inside a file is found as it is read, so ask after reading.
        """
        gaps = []
        for part in sorted(self.torn | self._unfinished):
            if part in self.torn:
                gaps.append(f"{part.name} is cut short or damaged; this is all that can be read of it.")
            else:
                gaps.append(
                    f"{part.name} is cut short, and lacks what came next: the disk filled, the power went or "
                    "the recorder died, unless it is still being recorded."
                )
        if self._unfinished and (later := self._continuation()):
            gaps.append(f"The recording goes on in {later.name}.")
        if self.path not in self.abouts:  # a folder
            numbers = {part_number(part) for part in self.abouts}
            if absent := max(numbers) + 1 - len(numbers):
                gaps.append(f"Deleted, as by the quota: {absent} of its parts, of up to a minute each.")
        gaps += [f"Some of the run is missing: {cause}." for cause in self._losses]
        return [gap.encode(errors="replace").decode() for gap in gaps]

    @cached_property
    def _losses(self) -> List[str]:
        return list(dict.fromkeys(self.decode(entry)["cause"] for entry in self.entries((LOSS.name,))))

    def _continuation(self) -> Optional[Path]:
        """Finds the file beside this one in which a restarted recorder went on."""
        if self.path in self.abouts and "id" in self.about:
            for other in sorted(self.path.parent.glob("*-[0-9]*.mcap")):
                with suppress(InputError, KeyError, ValueError):
                    about = Recording(other).about
                    if about["id"] == self.about["id"] and int(about["part"]) > int(self.about["part"]):
                        return other
        return None

    def entries(self, topics: Optional[Collection[str]] = None) -> Iterator[Entry]:
        """Only the chunks that hold those topics are unpacked."""
        for part, file, names, chunk in self.chunks(topics):
            yield from self.entries_in(part, file, names, chunk, topics)

    def decode(self, entry: Entry) -> Any:
        try:
            return decode(entry.data, self.decoders)
        except (msgspec.DecodeError, ValueError, TypeError, KeyError, RecursionError):
            raise self.altered(entry.topic) from None

    def altered(self, topic: str) -> InputError:
        return InputError(f"{self.path}: a message on {topic} is not as jink wrote it; use the original")

    def chunks(self, topics: Optional[Collection[str]]) -> Iterator[Tuple[Path, BinaryIO, Names, Chunk]]:
        """Those that may hold the topics. A channel has its name once a chunk of it has been unpacked."""
        for part in self.parts:
            names: Names = {}
            with _opened(part) as file:
                for chunk in chunks_in(file):
                    if chunk is None:
                        self.torn.add(part)
                    elif topics is None or _may_hold(chunk, names, topics):
                        yield part, file, names, chunk

    def entries_in(
        self, part: Path, file: BinaryIO, names: Names, chunk: Chunk, topics: Optional[Collection[str]]
    ) -> List[Entry]:
        try:
            found = messages_in(records_of(file, chunk.offset, chunk.size), names, topics)
            return [tuple.__new__(Entry, fields) for fields in found]
        except DAMAGE:
            self.torn.add(part)
            return []


class Index:
    """Finds the messages of some topics by their time, and unpacks no others. It keeps 32 bytes of each."""

    def __init__(self, recording: Recording, topics: Collection[str]) -> None:
        self._recording = recording
        self._parts: List[Tuple[Path, Names]] = []
        rows = {topic: array("Q") for topic in topics}
        for part, file, names, chunk in recording.chunks(topics):
            if not self._parts or self._parts[-1][1] is not names:
                self._parts.append((part, names))
            place = len(self._parts) - 1, chunk.offset, chunk.size
            if chunk.indexes and chunk.indexes.keys() <= names.keys():
                for channel, pairs in chunk.indexes.items():
                    for time_ns in array("Q", pairs)[::2] if names[channel] in rows else ():
                        rows[names[channel]].extend((time_ns, *place))
            else:
                for entry in recording.entries_in(part, file, names, chunk, topics):
                    rows[entry.topic].extend((round(entry.time_s * 1e9), *place))
        self._places, self.times_s = {}, {}
        for topic, numbers in rows.items():
            table = np.frombuffer(numbers, np.uint64).reshape(-1, 4)
            order = table[:, 0].argsort(kind="stable")
            self._places[topic], self.times_s[topic] = table[order, 1:], table[order, 0] / 1e9

    def holds(self, topic: str, time_s: float) -> bool:
        return len(self._places_at(topic, time_s)) > 0

    def at(self, topic: str, time_s: float) -> Iterator[Entry]:
        for number, offset, size in self._places_at(topic, time_s).tolist():
            part, names = self._parts[number]
            with _opened(part) as file:
                entries = self._recording.entries_in(part, file, names, Chunk(offset, size, {}), (topic,))
            yield from (entry for entry in entries if abs(entry.time_s - time_s) < _SAME_S)

    def _places_at(self, topic: str, time_s: float) -> np.ndarray:
        first, last = self.times_s[topic].searchsorted((time_s - _SAME_S, time_s + _SAME_S))
        return self._places[topic][first:last]


def _may_hold(chunk: Chunk, names: Names, topics: Collection[str]) -> bool:
    return not chunk.indexes or any(each not in names or names[each] in topics for each in chunk.indexes)


@contextmanager
def _opened(part: Path) -> Iterator[BinaryIO]:
    """The quota may have deleted it meanwhile, or the card may fail."""
    try:
        with part.open("rb") as file:
            yield file
    except OSError as error:
        raise unreadable(part, error) from None
