"""Room for the recordings."""

import os
import shutil
from pathlib import Path
from typing import Iterator

from ...policy import unattended
from ..board import Board
from ..finding import Finding, fail, ok, warn

MIN_MB = 200


def check(board: Board) -> Iterator[Finding]:
    record = unattended(board.settings).record
    folder = Path(board.settings.record.folder or board.root / str(record.folder).lstrip("/")).absolute()
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    if not nearest.is_dir() or os.statvfs(nearest).f_flag & os.ST_RDONLY:
        fix = "set record.folder; a card that has turned read-only by itself is failing, so replace it"
        yield fail(f"{nearest} is read-only, or no folder", fix)
        return
    free_mb = shutil.disk_usage(nearest).free // 10**6
    held_mb = sum(part.stat().st_size for part in folder.glob("*/*.mcap")) // 10**6
    text = f"{free_mb} MB free for {folder}"
    if free_mb < MIN_MB:
        yield fail(f"only {text}", "delete something, or set record.folder to another disk")
    elif free_mb + held_mb < record.quota_mb:
        fix = f"set record.quota_mb to {max(free_mb + held_mb - MIN_MB, 10)} or less"
        yield warn(f"{text}, less than the quota of {record.quota_mb}", fix)
    else:
        yield ok(text)
