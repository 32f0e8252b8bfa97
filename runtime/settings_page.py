"""Rewrites the table of settings: `python -m jink.runtime.settings_page docs/pilot/settings.md`."""

import json
import sys
from pathlib import Path

from .settings import allowed, declarations

HEADER = "| setting | default | values | meaning |\n|---|---|---|---|\n"


def with_current_table(page: str) -> str:
    """The page, whose last part is the table."""
    rows = []
    for name, setting in declarations().items():
        default = "unset" if setting.default is None else f"`{json.dumps(setting.default)}`"
        rows.append(
            f"| `{name}` | {default} | {allowed(setting.kind)} | {setting.description.rstrip('.')} |\n"
        )
    return page.partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text("utf-8")), "utf-8")
