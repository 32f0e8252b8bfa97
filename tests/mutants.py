"""Mutation testing of the gate and the supervisor: `make mutants` prints each change that no test notices.

mutmut goes first. It leaves constants, tables and properties alone, and never drops a part of a condition or
a state from a list, so a second pass does those. Both work on a copy in build/mutants.
"""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.util import cache_from_source
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build" / "mutants"
SOURCES = [f"jink/runtime/flight/{name}.py" for name in ("gate", "supervisor", "session", "permission")]
TESTS = ["tests/flight/test_gate.py", "tests/flight/test_transitions.py"]
OPTIONS = [
    "-p",
    "no:cacheprovider",
    "-p",
    "no:hypothesispytest",
    "-p",
    "no:xdist",
    "--assert=plain",
    "--tb=no",
]
HUNG_S = 60


def copy_as_one_package():
    """mutmut cannot follow the mapping of top-level folders into the `jink` namespace."""
    shutil.rmtree(COPY, ignore_errors=True)
    for marker in ROOT.glob("*/__init__.py"):
        shutil.copytree(marker.parent, COPY / "jink" / marker.parent.name)
    (COPY / "jink" / "__init__.py").touch()
    (COPY / "tests" / "flight").mkdir(parents=True)
    for name in (*TESTS, "tests/flying.py", "tests/flight/stepping.py"):
        shutil.copy(ROOT / name, COPY / name)
    (COPY / "pyproject.toml").write_text(
        f"""[tool.mutmut]
        source_paths = ["jink"]
        only_mutate = {json.dumps(SOURCES)}
        pytest_add_cli_args = {json.dumps(OPTIONS)}
        use_git_change_detection = false
        [tool.pytest.ini_options]
        addopts = "--import-mode=importlib"
        pythonpath = ["tests"]
        """
    )
    os.chdir(COPY)


def mutmut_pass():
    """Yields each mutant's description if it survived, and otherwise None."""
    mutmut = [sys.executable, "-m", "mutmut"]
    with open("mutmut.log", "w") as log:
        subprocess.run([*mutmut, "run"], stdout=log, check=True)
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    for line in subprocess.check_output([*mutmut, "results", "--all=true"], text=True).splitlines():
        name, status = line.strip().split(": ")
        if status in ("killed", "timeout"):
            yield None
        else:
            changes = [each for each in get_diff_for_mutant(name).splitlines()[2:] if each[0] in "+-"]
            yield "\n    ".join([f"{name} {status}", *(each[0] + each[1:].strip() for each in changes)])


def variants(node, in_function):
    """Yields a field of the node, and another value for it."""
    if isinstance(node, ast.Constant) and not in_function and isinstance(node.value, (int, float)):
        numbers = {node.value * 2 or 1, type(node.value)(node.value / 2) if node.value else -1}
        yield from (
            ("value", each) for each in ({not node.value} if isinstance(node.value, bool) else numbers)
        )
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and not in_function:
        yield "op", ast.UAdd()
    elif isinstance(node, ast.BoolOp) or (isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Load)):
        field, parts = ("elts", node.elts) if isinstance(node, ast.Tuple) else ("values", node.values)
        yield from ((field, parts[:index] + parts[index + 1 :]) for index in range(len(parts)))
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Transition":
        for index, other in ((1, "lambda *_: True"), (2, "IDLE"), (3, "None"), (4, "math.inf")):
            if index < len(node.args) and ast.unparse(node.args[index]) != other:
                yield (
                    "args",
                    [*node.args[:index], ast.parse(other, mode="eval").body, *node.args[index + 1 :]],
                )


def nodes_of(node, in_function=False):
    """All but annotations and assertions."""
    yield node, in_function
    skipped = [getattr(node, name, None) for name in ("annotation", "returns")]
    for child in ast.iter_child_nodes(node):
        if child not in skipped and not isinstance(child, ast.Assert):
            yield from nodes_of(child, in_function or isinstance(node, ast.FunctionDef))


def tests_pass():
    """In a fork, which has the libraries loaded already."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    signal.alarm(HUNG_S)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os._exit(pytest.main(["-x", *OPTIONS, *TESTS]))


def second_pass():
    sys.path.insert(0, str(COPY))
    import jink.runtime.flight.mavlink.protocol  # noqa: F401

    assert tests_pass()
    for path in map(Path, SOURCES):
        text = path.read_text()
        tree = ast.parse(text)
        for node, in_function in list(nodes_of(tree)):
            for field, value in list(variants(node, in_function)):
                before, kept = ast.unparse(node), getattr(node, field)
                setattr(node, field, value)
                path.write_text(ast.unparse(tree))
                Path(cache_from_source(path)).unlink(missing_ok=True)
                yield (
                    f"{path}:{node.lineno}\n    -{before}\n    +{ast.unparse(node)}" if tests_pass() else None
                )
                setattr(node, field, kept)
        path.write_text(text)


def main():
    copy_as_one_package()
    for name, mutants in (("mutmut", mutmut_pass), ("the second pass", second_pass)):
        count = survived = 0
        for survivor in mutants():
            count, survived = count + 1, survived + bool(survivor)
            if survivor:
                print(survivor, flush=True)
        print(f"{name}: {count} mutants, {count - survived} killed, {survived} survived", flush=True)


if __name__ == "__main__":
    main()
