"""pyproject.toml declares every third-party package that is imported, and no other at run time."""

import ast
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())["project"]
EXTRAS = PROJECT["optional-dependencies"]
SOURCES = [source for marker in ROOT.glob("*/__init__.py") for source in marker.parent.rglob("*.py")]
# Where a package is not named for its module.
PACKAGES = {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "nxt": "nxt-python",
    "serial": "pyserial",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def declared(*requirements):
    return {canonicalize_name(Requirement(each).name) for group in requirements for each in group}


def imported(sources):
    modules = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source.read_bytes()))):
        if isinstance(node, ast.Import):
            modules.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    return {canonicalize_name(PACKAGES.get(each, each)) for each in modules if not is_standard(each)} - {
        "jink"
    }


def is_standard(module):
    """Python 3.8 has no `sys.stdlib_module_names`."""
    spec = find_spec(module)
    origin = spec and spec.origin
    if module in sys.builtin_module_names or origin == "frozen":
        return True
    return bool(origin) and origin.startswith(sysconfig.get_path("stdlib")) and "-packages" not in origin


def test_what_the_source_imports_is_declared():
    assert not imported(SOURCES) - declared(PROJECT["dependencies"], EXTRAS["train"], EXTRAS["peers"])


def test_what_the_tests_import_is_declared():
    tests = list(ROOT.glob("tests/**/*.py"))
    own = {canonicalize_name(name) for test in tests for name in (test.stem, test.parent.name)}
    assert not imported(tests) - own - declared(PROJECT["dependencies"], *EXTRAS.values())


def test_what_is_declared_is_imported():
    assert declared(PROJECT["dependencies"]) - imported(SOURCES) == {"tomli"}  # which msgspec imports
