"""Finding the chunks of an MCAP file that a power cut may have torn, or a bad card damaged."""

import fcntl
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Dict, Iterator, NamedTuple, Optional, Tuple

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Metadata

from .chunks import CHUNK, DAMAGE, INDEX, MAX_CHUNK_BYTES, RECORD, ZSTD, unpacked
from .part import ENDING, MAGIC

_CHUNK, _INDEX, _DATA_END = int(Opcode.CHUNK), int(Opcode.MESSAGE_INDEX), int(Opcode.DATA_END)
_ZSTD_OFFSET = CHUNK.size - 8 - len(ZSTD)
_SEARCHED_BYTES = 1 << 16  # at a time
_MAX_OPENING_BYTES = 1 << 16
_MAX_TORN_BYTES = 16_000_000  # more than one write is some other damage, and is left as it is


class Chunk(NamedTuple):
    offset: int
    size: int
    indexes: Dict[int, bytes]  # each channel's pairs of time and offset; empty where they cannot be trusted


def opening(file: BinaryIO) -> Tuple[Dict[str, str], int]:
    """jink's metadata, which is empty in any other file, and where it ends."""
    file.seek(0)
    start = io.BytesIO(file.read(_MAX_OPENING_BYTES))
    with suppress(*DAMAGE):
        if start.read(len(MAGIC)) == MAGIC:
            start.seek(RECORD.unpack(start.read(RECORD.size))[1], os.SEEK_CUR)  # past the header
            opcode, size = RECORD.unpack(start.read(RECORD.size))
            content = start.read(size)
            record = Metadata.read(ReadDataStream(io.BytesIO(content)))
            if (opcode, record.name, size) == (Opcode.METADATA, "jink", len(content)):
                return record.metadata, start.tell()
    return {}, 0


def is_finished(file: BinaryIO) -> bool:
    """Whether the recorder closed it: only then does its footer point to a summary."""
    file.seek(max(file.seek(0, os.SEEK_END) - len(ENDING), 0))
    ending = file.read()
    return ending.endswith(MAGIC) and ending != ENDING


def chunks_in(file: BinaryIO) -> Iterator[Optional[Chunk]]:
    """In order, with None for each damaged stretch. The caller may move about in the file."""
    offset, end = opening(file)[1], os.fstat(file.fileno()).st_size
    chunk: Optional[Chunk] = None
    searched = offset
    while True:
        file.seek(offset)
        head = file.read(CHUNK.size).ljust(CHUNK.size, b"\0")
        opcode, size = head[0], _sound_size(head, end - offset)
        if size and opcode == _INDEX:
            if chunk:
                file.seek(offset + INDEX.size)
                chunk.indexes[INDEX.unpack_from(head)[2]] = file.read(size - INDEX.size)
        elif chunk:
            yield chunk if size else chunk._replace(indexes={})
            chunk = None
        if size and opcode == _DATA_END:
            return
        if size and opcode == _CHUNK:
            chunk, searched = Chunk(offset, size, {}), offset + CHUNK.size
        if size:
            offset += size
            continue
        yield None
        offset = _next_chunk(file, searched)
        if not offset:
            return
        searched = offset + CHUNK.size


def _sound_size(head: bytes, bytes_left: int) -> int:
    """That of the whole record which begins so, or 0 if none can."""
    opcode, size = RECORD.unpack_from(head)
    size += RECORD.size
    if opcode == _CHUNK:
        compression, packed_size = CHUNK.unpack(head)[-2:]
        sound = compression == ZSTD and size == CHUNK.size + packed_size
    elif opcode == _INDEX:
        sound = size == INDEX.size + INDEX.unpack_from(head)[3] and size % 16 == INDEX.size
    elif opcode == _DATA_END:
        sound = head[size] in (Opcode.FOOTER, Opcode.SCHEMA, Opcode.STATISTICS) if size == 13 else False
    else:
        sound = opcode == Opcode.SCHEMA and head[RECORD.size] and size < _MAX_OPENING_BYTES
    return size if sound and size <= min(bytes_left, MAX_CHUNK_BYTES) else 0


def _next_chunk(file: BinaryIO, offset: int) -> int:
    """Where the first after this offset seems to begin, or 0."""
    file.seek(offset)
    while len(block := file.read(_SEARCHED_BYTES)) >= len(ZSTD):
        if (found := block.find(ZSTD)) >= 0:
            return file.tell() - len(block) + found - _ZSTD_OFFSET
        file.seek(1 - len(ZSTD), os.SEEK_CUR)
    return 0


def records_of(file: BinaryIO, offset: int, size: int) -> bytes:
    """Those of a chunk, or one of DAMAGE."""
    return unpacked(os.pread(file.fileno(), size, offset))


def mend(part: Path) -> None:
    """Cuts off a write that a power cut tore and ends the file properly, for other readers."""
    with part.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # an OSError while it is being recorded
        about, end = opening(file)
        length = file.seek(0, os.SEEK_END)
        if not about or os.pread(file.fileno(), len(MAGIC), length - len(MAGIC)) == MAGIC:
            return
        for offset, size, _ in reversed([chunk for chunk in chunks_in(file) if chunk]):
            with suppress(*DAMAGE):
                records_of(file, offset, size)
                end = _past_indexes(file, offset + size, length)
                break
        if length - end <= _MAX_TORN_BYTES:
            file.seek(end)
            file.write(ENDING)
            file.truncate()


def _past_indexes(file: BinaryIO, offset: int, length: int) -> int:
    while True:
        head = os.pread(file.fileno(), CHUNK.size, offset).ljust(CHUNK.size, b"\0")
        if head[0] != _INDEX or not (size := _sound_size(head, length - offset)):
            return offset
        offset += size
