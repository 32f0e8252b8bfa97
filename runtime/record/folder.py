"""A folder of recordings: RUN/PART.mcap by counter, since a board has no clock, and a ledger of them."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import List, NamedTuple, Tuple

_RUN, _PART = re.compile(r"[0-9]{6,}"), re.compile(r"([0-9]{4,})(-kept)?\.mcap")
_COUNTED_RUN = re.compile(r"0[0-9]{5}")  # as against a date
_CLAIM = re.compile(
    rf"(?P<run>{_RUN.pattern})_(?P<part>{_PART.pattern})_(?P<size>[0-9]{{1,6}})_(?P<digest>\w+)"
)


def part_name(number: int, kept: bool) -> str:
    return f"{number:04d}{'-kept' * kept}.mcap"


def part_number(part: Path) -> int:
    return int(part.stem.partition("-")[0])


def is_kept(part: Path) -> bool:
    return part.stem.endswith("-kept")


def full_name(path: Path) -> str:
    """A recording's own name, which for a part includes its run's."""
    path = path.resolve()
    in_a_run = _PART.fullmatch(path.name) and _RUN.fullmatch(path.parent.name)
    return f"{path.parent.name}-{path.name}" if in_a_run else path.name


class Claim(NamedTuple):
    """The ledger's entry for one part: its path, and a digest of its first `size` bytes."""

    entry: Path
    part: Path
    size: int
    digest: str

    def holds(self) -> bool:
        """Whether the file at that path is still the one that jink wrote."""
        try:
            if self.part.is_symlink() or self.part.parent.is_symlink() or not self.part.is_file():
                return False
            with self.part.open("rb", buffering=0) as file:
                return digest_of(file.read(self.size)) == self.digest
        except OSError:
            return False


class Ledger:
    """Lists the parts that jink wrote into a folder, and counts its runs.

    Each entry is the name of an empty file in `.jink`. So it takes no block of a full disk, no power cut
    tears it, and two recorders need no lock.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._place = folder, folder / ".jink"

    def claims(self) -> List[Claim]:
        """Oldest first."""
        claims = [
            Claim(self._place / name, self._folder / it["run"] / it["part"], int(it["size"]), it["digest"])
            for name in self._names()
            if (it := _CLAIM.fullmatch(name))
        ]
        return sorted(claims, key=lambda claim: (int(claim.part.parent.name), part_number(claim.part)))

    def claim(self, part: Path, start: bytes) -> None:
        """Enters a part that exists, and that begins or will begin with bytes that no other has."""
        self._enter(f"{part.parent.name}_{part.name}_{len(start)}_{digest_of(start)}")

    def last_run(self) -> int:
        """The number that was last given to a run, or 0."""
        return max(map(int, filter(_RUN.fullmatch, self._names())), default=0)

    def count_run(self, run: Path) -> None:
        earlier = [name for name in self._names() if _RUN.fullmatch(name) and int(name) < int(run.name)]
        self._enter(run.name)
        for name in earlier:
            (self._place / name).unlink(missing_ok=True)

    def _enter(self, name: str) -> None:
        self._place.mkdir(exist_ok=True)
        (self._place / name).touch()
        sync_folder(self._place)

    def _names(self) -> List[str]:
        try:
            return os.listdir(self._place)
        except OSError:
            return []


def sync_folder(folder: Path) -> None:
    """Syncs a folder and its parent, or a power cut could take a new file's name."""
    for each in (folder, folder.parent):
        with suppress(OSError):
            handle = os.open(each, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def numbered_in(folder: Path) -> List[Path]:
    """The folders that are named like runs, whoever named them, in order."""
    runs = [path for path in folder.iterdir() if _RUN.fullmatch(path.name) and path.is_dir()]
    return sorted(runs, key=lambda path: int(path.name))


def is_counted(run: Path) -> bool:
    """Whether its name is one that the counter could have given, where there is no ledger to ask."""
    return bool(_COUNTED_RUN.fullmatch(run.name))


def runs_in(folder: Path) -> List[Path]:
    """Lists the runs, oldest first. One that was renamed or copied in does not pass for the newest."""
    numbered, ledger = numbered_in(folder), Ledger(folder)
    newest = next((claim.part.parent for claim in reversed(ledger.claims()) if claim.holds()), None)
    if newest is None:
        return list(filter(is_counted, numbered)) or numbered
    last = ledger.last_run()
    return [
        run
        for run in numbered
        if int(run.name) <= int(newest.name) or (int(run.name) <= last and _is_empty(run))
    ]


def _is_empty(run: Path) -> bool:
    """Whether nothing of it reached the disk."""
    with suppress(OSError):
        return not any(part.stat().st_size for part in parts_in(run))
    return False


def parts_in(run: Path) -> List[Path]:
    """In order."""
    return sorted(
        (path for path in run.iterdir() if _PART.fullmatch(path.name)), key=lambda it: (part_number(it), it)
    )


def parts_of(path: Path) -> Tuple[Path, List[Path]]:
    """The file, the run, or the newest run in a folder of runs; and its parts."""
    if not path.is_dir():
        path.stat()
        return path, [path] if path.is_file() else []
    for run in (path, *reversed(runs_in(path))):
        if parts := parts_in(run):
            return run, parts
    return path, []


def is_recording(source: str) -> bool:
    """A .mcap file, or the folder of a run or of runs."""
    path = Path(source)
    try:
        return any(parts_in(run) for run in (path, *numbered_in(path)))
    except OSError:
        return path.suffix.lower() == ".mcap"
