"""Retention: begins runs in a folder, and keeps its quota by deleting only what the manifest lists."""

import calendar
import fcntl
import logging
import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

import msgspec

from ..errors import InputError
from .chunks import CHUNK_HEAD, find_chunks, read_metadata, repair
from .folder import (
    Manifest,
    ManifestEntry,
    digest_of,
    is_counted,
    is_kept,
    numbered_in,
    part_number,
    parts_in,
)
from .reading import Recording

_PLAIN_SHARE = 0.25  # of the quota: a throw that raised no alarm must not be crowded out by old ones that did
_RESERVE_BYTES, _RESERVE_SHARE = 200_000_000, 0.05  # of the disk is left to the system, whichever is less
_RESCAN_BYTES = 32_000_000  # others write to the disk too
_MAX_PART_S = 120

log = logging.getLogger(__name__)


class _StoredPart(NamedTuple):
    entry: ManifestEntry
    size: int
    kept: bool


class Retention:
    """Deletes the oldest parts when the quota or the disk is full, and those around alarms last."""

    def __init__(self, folder: Path, quota_bytes: int) -> None:
        self.folder, self.quota_bytes, self.manifest = folder, quota_bytes, Manifest(folder)
        self.disk_nearly_full = False  # and nothing is left that may be deleted for it
        self._allowance = 0  # may be written before the folder is scanned again

    def new_run(self) -> Path:
        """Makes the next run's folder."""
        self.folder.mkdir(parents=True, exist_ok=True)
        numbered, last = numbered_in(self.folder), self.manifest.last_run()
        unlisted = [run for run in numbered if int(run.name) > last]
        adopted = self._adopt(unlisted)
        if not last and (others := len(unlisted) - len(adopted)):
            log.info(
                "runs in %s that the quota leaves, as they may not be jink's own: %d", self.folder, others
            )
        number = max([last, *adopted]) or max([0, *(int(run.name) for run in numbered if is_counted(run))])
        self.make_room(0)  # a folder takes room too
        while True:
            number += 1
            with suppress(FileExistsError):
                (run := self.folder / f"{number:06d}").mkdir()
                self.manifest.count_run(run)
                return run

    def run_of(self, run_id: str) -> Optional[Path]:
        """Finds the run whose parts have this `id` in their metadata."""
        for entry in filter(ManifestEntry.is_intact, reversed(self.manifest.entries())):
            with suppress(OSError), entry.part.open("rb") as file:
                if read_metadata(file)[0].get("id") == run_id:
                    return entry.part.parent
        return None

    def repair_latest(self) -> None:
        """Repairs the parts that a power cut may have torn: pulling the battery is the usual end of a run."""
        for entry in filter(ManifestEntry.is_intact, self.manifest.entries()[-3:]):
            with suppress(OSError):
                repair(entry.part)

    def make_room(self, size: int) -> None:
        """Deletes parts until so many more bytes fit. Call it before each write."""
        self._allowance -= size
        if self._allowance > 0:
            return
        self.folder.mkdir(parents=True, exist_ok=True)  # the user may have cleared it away
        stored, disk = self._scan(), os.statvfs(self.folder)
        in_quota = self.quota_bytes - size - sum(part.size for part in stored)
        on_disk = disk.f_bavail * disk.f_frsize - size
        on_disk -= int(min(_RESERVE_BYTES, _RESERVE_SHARE * disk.f_blocks * disk.f_frsize))
        # The oldest plain part goes first, while they have their share. Then the oldest of all.
        plain_bytes = sum(part.size for part in stored if not part.kept)
        for any_kind in (False, True):
            for part in stored:
                if part.kept:
                    goes = any_kind and in_quota < 0  # never for want of disk, which others may have filled
                else:
                    spare = any_kind or plain_bytes > _PLAIN_SHARE * self.quota_bytes
                    goes = on_disk < 0 or (in_quota < 0 and spare)
                if goes and _delete(part.entry):
                    in_quota, on_disk = in_quota + part.size, on_disk + part.size
                    plain_bytes -= 0 if part.kept else part.size
        self.disk_nearly_full, self._allowance = on_disk < 0, min(in_quota, on_disk, _RESCAN_BYTES)

    def _scan(self) -> List[_StoredPart]:
        """Lists the parts that count towards the quota, and drops from the manifest those that have gone."""
        stored = []
        for entry in self.manifest.entries():
            with suppress(OSError):
                try:
                    found = entry.part.lstat()
                except FileNotFoundError:
                    entry.marker.unlink()  # so a copy that is put back later is the user's
                    continue
                if found.st_nlink == 1 and entry.is_intact():
                    stored.append(_StoredPart(entry, found.st_size, is_kept(entry.part)))
        return stored

    def _adopt(self, runs: List[Path]) -> List[int]:
        """Lists the runs that release 0.1.0, which had no manifest, wrote here. Returns their numbers."""
        starts: Dict[Path, bytes] = {}
        for run in runs:
            with suppress(OSError, InputError, msgspec.DecodeError, LookupError, TypeError, ValueError):
                for part in _untouched_parts(run):
                    with part.open("rb") as file:
                        # The schemas come first, and are alike in all. A chunk's head has a time and a CRC.
                        if chunk := next(find_chunks(file), None):
                            starts[part] = os.pread(file.fileno(), chunk.offset + CHUNK_HEAD.size, 0)
        copies = Counter(
            [*map(digest_of, starts.values()), *(entry.digest for entry in self.manifest.entries())]
        )
        adopted = [part for part, start in starts.items() if copies[digest_of(start)] == 1]
        for part in adopted:
            self.manifest.add(part, starts[part])
        return sorted({int(part.parent.name) for part in adopted})


def _untouched_parts(run: Path) -> List[Path]:
    """Lists the parts of a flight of release 0.1.0 that still have the path at which they were written.

    Renaming, moving, copying or linking a file sets its ctime. Renaming a folder sets that and not its mtime.
    """
    folder = run.lstat()
    if run.is_symlink() or not is_counted(run) or folder.st_ctime_ns != folder.st_mtime_ns:
        return []
    recording = Recording(run)
    if "id" in recording.metadata:  # of a later release, so the manifest would list it
        return []
    setup = msgspec.json.decode(next((entry.data for entry in recording.entries(["/jink/setup"])), b"{}"))
    if Path(setup["settings"]["record.folder"]).resolve() != run.parent.resolve():
        return []
    started_s, parts = calendar.timegm(time.strptime(setup["started"], "%Y-%m-%d %H:%M UTC")), []
    for part in parts_in(run):
        number = part_number(part)
        in_time = 0 <= part.lstat().st_ctime - started_s <= (number + 2) * _MAX_PART_S
        if in_time and not part.is_symlink() and recording.part_metadata[part].get("part") == str(number):
            parts.append(part)
    return parts


def _delete(entry: ManifestEntry) -> bool:
    """Deletes a part, unless a recorder holds it."""
    try:
        with entry.part.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            entry.part.unlink()
    except OSError:
        return False
    with suppress(OSError):
        entry.marker.unlink(missing_ok=True)
        entry.part.parent.rmdir()  # once it is empty
    return True
