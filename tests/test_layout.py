"""The repository's shape: what a wheel holds, and which way imports run."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import msgspec
import pytest

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["kernels", "models", "runtime"]  # each may import itself and those before it
TOP_FOLDERS = sorted(marker.parent for marker in ROOT.glob("*/__init__.py"))
SOURCES = sorted(source for folder in TOP_FOLDERS for source in folder.rglob("*.py"))


def package_of(source):
    return ".".join(("jink", *source.parent.relative_to(ROOT).parts))


def imported_folders(text, package):
    """The top-level folders that a module's imports reach, wherever in it they stand."""
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("jink.")}


def test_pyproject_lists_every_source_folder():
    setuptools = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())["tool"]["setuptools"]
    assert set(setuptools["packages"]) == {package_of(source) for source in SOURCES}
    assert setuptools["package-dir"] == {f"jink.{folder.name}": folder.name for folder in TOP_FOLDERS}


def test_imports_run_one_way():
    checked = set()
    for rank, layer in enumerate(LAYERS):
        for source in (ROOT / layer).rglob("*.py"):
            reached = imported_folders(source.read_bytes(), package_of(source))
            assert not reached & set(LAYERS[rank + 1 :]), f"{source} imports from a layer above its own"
            checked |= reached
    assert {"kernels", "runtime"} <= checked


@pytest.mark.parametrize(
    "line",
    [
        "from ..runtime.errors import InputError",
        "from .. import runtime",
        "import jink.runtime.errors",
        "def late():\n    from jink.runtime import errors",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    assert imported_folders(line, "jink.kernels") == {"runtime"}
