"""One MCAP file, which is whole after every write, and not only when it is finished."""

import fcntl
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Dict, Optional

from mcap.records import ChunkIndex, DataEnd, Footer, Header, Metadata, MetadataIndex, Statistics

from .chunks import CHUNK, INDEX, Packed, declaration, serialised
from .folder import sync_folder
from .topics import Topic

FORMAT_VERSION = 1
MAGIC = b"\x89MCAP0\r\n"
# That of a file with no summary. Each write ends in it, and the next begins over it.
ENDING = serialised(DataEnd(0), Footer(0, 0, 0)) + MAGIC
_INDEXED_BYTES = 16  # for each message


class Draft:
    """The file's bytes, in memory until they are on the disk. It does no I/O."""

    def __init__(self, number: int, about: Dict[str, str]) -> None:
        self.number, self.size = number, 0
        self.unsaved = bytearray()
        self.kept = self.finished = False
        self._write(MAGIC + serialised(Header("", "jink")))
        metadata = serialised(Metadata("jink", {"format": str(FORMAT_VERSION), **about, "part": str(number)}))
        self._metadata = MetadataIndex(self._write(metadata), len(metadata), "jink")
        self.opening = bytes(self.unsaved)
        self._chunk_indexes = bytearray()
        self._totals = Statistics(
            attachment_count=0,
            channel_count=0,
            channel_message_counts=Counter(),
            chunk_count=0,
            message_count=0,
            message_end_time=0,
            message_start_time=1 << 63,
            metadata_count=1,
            schema_count=0,
        )

    def add(self, packed: Packed, topics: Dict[int, Topic]) -> None:
        """`topics` is by channel."""
        totals, counts = self._totals, self._totals.channel_message_counts
        for channel, index in packed.indexes.items():
            if channel not in counts:
                self._write(declaration(channel, topics[channel])[0])
            counts[channel] += (len(index) - INDEX.size) // _INDEXED_BYTES
        _, _, first_ns, last_ns, unpacked_size, _, _, packed_size = CHUNK.unpack_from(packed.chunk)
        summary = ChunkIndex(
            chunk_start_offset=self._write(packed.chunk),
            chunk_length=len(packed.chunk),
            message_index_offsets={channel: self._write(index) for channel, index in packed.indexes.items()},
            message_index_length=sum(map(len, packed.indexes.values())),
            message_start_time=first_ns,
            message_end_time=last_ns,
            compression="zstd",
            compressed_size=packed_size,
            uncompressed_size=unpacked_size,
        )
        self._chunk_indexes += serialised(summary)
        totals.chunk_count += 1
        totals.message_start_time = min(totals.message_start_time, first_ns)
        totals.message_end_time = max(totals.message_end_time, last_ns)

    def finish(self, topics: Dict[int, Topic]) -> None:
        totals, counts = self._totals, self._totals.channel_message_counts
        totals.channel_count = totals.schema_count = len(counts)
        totals.message_count = sum(counts.values())
        totals.message_start_time = min(totals.message_start_time, totals.message_end_time)
        self._write(serialised(DataEnd(0)))
        summary_start = self.size
        for records in zip(*(declaration(channel, topics[channel]) for channel in counts)):
            self._write(b"".join(records))
        self._write(serialised(totals) + self._chunk_indexes)
        self._write(serialised(self._metadata, Footer(summary_start, 0, 0)) + MAGIC)
        self.finished = True

    def _write(self, data: bytes) -> int:
        """Its offset."""
        self.unsaved += data
        self.size += len(data)
        return self.size - len(data)


class PartFile:
    """Locked while it is open, which keeps the quota away from it."""

    def __init__(self, path: Path, claimed: bool) -> None:
        """A `claimed` file has been created empty already."""
        self.path, self._size = path, 0
        self._file: Optional[int] = os.open(
            path, os.O_WRONLY | (0 if claimed else os.O_CREAT | os.O_EXCL), 0o666
        )
        with suppress(OSError):  # not every file system has locks
            fcntl.flock(self._file, fcntl.LOCK_SH)
        sync_folder(path.parent)

    def append(self, data: bytes, last: bool) -> None:
        """All of it, or an OSError that leaves the file as it was."""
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
