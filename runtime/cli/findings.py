"""How `doctor` and `hil` show what they find."""

from typing import List

import click

from ..service.doctor.checks import Finding
from .options import emit_json

_COLOURS = {"ok": "green", "skip": None, "warn": "yellow", "fail": "red"}


def finding_lines(name: str, finding: Finding) -> List[str]:
    level = click.style(f"{finding.level:4}", fg=_COLOURS[finding.level])
    return [f"{level}  {name:12} {finding.text}", *([f"{'':18} fix: {finding.fix}"] if finding.fix else [])]


def show_finding(name: str, finding: Finding, as_json: bool) -> None:
    if as_json:
        emit_json({"check": name, **finding._asdict()})
    else:
        click.echo("\n".join(finding_lines(name, finding)))
