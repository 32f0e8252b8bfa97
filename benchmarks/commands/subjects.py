"""A command that measures the stereo reflex, and has a subcommand for each other subject."""

import importlib
import pkgutil
from typing import Any, List, Optional

import click


class Subjects(click.Group):
    """Each module of the package `folder` is a subcommand, imported only when it is asked for."""

    def __init__(self, *arguments: Any, folder: str, **options: Any) -> None:
        options.update(invoke_without_command=True, subcommand_metavar="[SUBJECT [OPTIONS]]")
        super().__init__(*arguments, **options)
        self._package = importlib.import_module(f".{folder}", __package__)

    def list_commands(self, ctx: click.Context) -> List[str]:
        return sorted(module.name for module in pkgutil.iter_modules(self._package.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> Optional[click.Command]:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f".{cmd_name}", self._package.__name__).command


def subject_named() -> bool:
    """Whether a subject follows. Options before it would be lost, so they are refused."""
    context = click.get_current_context()
    subject = context.invoked_subcommand
    typed = click.core.ParameterSource.COMMANDLINE
    if subject and any(context.get_parameter_source(name) is typed for name in context.params):
        raise click.UsageError(f"Options go after `{subject}`.")
    return subject is not None
