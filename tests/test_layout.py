"""The repository's shape: what a wheel holds, and which way imports run."""

import ast
import re
from collections import deque
from importlib.util import resolve_name
from itertools import accumulate
from pathlib import Path

import msgspec
import pytest

ROOT = Path(__file__).resolve().parents[1]
# Each may import those before it. "runtime" is `common`, the detectors' table and each subject's settings.
ORDER = """
    kernels models runtime runtime.camera runtime.apps.haze runtime.perception.preprocess runtime.apps.uav
    runtime.perception runtime.apps.biomotion runtime.flight runtime.loop runtime.record
    runtime.service runtime.pipeline runtime.sim models.uav.training models.network.training.data
    runtime.service.doctor runtime.service.hil runtime.apps.emg runtime.apps.animat
    runtime.cli api
""".split()  # noqa: SIM905
TOP_FOLDERS = sorted(marker.parent for marker in ROOT.glob("*/__init__.py"))
SOURCES = sorted(source for folder in TOP_FOLDERS for source in folder.rglob("*.py"))
MODULES = {".".join(source.relative_to(ROOT).with_suffix("").parts): source for source in SOURCES}
FLIES = re.compile(r"runtime\.(loop|pipeline|settings|camera|perception|flight|record)\b")
STAYS_ON_THE_GROUND = re.compile(r"(benchmarks|runtime\.(sim|cli|apps\.\w+\.cli))\b")


def package_of(source):
    return ".".join(("jink", *source.parent.relative_to(ROOT).parts))


def imports_of(text, package):
    """What a module imports of jink when it runs, wherever in it that stands."""
    names, waiting = [], [ast.parse(text)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
        elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
            waiting += ast.iter_child_nodes(node)
    return [name.partition(".")[2] for name in names if name.startswith("jink.")]


def layer_of(name):
    if re.match(r"(runtime\.apps\.\w+\.cli|benchmarks)\b", name):
        return "runtime.cli"
    if re.fullmatch(
        r"runtime\.(?!service.doctor).*settings(\.\w+)?|.*\.detectors\.(__init__|DETECTORS|kind_of)", name
    ):
        return "runtime"
    return max((layer for layer in ORDER if f"{name}.".startswith(f"{layer}.")), key=len, default=None)


def is_own_subjects(module, name):
    """A subject's settings may ask it what they can hold."""
    return module.endswith(".settings") and name.startswith(module.rpartition(".")[0])


def test_pyproject_maps_every_top_folder():
    setuptools = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())["tool"]["setuptools"]
    assert setuptools["package-dir"] == {f"jink.{folder.name}": folder.name for folder in TOP_FOLDERS}


def test_imports_run_one_way():
    reached = [
        (module, name)
        for module, source in MODULES.items()
        for name in imports_of(source.read_bytes(), package_of(source))
        if layer_of(module) and layer_of(name) and not is_own_subjects(module, name)
    ]
    backward = [
        " -> ".join(pair)
        for pair in reached
        if ORDER.index(layer_of(pair[1])) > ORDER.index(layer_of(pair[0]))
    ]
    assert not backward, "\n".join(backward)
    assert {layer_of(module) for module in MODULES} - {None} == set(ORDER) and len(reached) > 1000


def modules_run_by(name):
    """Importing a.b.c runs a's `__init__`, then b or its `__init__`, and c if that is a module."""
    stems = accumulate(name.split("."), "{}.{}".format)
    return {module for stem in stems for module in (stem, f"{stem}.__init__") if module in MODULES}


def import_chains(starts):
    """Each module that these reach, however indirectly, with one chain of imports that leads to it."""
    chains, waiting = {module: [module] for module in starts}, deque(starts)
    while waiting:
        module = waiting.popleft()
        for name in imports_of(MODULES[module].read_bytes(), package_of(MODULES[module])):
            for reached in modules_run_by(name) - chains.keys():
                chains[reached] = [*chains[module], reached]
                waiting.append(reached)
    return chains


def test_nothing_that_flies_imports_the_simulator_the_benchmarks_or_the_commands():
    chains = import_chains([module for module in MODULES if FLIES.match(module)])
    assert not [" -> ".join(chain) for module, chain in chains.items() if STAYS_ON_THE_GROUND.match(module)]
    assert "runtime.common.redaction" in chains


def test_an_indirect_import_is_followed():
    assert len(import_chains(["runtime.cli.run"])["runtime.flight.gate"]) > 2


def test_the_top_of_runtime_holds_only_the_loop_and_its_set_up():
    modules = {source.stem for source in ROOT.glob("runtime/*.py")}
    assert modules == {"__init__", "errors", "loop", "pipeline", "settings"}


def test_every_subject_has_its_place_in_the_order():
    assert all(
        f"runtime.{marker.parent.name}" in (*ORDER, "runtime.common", "runtime.apps")
        for marker in ROOT.glob("runtime/*/__init__.py")
    )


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
    assert [layer_of(name) for name in imports_of(line, "jink.kernels")] == ["runtime"]
