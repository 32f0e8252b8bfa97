"""Compiles kernels and their helpers for the CPU, so that they vectorise and cannot allocate.

Each departure from a plain `njit` is here for a measured reason. The counts are instructions for a 640x480
pair on a Cortex-A57 with Numba 0.56.4, by tests/nano_cost.py. Numba has no public option for `_nrt`,
`noalias` or `Helper`, so pyproject.toml caps its version, and tests/kernels/test_compiling.py checks each.
"""

from functools import cached_property
from typing import Any, Callable, Dict, Tuple

from llvmlite import binding as llvm
from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from .cache import cached

_OPTIONS: Any = {
    "_nrt": False,  # allocating is a compile error, and views cost no reference counting
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},  # NaN and infinity keep their meaning
    "no_cfunc_wrapper": True,
    "nogil": True,
}

if llvm.get_process_triple().startswith("aarch64"):
    # Without it a loop that widens bytes takes only four at a time: dehazing takes 22 M, not 14 M.
    llvm.set_option("jink", "-vectorizer-maximize-bandwidth")  # the default from LLVM 15 on


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Returns a dispatcher that is cached on disk, and whose array arguments must not overlap."""
    return cached(njit(pipeline_class=_KernelCompiler, **_OPTIONS)(function))


class _KernelCompiler(Compiler):
    """Marks array arguments `noalias`, or loops over many rows stay scalar: stereo takes 27 M, not 12 M."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


class Helper(CPUDispatcher):
    """A function that is optimised and made into machine code only inside each kernel that inlines it.

    With `njit(forceinline=True)` LLVM optimises it alone first, without `noalias`, and then cannot vectorise
    its loops in the kernel: stereo takes 16 M, not 12 M.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, {**_OPTIONS, "nopython": True}, pipeline_class=_HelperCompiler)

    def get_call_template(self, args: Tuple[Any, ...], kws: Dict[str, Any]) -> Any:
        """Compiles once for each type, not for each constant, which inlining folds anyway."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def compile(self, signature: Tuple[Any, ...]) -> None:
        if signature not in self.overloads:
            # Callers find its code by its entry point, which need only be unique.
            compiled = self._compiler.compile(signature, None)._replace(entry_point=object())
            self.targetctx.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])
            self.overloads[signature] = compiled

    def __call__(self, *arguments: Any) -> Any:
        return self._standalone(*arguments)

    @cached_property
    def _standalone(self) -> Any:
        """An ordinary dispatcher, for Python to call, as tests do."""
        return njit(**_OPTIONS)(self.py_func)


class _HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _IrOnlyLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.forceinline = state.flags.no_compile = state.flags.no_cpython_wrapper = True
        return super().define_pipelines()


class _IrOnlyLibrary(JITCodeLibrary):
    """Holds LLVM IR, and neither optimises it nor emits machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
