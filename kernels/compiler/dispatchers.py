"""How Numba compiles kernels and helpers for the CPU: its own way, less the work that they do not need.

This reaches into Numba. tests/kernels/test_compiling.py holds what it relies on, from Numba 0.56 on.
"""

import gc
import time
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Callable, Dict, Iterator, Tuple

from llvmlite import binding as llvm
from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .cache import cached, claim

Signature = Tuple[Any, ...]  # Numba's type for each argument

_OPTIONS: Any = {
    "_nrt": False,  # a kernel cannot allocate, and views cost no reference counting
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},  # NaN and infinity keep their meaning
    "no_cfunc_wrapper": True,
    "nogil": True,
}
_TIMEOUT_S = 120  # for another process that is compiling a kernel: it may have been stopped

if llvm.get_process_triple().startswith("aarch64"):
    # The default from LLVM 15 on. Without it a loop that widens bytes takes four at a time, or one.
    llvm.set_option("jink", "-vectorizer-maximize-bandwidth")


class _SeparateArrays(Compiler):
    """Promises LLVM that array arguments never overlap, or it will not vectorise loops over many rows."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


class Kernel(CPUDispatcher):
    """Cached on disk. Of the processes that need it at once, one compiles it and the others wait."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, {**_OPTIONS, "nopython": True}, pipeline_class=_SeparateArrays)
        cached(self)

    def load(self, signature: Signature) -> bool:
        """Whether it is ready, if need be from the cache.

        Numba would first import all that it can compile, and SciPy, which takes longer than the loading.
        """
        with global_compiler_lock:
            if signature not in self.overloads and self._cache.cache_path:
                compiled = self._cache._load_overload(signature, self.targetctx)
                if compiled:
                    self._register(compiled)
            return signature in self.overloads

    def compile_unless_claimed(self, signature: Signature) -> bool:
        """False if another process is compiling it."""
        with claim(self) as ours:
            if ours:
                self._compile_here(signature)
            return ours

    def compile(self, signature: Signature) -> Any:
        if not self.load(signature):
            deadline_s = time.monotonic() + _TIMEOUT_S
            while not self.compile_unless_claimed(signature) and time.monotonic() < deadline_s:
                time.sleep(0.02)
        return self._compile_here(signature)

    def _compile_here(self, signature: Signature) -> Any:
        with _garbage_kept():
            return super().compile(signature)

    def _register(self, compiled: Any) -> None:
        self._cache_hits[compiled.signature.args] += 1
        self.targetctx.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])
        self.add_overload(compiled)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search every installed package for extensions. It does so again if it compiles."""


class _Unemitted(JITCodeLibrary):
    """Simplified LLVM code. It is vectorised and made into machine code only as part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _ForInlining(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Unemitted(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.forceinline = state.flags.no_compile = state.flags.no_cpython_wrapper = True
        return super().define_pipelines()


class Helper(CPUDispatcher):
    """Inlined into each kernel that calls it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, {**_OPTIONS, "nopython": True}, pipeline_class=_ForInlining)

    def get_call_template(self, args: Signature, kws: Dict[str, Any]) -> Any:
        """Numba would compile it anew for each constant that it is given; inlining folds those anyway."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def compile(self, signature: Signature) -> None:
        if signature not in self.overloads:
            # Callers find its code by its entry point, which need only be unique.
            compiled = self._compiler.compile(signature, None)._replace(entry_point=object())
            self.targetctx.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])
            self.overloads[signature] = compiled

    def __call__(self, *arguments: Any) -> Any:
        return self._on_its_own(*arguments)

    @cached_property
    def _on_its_own(self) -> Any:
        """For Python to call, as tests do."""
        return njit(**_OPTIONS)(self.py_func)


@contextmanager
def _garbage_kept() -> Iterator[None]:
    """Numba makes millions of small objects, and would spend a tenth of its time searching them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
