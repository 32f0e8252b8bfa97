"""MCAP's chunks, packed and unpacked.

The mcap library keeps one chunk open for all topics, and has readers unpack every one. Here small messages,
bulky ones and pictures have chunks of their own, so that a reader passes over what it does not want.
"""

import io
import struct
import zlib
from array import array
from functools import lru_cache
from typing import Collection, Dict, Iterator, NamedTuple, Optional, Tuple

import zstandard
from mcap.data_stream import ReadDataStream, RecordBuilder
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, McapRecord, Schema

from .topics import Topic

RECORD = struct.Struct("<BQ")  # its opcode, and the size of the rest
CHUNK = struct.Struct("<BQQQQI8sQ")  # then its first and last time, unpacked size, CRC, ZSTD and packed size
INDEX = struct.Struct("<BQHI")  # then its channel, and the size of its pairs of time and offset
ZSTD = b"\x04\0\0\0zstd"
MAX_CHUNK_BYTES = 1 << 28
DAMAGE = (McapError, zstandard.ZstdError, ValueError, struct.error, OverflowError, MemoryError)
_MESSAGE = struct.Struct("<BQHIQQ")  # then its channel, sequence, and two times
_MESSAGE_OPCODE, _MESSAGE_FIELDS_BYTES = int(Opcode.MESSAGE), _MESSAGE.size - RECORD.size
_LEVEL = 1  # on base64, the usual 3 takes three times as long and saves a hundredth


class Packed(NamedTuple):
    chunk: bytes
    indexes: Dict[int, bytes]  # the record for each channel


def serialised(*records: McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())


@lru_cache(maxsize=None)
def declaration(channel: int, topic: Topic) -> Tuple[bytes, bytes]:
    """The schema's record and the channel's."""
    return (
        serialised(Schema(id=channel, name=topic.schema_name, encoding="jsonschema", data=topic.schema)),
        serialised(Channel(channel, topic.name, message_encoding="json", metadata={}, schema_id=channel)),
    )


def nanoseconds(time_s: float) -> int:
    return round(min(time_s, 1e10) * 1e9) if time_s > 0 else 0


class Batch:
    """The messages of one chunk. It names its own channels, so that damage to a chunk costs no other."""

    def __init__(self) -> None:
        self.records = bytearray()
        self._places: Dict[int, array] = {}

    def add(self, channel: int, topic: Topic, time_s: float, data: bytes, sequence: int) -> None:
        if channel not in self._places:
            self._places[channel] = array("Q")
            self.records += declaration(channel, topic)[1]
        time_ns, size = nanoseconds(time_s), _MESSAGE_FIELDS_BYTES + len(data)
        self._places[channel].extend((time_ns, len(self.records)))
        self.records += _MESSAGE.pack(_MESSAGE_OPCODE, size, channel, sequence & 0xFFFFFFFF, time_ns, time_ns)
        self.records += data

    def packed(self) -> Packed:
        data = zstandard.compress(self.records, _LEVEL)
        times_ns = [time_ns for places in self._places.values() for time_ns in places[::2]]
        about = min(times_ns), max(times_ns), len(self.records), zlib.crc32(self.records), ZSTD, len(data)
        indexes = {
            channel: INDEX.pack(Opcode.MESSAGE_INDEX, 6 + 8 * len(places), channel, 8 * len(places)) + places
            for channel, places in self._places.items()
        }
        return Packed(CHUNK.pack(Opcode.CHUNK, CHUNK.size - RECORD.size + len(data), *about) + data, indexes)


def unpacked(chunk: bytes) -> bytes:
    """Its records, or one of DAMAGE."""
    _, _, _, _, size, crc, _, _ = CHUNK.unpack_from(chunk)
    data = memoryview(chunk)[CHUNK.size :]
    if size > MAX_CHUNK_BYTES or zstandard.frame_content_size(data) not in (size, -1):
        raise ValueError("a chunk of the wrong size")
    records = zstandard.decompress(data, size)
    if zlib.crc32(records) != crc:
        raise ValueError("a chunk with the wrong checksum")
    return records


def messages_in(
    records: bytes, names: Dict[int, str], topics: Optional[Collection[str]]
) -> Iterator[Tuple[str, float, int, bytes]]:
    """The topic, time, sequence and data of those wanted. `names` learns the channels as they come."""
    offset, end, head = 0, len(records), _MESSAGE.unpack_from
    while offset < end:
        if records[offset] == _MESSAGE_OPCODE:
            _, size, channel, sequence, time_ns, _ = head(records, offset)
            start, offset = offset + _MESSAGE.size, offset + RECORD.size + size
            topic = names.get(channel)
            if topic and (topics is None or topic in topics):
                yield topic, time_ns / 1e9, sequence, records[start:offset]
            continue
        opcode, size = RECORD.unpack_from(records, offset)
        start, offset = offset + RECORD.size, offset + RECORD.size + size
        if opcode == Opcode.CHANNEL and int.from_bytes(records[start : start + 2], "little") not in names:
            found = Channel.read(ReadDataStream(io.BytesIO(records[start:offset])))
            names[found.id] = found.topic
