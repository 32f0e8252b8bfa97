"""Begins runs in a folder of recordings, and keeps its quota by deleting only what the ledger lists."""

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
from .chunks import CHUNK
from .folder import Claim, Ledger, digest_of, is_counted, is_kept, numbered_in, part_number, parts_in
from .reading import Recording
from .scanning import chunks_in, mend, opening

_PLAIN_SHARE = 0.25  # of the quota: a throw that raised no alarm must not be crowded out by old ones that did
_RESERVE_BYTES, _RESERVE_SHARE = 200_000_000, 0.05  # of the disk is left to the system, whichever is less
_RESURVEY_BYTES = 32_000_000  # others write to the disk too
_MAX_PART_S = 120

log = logging.getLogger(__name__)


class _Stored(NamedTuple):
    claim: Claim
    size: int
    kept: bool


class Retention:
    def __init__(self, folder: Path, quota_bytes: int) -> None:
        self.folder, self.quota_bytes, self.ledger = folder, quota_bytes, Ledger(folder)
        self.crowded = False  # the disk is nearly full, with nothing left that may be deleted for it
        self._allowance = 0

    def new_run(self) -> Path:
        """Makes the next run's folder."""
        self.folder.mkdir(parents=True, exist_ok=True)
        numbered, last = numbered_in(self.folder), self.ledger.last_run()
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
                self.ledger.count_run(run)
                return run

    def run_of(self, run_id: str) -> Optional[Path]:
        """Finds the run whose parts have this `id` in their metadata."""
        for claim in filter(Claim.holds, reversed(self.ledger.claims())):
            with suppress(OSError), claim.part.open("rb") as file:
                if opening(file)[0].get("id") == run_id:
                    return claim.part.parent
        return None

    def mend_latest(self) -> None:
        """Mends the parts that a power cut may have torn: pulling the battery is the usual end of a run."""
        for claim in filter(Claim.holds, self.ledger.claims()[-3:]):
            with suppress(OSError):
                mend(claim.part)

    def make_room(self, size: int) -> None:
        """Call it before writing so many bytes."""
        self._allowance -= size
        if self._allowance > 0:
            return
        self.folder.mkdir(parents=True, exist_ok=True)  # the user may have cleared it away
        stored, disk = self._survey(), os.statvfs(self.folder)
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
                if goes and _delete(part.claim):
                    in_quota, on_disk = in_quota + part.size, on_disk + part.size
                    plain_bytes -= 0 if part.kept else part.size
        self.crowded, self._allowance = on_disk < 0, min(in_quota, on_disk, _RESURVEY_BYTES)

    def _survey(self) -> List[_Stored]:
        """Lists the parts that count towards the quota, and strikes from the ledger those that have gone."""
        stored = []
        for claim in self.ledger.claims():
            with suppress(OSError):
                try:
                    found = claim.part.lstat()
                except FileNotFoundError:
                    claim.entry.unlink()  # so a copy that is put back later is the user's
                    continue
                if found.st_nlink == 1 and claim.holds():
                    stored.append(_Stored(claim, found.st_size, is_kept(claim.part)))
        return stored

    def _adopt(self, runs: List[Path]) -> List[int]:
        """Enters the runs that release 0.1.0, which had no ledger, wrote here. Returns their numbers."""
        starts: Dict[Path, bytes] = {}
        for run in runs:
            with suppress(OSError, InputError, msgspec.DecodeError, LookupError, TypeError, ValueError):
                for part in _untouched_parts(run):
                    with part.open("rb") as file:
                        # The schemas come first, and are alike in all. A chunk's head has a time and a CRC.
                        if chunk := next(chunks_in(file), None):
                            starts[part] = os.pread(file.fileno(), chunk.offset + CHUNK.size, 0)
        copies = Counter(
            [*map(digest_of, starts.values()), *(claim.digest for claim in self.ledger.claims())]
        )
        adopted = [part for part, start in starts.items() if copies[digest_of(start)] == 1]
        for part in adopted:
            self.ledger.claim(part, starts[part])
        return sorted({int(part.parent.name) for part in adopted})


def _untouched_parts(run: Path) -> List[Path]:
    """Lists the parts of a flight of release 0.1.0 that still have the path at which they were written.

    Renaming, moving, copying or linking a file sets its ctime. Renaming a folder sets that and not its mtime.
    """
    folder = run.lstat()
    if run.is_symlink() or not is_counted(run) or folder.st_ctime_ns != folder.st_mtime_ns:
        return []
    recording = Recording(run)
    if "id" in recording.about:  # of a later release, so the ledger would list it
        return []
    setup = msgspec.json.decode(next((entry.data for entry in recording.entries(["/jink/setup"])), b"{}"))
    if Path(setup["settings"]["record.folder"]).resolve() != run.parent.resolve():
        return []
    started_s, parts = calendar.timegm(time.strptime(setup["started"], "%Y-%m-%d %H:%M UTC")), []
    for part in parts_in(run):
        number = part_number(part)
        in_time = 0 <= part.lstat().st_ctime - started_s <= (number + 2) * _MAX_PART_S
        if in_time and not part.is_symlink() and recording.abouts[part].get("part") == str(number):
            parts.append(part)
    return parts


def _delete(claim: Claim) -> bool:
    """Deletes a part, unless a recorder holds it."""
    try:
        with claim.part.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            claim.part.unlink()
    except OSError:
        return False
    with suppress(OSError):
        claim.entry.unlink(missing_ok=True)
        claim.part.parent.rmdir()  # once it is empty
    return True
