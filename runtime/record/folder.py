"""The layout of a folder of recordings, and its manifest of the parts that jink wrote there.

Runs and parts are counted, as RUN/PART.mcap, since a board has no calendar.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import List, NamedTuple, Tuple

_RUN, _PART = re.compile(r"[0-9]{6,}"), re.compile(r"([0-9]{4,})(-kept)?\.mcap")
_COUNTED_RUN = re.compile(r"0[0-9]{5}")  # as against a date
_ENTRY = re.compile(
    rf"(?P<run>{_RUN.pattern})_(?P<part>{_PART.pattern})_(?P<size>[0-9]{{1,6}})_(?P<digest>\w+)"
)


def part_name(number: int, kept: bool) -> str:
    return f"{number:04d}{'-kept' * kept}.mcap"


def part_number(part: Path) -> int:
    return int(part.stem.partition("-")[0])


def is_kept(part: Path) -> bool:
    return part.stem.endswith("-kept")


def full_name(path: Path) -> str:
    """Returns a recording's own name, which for a part includes its run's."""
    path = path.resolve()
    in_a_run = _PART.fullmatch(path.name) and _RUN.fullmatch(path.parent.name)
    return f"{path.parent.name}-{path.name}" if in_a_run else path.name


class ManifestEntry(NamedTuple):
    """The manifest's entry for one part: its path, and a digest of its first `size` bytes."""

    marker: Path  # the empty file whose name holds the rest
    part: Path
    size: int
    digest: str

    def is_intact(self) -> bool:
        """Whether the file at that path is still the one that jink wrote."""
        try:
            if self.part.is_symlink() or self.part.parent.is_symlink() or not self.part.is_file():
                return False
            with self.part.open("rb", buffering=0) as file:
                return digest_of(file.read(self.size)) == self.digest
        except OSError:
            return False


class Manifest:
    """Lists the parts that jink wrote into a folder, and counts its runs.

    Each entry is the name of an empty file in `.jink`. So it takes no block of a full disk, no power cut
    tears it, and two recorders need no lock.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._markers = folder, folder / ".jink"

    def entries(self) -> List[ManifestEntry]:
        """Returns the entries, oldest first."""
        entries = [
            ManifestEntry(
                self._markers / name, self._folder / it["run"] / it["part"], int(it["size"]), it["digest"]
            )
            for name in self._names()
            if (it := _ENTRY.fullmatch(name))
        ]
        return sorted(entries, key=lambda entry: (int(entry.part.parent.name), part_number(entry.part)))

    def add(self, part: Path, start: bytes) -> None:
        """Lists a part that exists, and that begins or will begin with bytes that no other has."""
        self._add_marker(f"{part.parent.name}_{part.name}_{len(start)}_{digest_of(start)}")

    def last_run(self) -> int:
        """Returns the number that was last given to a run, or 0."""
        return max(map(int, filter(_RUN.fullmatch, self._names())), default=0)

    def count_run(self, run: Path) -> None:
        """Makes this run the last."""
        earlier = [name for name in self._names() if _RUN.fullmatch(name) and int(name) < int(run.name)]
        self._add_marker(run.name)
        for name in earlier:
            (self._markers / name).unlink(missing_ok=True)

    def _add_marker(self, name: str) -> None:
        self._markers.mkdir(exist_ok=True)
        (self._markers / name).touch()
        sync_folder(self._markers)

    def _names(self) -> List[str]:
        try:
            return os.listdir(self._markers)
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
    """Lists the folders that are named like runs, whoever named them, in order."""
    runs = [path for path in folder.iterdir() if _RUN.fullmatch(path.name) and path.is_dir()]
    return sorted(runs, key=lambda path: int(path.name))


def is_counted(run: Path) -> bool:
    """Whether its name is one that the counter could have given, where there is no manifest to ask."""
    return bool(_COUNTED_RUN.fullmatch(run.name))


def runs_in(folder: Path) -> List[Path]:
    """Lists the runs, oldest first. One that was renamed or copied in does not pass for the newest."""
    numbered, manifest = numbered_in(folder), Manifest(folder)
    newest = next((entry.part.parent for entry in reversed(manifest.entries()) if entry.is_intact()), None)
    if newest is None:
        return list(filter(is_counted, numbered)) or numbered
    last = manifest.last_run()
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
    """Lists a run's parts, in order."""
    return sorted(
        (path for path in run.iterdir() if _PART.fullmatch(path.name)), key=lambda it: (part_number(it), it)
    )


def parts_of(path: Path) -> Tuple[Path, List[Path]]:
    """Returns the file, the run, or the newest run in a folder of runs; and its parts."""
    if not path.is_dir():
        path.stat()
        return path, [path] if path.is_file() else []
    for run in (path, *reversed(runs_in(path))):
        if parts := parts_in(run):
            return run, parts
    return path, []


def is_recording(source: str) -> bool:
    """Whether a source is a .mcap file, or the folder of a run or of runs."""
    path = Path(source)
    try:
        return any(parts_in(run) for run in (path, *numbered_in(path)))
    except OSError:
        return path.suffix.lower() == ".mcap"
