"""Writes one MCAP file, so that it is whole after every write, and not only when it is finished.

The mcap library writes the format, into memory. What it lacks is added here: a file that ends properly
after a kill or on a full disk, and a spare copy of each chunk's channels.
"""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, NamedTuple, Optional, Sequence, Tuple

from mcap.data_stream import RecordBuilder
from mcap.records import Channel, DataEnd, Footer, McapRecord
from mcap.writer import MCAP0_MAGIC as MAGIC
from mcap.writer import Writer

from .folder import sync_folder
from .topics import Topic, nanoseconds

# Format 1, of release 0.1.0, declared the channels inside every chunk, and the schemas between chunks.
FORMAT_VERSION = 2


def serialised(*records: McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())


# The end of a file with no summary. Each write ends in it, and the next begins over it.
ENDING = serialised(DataEnd(0), Footer(0, 0, 0)) + MAGIC


class QueuedMessage(NamedTuple):
    topic: Topic
    time_s: float
    data: bytes
    sequence: int = 0


class PartBuffer:
    """The file's bytes, held in memory until they are on the disk. It is the library's output stream."""

    def __init__(self, number: int, metadata: Dict[str, str]) -> None:
        self.number, self.size = number, 0
        self.unsaved = bytearray()
        self.kept = self.finished = False
        self._channels: Dict[str, Tuple[int, bytes]] = {}  # each topic's id and record
        stream: Any = self
        self._mcap = Writer(stream, chunk_size=sys.maxsize)  # `add_chunk` ends the chunks
        self._mcap.start(library="jink")
        self._mcap.add_metadata("jink", {"format": str(FORMAT_VERSION), **metadata, "part": str(number)})
        self.header = bytes(self.unsaved)

    def add_chunk(self, messages: Sequence[QueuedMessage]) -> None:
        """Adds one chunk, and after it its channels again.

        The library declares a channel only in its first chunk, so damage to that would cost the whole topic.
        """
        records = {}
        for topic, time_s, data, sequence in messages:
            channel, records[topic.name] = self._channels.get(topic.name) or self._register(topic)
            time_ns = nanoseconds(time_s)
            self._mcap.add_message(channel, time_ns, data, time_ns, sequence & 0xFFFFFFFF)
        self._mcap.flush()
        self.write(b"".join(records.values()))

    def finish(self) -> None:
        self._mcap.finish()
        self.finished = True

    def write(self, data: bytes) -> None:
        self.unsaved += data
        self.size += len(data)

    def tell(self) -> int:
        return self.size

    def flush(self) -> None:
        """Does nothing: the log writer's thread takes what is `unsaved`."""

    def _register(self, topic: Topic) -> Tuple[int, bytes]:
        schema = self._mcap.register_schema(topic.schema_name, "jsonschema", topic.schema)
        channel = self._mcap.register_channel(topic.name, "json", schema)
        record = Channel(channel, topic.name, message_encoding="json", metadata={}, schema_id=schema)
        self._channels[topic.name] = channel, serialised(record)
        return self._channels[topic.name]


class PartFile:
    """The file on the disk. It is locked while it is open, which keeps the quota away from it."""

    def __init__(self, path: Path, exists: bool) -> None:
        """A file that `exists` has been created empty already."""
        self.path, self._size = path, 0
        self._file: Optional[int] = os.open(
            path, os.O_WRONLY | (0 if exists else os.O_CREAT | os.O_EXCL), 0o666
        )
        with suppress(OSError):  # not every file system has locks
            fcntl.flock(self._file, fcntl.LOCK_SH)
        sync_folder(path.parent)

    def append(self, data: bytes, last: bool) -> None:
        """Writes and syncs all of `data`, or raises an OSError and leaves the file as it was."""
        assert self._file is not None
        rest, offset = memoryview(data if last else data + ENDING), self._size
        try:
            while rest:
                done = os.pwrite(self._file, rest, offset)
                rest, offset = rest[done:], offset + done
            os.fsync(self._file)
        except OSError:
            os.ftruncate(self._file, self._size and self._size + len(ENDING))
            if self._size:
                os.pwrite(self._file, ENDING, self._size)
            raise
        self._size += len(data)

    def rename(self, name: str) -> None:
        self.path = self.path.rename(self.path.with_name(name))
        sync_folder(self.path.parent)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
        self._file = None
