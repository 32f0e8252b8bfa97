"""Finds and decodes the chunks of an MCAP file that a power cut may have torn, or a bad card damaged.

The mcap library parses the records, but its readers cannot walk such a file: they raise at the first bad
record, and without a summary they decompress every chunk. The walk here resynchronises at the next chunk,
and reads the message indexes so that its caller can skip chunks.
"""

import fcntl
import io
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Dict, Iterator, List, NamedTuple, Optional, Tuple

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Metadata
from mcap.stream_reader import breakup_chunk

from .part import ENDING, MAGIC

DAMAGE = (McapError, zstandard.ZstdError, ValueError, struct.error, OverflowError, MemoryError)
CHUNK_HEAD = struct.Struct("<BQQQQI8sQ")  # opcode, size, two times, raw size, CRC, compression, data's size
_RECORD_HEAD = struct.Struct("<BQ")  # opcode, size
_INDEX_HEAD = struct.Struct("<BQHI")  # opcode, size, channel, size of its pairs of time and offset
_CHANNEL_HEAD = struct.Struct("<BQHHI")  # opcode, size, channel, schema, size of its topic
_CHANNEL_BYTES = _CHANNEL_HEAD.size + 12  # but for its topic: then come "json" and no metadata
_ZSTD = b"\x04\0\0\0zstd"  # a chunk's compression field, by which the next chunk is found
_ZSTD_OFFSET = CHUNK_HEAD.size - 8 - len(_ZSTD)
_CHUNK, _INDEX, _DATA_END = int(Opcode.CHUNK), int(Opcode.MESSAGE_INDEX), int(Opcode.DATA_END)
_CHANNEL, _SCHEMA = int(Opcode.CHANNEL), int(Opcode.SCHEMA)
_SEARCH_BYTES = 1 << 16  # at a time
_MAX_CHUNK_BYTES, _MAX_DECLARATION_BYTES = 1 << 28, 1 << 16
_MAX_TORN_BYTES = 16_000_000  # more than one write is some other damage, and is left as it is


class ChunkLocation(NamedTuple):
    offset: int
    size: int
    indexes: Dict[int, bytes]  # each channel's pairs of time and offset; empty where they cannot be trusted
    spares: List[Tuple[int, int]]  # the offset and size of each channel record that follows it


def read_metadata(file: BinaryIO) -> Tuple[Dict[str, str], int]:
    """Returns jink's metadata, which is empty in any other file, and the offset at which it ends."""
    file.seek(0)
    start = io.BytesIO(file.read(_MAX_DECLARATION_BYTES))
    with suppress(*DAMAGE):
        if start.read(len(MAGIC)) == MAGIC:
            start.seek(_RECORD_HEAD.unpack(start.read(_RECORD_HEAD.size))[1], os.SEEK_CUR)  # past the header
            opcode, size = _RECORD_HEAD.unpack(start.read(_RECORD_HEAD.size))
            content = start.read(size)
            record = Metadata.read(ReadDataStream(io.BytesIO(content)))
            if (opcode, record.name, size) == (Opcode.METADATA, "jink", len(content)):
                return record.metadata, start.tell()
    return {}, 0


def is_finished(file: BinaryIO) -> bool:
    """Whether the recorder closed the file: only then does its footer point to a summary."""
    file.seek(max(file.seek(0, os.SEEK_END) - len(ENDING), 0))
    ending = file.read()
    return ending.endswith(MAGIC) and ending != ENDING


def find_chunks(file: BinaryIO) -> Iterator[Optional[ChunkLocation]]:
    """Yields the chunks in order, and None for each damaged stretch. The caller may seek in the file."""
    offset, end = read_metadata(file)[1], os.fstat(file.fileno()).st_size
    chunk: Optional[ChunkLocation] = None
    search_from = offset
    while True:
        file.seek(offset)
        head = file.read(CHUNK_HEAD.size).ljust(CHUNK_HEAD.size, b"\0")
        opcode, size = head[0], _valid_size(head, end - offset)
        if chunk and size and opcode == _INDEX:
            file.seek(offset + _INDEX_HEAD.size)
            chunk.indexes[_INDEX_HEAD.unpack_from(head)[2]] = file.read(size - _INDEX_HEAD.size)
        elif chunk and size and opcode == _CHANNEL:
            chunk.spares.append((offset, size))
        elif chunk:
            yield chunk if size else chunk._replace(indexes={})
            chunk = None
        if size and opcode == _DATA_END:
            return
        if size and opcode == _CHUNK:
            chunk, search_from = ChunkLocation(offset, size, {}, []), offset + CHUNK_HEAD.size
        if size:
            offset += size
            continue
        yield None
        offset = _next_chunk(file, search_from)
        if not offset:
            return
        search_from = offset + CHUNK_HEAD.size


def read_chunk(file: BinaryIO, location: ChunkLocation) -> List[McapRecord]:
    """Returns a chunk's records, or raises one of DAMAGE."""
    chunk = _read_record(file, Chunk, location.offset, location.size)
    size = chunk.uncompressed_size  # the library would allocate any size, and skip a checksum of zero
    sized = size <= _MAX_CHUNK_BYTES and zstandard.frame_content_size(chunk.data) in (size, -1)
    if not (sized and chunk.uncompressed_crc):
        raise ValueError("a damaged chunk header")
    return breakup_chunk(chunk, validate_crc=True)


def spare_channels(file: BinaryIO, location: ChunkLocation) -> Dict[int, str]:
    """Returns the topics of the channels that are declared again after a chunk. They have no checksum."""
    topics = {}
    for offset, size in location.spares:
        with suppress(*DAMAGE):
            channel = _read_record(file, Channel, offset, size)
            topics[channel.id] = channel.topic
    return topics


def repair(part: Path) -> None:
    """Cuts off a write that a power cut tore and ends the file properly, for other readers."""
    with part.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # an OSError while it is being recorded
        metadata, end = read_metadata(file)
        length = file.seek(0, os.SEEK_END)
        if not metadata or os.pread(file.fileno(), len(MAGIC), length - len(MAGIC)) == MAGIC:
            return
        for chunk in reversed([chunk for chunk in find_chunks(file) if chunk]):
            with suppress(*DAMAGE):
                read_chunk(file, chunk)
                end = chunk.offset + chunk.size  # what follows it has no checksum, and may be torn too
                break
        if length - end <= _MAX_TORN_BYTES:
            file.seek(end)
            file.write(ENDING)
            file.truncate()


def _read_record(file: BinaryIO, kind: Any, offset: int, size: int) -> Any:
    content = os.pread(file.fileno(), size - _RECORD_HEAD.size, offset + _RECORD_HEAD.size)
    return kind.read(ReadDataStream(io.BytesIO(content)))


def _valid_size(head: bytes, bytes_left: int) -> int:
    """Returns the size of the whole record that begins with `head`, or 0 if none of jink's can."""
    opcode, size = _RECORD_HEAD.unpack_from(head)
    size += _RECORD_HEAD.size
    if opcode == _CHUNK:
        compression, data_size = CHUNK_HEAD.unpack(head)[-2:]
        valid = compression == _ZSTD and size == CHUNK_HEAD.size + data_size
    elif opcode == _INDEX:
        valid = size == _INDEX_HEAD.size + _INDEX_HEAD.unpack_from(head)[3] and size % 16 == _INDEX_HEAD.size
    elif opcode == _CHANNEL:
        valid = size == _CHANNEL_BYTES + _CHANNEL_HEAD.unpack_from(head)[4]
    elif opcode == _DATA_END:
        valid = head[size] in (Opcode.FOOTER, Opcode.SCHEMA, Opcode.STATISTICS) if size == 13 else False
    else:  # format 1 has its schemas between the chunks
        valid = opcode == _SCHEMA and head[_RECORD_HEAD.size] and size < _MAX_DECLARATION_BYTES
    return size if valid and size <= min(bytes_left, _MAX_CHUNK_BYTES) else 0


def _next_chunk(file: BinaryIO, offset: int) -> int:
    """Returns where the first chunk after this offset seems to begin, or 0."""
    file.seek(offset)
    while len(block := file.read(_SEARCH_BYTES)) >= len(_ZSTD):
        if (found := block.find(_ZSTD)) >= 0:
            return file.tell() - len(block) + found - _ZSTD_OFFSET
        file.seek(1 - len(_ZSTD), os.SEEK_CUR)
    return 0
