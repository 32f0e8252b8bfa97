"""Reads a recording: a file, or a run's folder of parts. It skips what is torn or damaged, and says so."""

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
from mcap.records import Channel, Message

from ..common.files import unreadable
from ..errors import InputError
from .chunks import DAMAGE, ChunkLocation, find_chunks, is_finished, read_chunk, read_metadata, spare_channels
from .folder import part_number, parts_of
from .part import FORMAT_VERSION
from .topics import LOSS, Decoders, decode

Channels = Dict[int, str]  # the topic of each channel of a part
_SAME_S = 1e-6


class Entry(NamedTuple):
    """One message, not yet decoded."""

    topic: str
    time_s: float
    sequence: int
    data: bytes


def read_recording(
    path: Union[str, Path], topics: Optional[Collection[str]] = None
) -> Iterator[Tuple[str, float, Dict[str, Any]]]:
    """Yields each message's topic, time and stored fields. Those of one topic come in the order written."""
    recording = Recording(Path(path))
    for entry in recording.entries(topics):
        yield entry.topic, entry.time_s, recording.decode(entry)


class Recording:
    """An open recording. `path` is a file, a run's folder, or the folder of all runs, for its newest."""

    decoders: ClassVar[Decoders] = {}

    def __init__(self, path: Path) -> None:
        try:
            self.path, parts = parts_of(path)
        except OSError as error:
            raise unreadable(path, error) from None
        self.part_metadata: Dict[Path, Dict[str, str]] = {}
        self._unfinished: Set[Path] = set()
        for part in parts:
            with _opened(part) as file:
                self.part_metadata[part] = read_metadata(file)[0]
                if not is_finished(file):
                    self._unfinished.add(part)
        self.parts = [part for part in parts if self.part_metadata[part]]
        if not self.parts:
            raise InputError(f"{path}: not a recording of jink's, or an empty one; make one with --record")
        self.damaged: Set[Path] = set(parts) - set(self.parts)  # found to be cut short or damaged, so far
        self.metadata = self.part_metadata[self.parts[0]]
        if self.metadata.get("format") not in [str(number) for number in range(1, FORMAT_VERSION + 1)]:
            raise InputError(
                f"{path}: a recording of format {self.metadata.get('format')!r}, but this jink reads up to "
                f"format {FORMAT_VERSION}; upgrade jink"
            )

    def gaps(self) -> List[str]:
        """Says in sentences what the recording lacks; none if it is complete.

        Damage inside a file is found as it is read, so ask after reading.
        """
        gaps = []
        for part in sorted(self.damaged | self._unfinished):
            if part in self.damaged:
                gaps.append(f"{part.name} is cut short or damaged; this is all that can be read of it.")
            else:
                gaps.append(
                    f"{part.name} is cut short, and lacks what came next: the disk filled, the power went or "
                    "the recorder died, unless it is still being recorded."
                )
        if self._unfinished and (later := self._continuation()):
            gaps.append(f"The recording goes on in {later.name}.")
        if self.path not in self.part_metadata:  # a folder
            numbers = {part_number(part) for part in self.part_metadata}
            if absent := max(numbers) + 1 - len(numbers):
                gaps.append(f"Deleted, as by the quota: {absent} of its parts, of up to a minute each.")
        gaps += [f"Some of the run is missing: {cause}." for cause in self._losses]
        return [gap.encode(errors="replace").decode() for gap in gaps]

    @cached_property
    def _losses(self) -> List[str]:
        return list(dict.fromkeys(self.decode(entry)["cause"] for entry in self.entries((LOSS.name,))))

    def _continuation(self) -> Optional[Path]:
        """Finds the file beside this one in which a restarted recorder went on."""
        if self.path in self.part_metadata and "id" in self.metadata:
            for other in sorted(self.path.parent.glob("*-[0-9]*.mcap")):
                with suppress(InputError, KeyError, ValueError):
                    ours, its = self.metadata, Recording(other).metadata
                    if its["id"] == ours["id"] and int(its["part"]) > int(ours["part"]):
                        return other
        return None

    def entries(self, topics: Optional[Collection[str]] = None) -> Iterator[Entry]:
        """Yields the messages of some topics, or of all. It decompresses only the chunks that hold them."""
        for part, file, channels, chunk in self.chunks(topics):
            yield from self.entries_in(part, file, channels, chunk, topics)

    def decode(self, entry: Entry) -> Any:
        try:
            return decode(entry.data, self.decoders)
        except (msgspec.DecodeError, ValueError, TypeError, KeyError, RecursionError):
            raise self.invalid_message(entry.topic) from None

    def invalid_message(self, topic: str) -> InputError:
        return InputError(f"{self.path}: a message on {topic} is not as jink wrote it; use the original")

    def chunks(
        self, topics: Optional[Collection[str]]
    ) -> Iterator[Tuple[Path, BinaryIO, Channels, ChunkLocation]]:
        """Yields the chunks that may hold the topics. A channel is known once a chunk of it is read."""
        for part in self.parts:
            channels: Channels = {}
            with _opened(part) as file:
                for chunk in find_chunks(file):
                    if chunk is None:
                        self.damaged.add(part)
                    elif topics is None or _may_hold(chunk, channels, topics):
                        yield part, file, channels, chunk

    def entries_in(
        self,
        part: Path,
        file: BinaryIO,
        channels: Channels,
        chunk: ChunkLocation,
        topics: Optional[Collection[str]],
    ) -> List[Entry]:
        """Returns a chunk's messages on the topics, and adds its channels to `channels`."""
        try:
            records = read_chunk(file, chunk)
        except DAMAGE:
            self.damaged.add(part)
            return []
        entries = []
        for record in records:
            if isinstance(record, Channel):
                channels[record.id] = record.topic
            elif isinstance(record, Message):
                if record.channel_id not in channels:  # the chunk that declared it is damaged
                    channels.update({**spare_channels(file, chunk), **channels})
                topic = channels.get(record.channel_id)
                if topic and (topics is None or topic in topics):
                    entries.append(Entry(topic, record.log_time / 1e9, record.sequence, record.data))
        return entries


class TimeIndex:
    """Finds the messages of some topics by time, and decompresses no others. It keeps 32 bytes of each."""

    def __init__(self, recording: Recording, topics: Collection[str]) -> None:
        self._recording = recording
        self._parts: List[Tuple[Path, Channels]] = []
        rows = {topic: array("Q") for topic in topics}
        for part, file, channels, chunk in recording.chunks(topics):
            if not self._parts or self._parts[-1][1] is not channels:
                self._parts.append((part, channels))
            place = len(self._parts) - 1, chunk.offset, chunk.size
            if chunk.indexes and chunk.indexes.keys() <= channels.keys():
                for channel, pairs in chunk.indexes.items():
                    for time_ns in array("Q", pairs)[::2] if channels[channel] in rows else ():
                        rows[channels[channel]].extend((time_ns, *place))
            else:
                for entry in recording.entries_in(part, file, channels, chunk, topics):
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
            part, channels = self._parts[number]
            with _opened(part) as file:
                entries = self._recording.entries_in(
                    part, file, channels, ChunkLocation(offset, size, {}, []), (topic,)
                )
            yield from (entry for entry in entries if abs(entry.time_s - time_s) < _SAME_S)

    def _places_at(self, topic: str, time_s: float) -> np.ndarray:
        first, last = self.times_s[topic].searchsorted((time_s - _SAME_S, time_s + _SAME_S))
        return self._places[topic][first:last]


def _may_hold(chunk: ChunkLocation, channels: Channels, topics: Collection[str]) -> bool:
    return not chunk.indexes or any(
        each not in channels or channels[each] in topics for each in chunk.indexes
    )


@contextmanager
def _opened(part: Path) -> Iterator[BinaryIO]:
    """Opens a part, with a plain error if the quota has deleted it meanwhile or the card fails."""
    try:
        with part.open("rb") as file:
            yield file
    except OSError as error:
        raise unreadable(part, error) from None
