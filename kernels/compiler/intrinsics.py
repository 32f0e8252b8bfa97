"""Numba intrinsics for loops that every Numba from 0.56 on vectorises. Counts are as in `jit`."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model


class _Counter(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("jink_counter", types.intp)


class _Count(types.SimpleIterableType):
    def __init__(self) -> None:
        super().__init__("jink_count", _Counter())


@register_model(_Counter)
class _CounterModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("next", types.EphemeralPointer(types.intp)), ("end", types.intp)])


@register_model(_Count)
class _CountModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("end", types.intp)])


@intrinsic
def count_to(_: Any, count: Any) -> Any:
    """`range(count)` with one plain induction variable.

    Numba's own range steps through a branch and a second counter, which LLVM does not always see through:
    stereo's cost volume takes 3.8 M instructions with it, and 1.0 M with this.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, arguments)

    return _Count()(types.intp), generate


@lower_builtin("getiter", _Count)
def _start(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    counter = context.make_helper(builder, signature.return_type)
    counter.next = cgutils.alloca_once_value(builder, context.get_constant(types.intp, 0))
    counter.end = builder.extract_value(arguments[0], 0)
    return counter._getvalue()


@lower_builtin("iternext", _Counter)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    counter = context.make_helper(builder, signature.args[0], arguments[0])
    index = builder.load(counter.next)
    result.set_valid(builder.icmp_signed("<", index, counter.end))
    result.yield_(index)
    builder.store(builder.add(index, index.type(1), flags=["nsw", "nuw"]), counter.next)


@intrinsic
def add_without_widening(_: Any, total: Any, value: Any) -> Any:
    """Adds in the type of `total`.

    Numba would add in 64 bits, and LLVM 11 then sees no reduction to vectorise: one camera takes 34 M
    instructions that way, and 21 M with this.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], context.cast(builder, arguments[1], value, total))

    return total(total, value), generate
