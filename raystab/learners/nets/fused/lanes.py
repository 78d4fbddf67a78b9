"""Sixteen float32 numbers as one value in a kernel, with `+`, `*` and `abs`.

The compiler makes vectors of long loops only, and ours are short, so that they fit the first cache.
"""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

intrinsic: Any = extending.intrinsic  # its type keeps the first argument, which callers leave out
LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


_TYPE = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _define(function: Any, count: int, emit: Any) -> None:
    def typer(a: Any, b: Any = _TYPE) -> Any:
        return _TYPE if a == b == _TYPE else None

    type_callable(function)(lambda _: typer)
    lower_builtin(function, *[_Lanes] * count)(lambda _, builder, __, args: emit(builder, *args))


def call(builder: Any, name: str, *arguments: Any) -> Any:
    """One of LLVM's functions from vectors to a vector."""
    kind = ir.FunctionType(VECTOR, [VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


for _function in (operator.add, operator.iadd):
    _define(_function, 2, ir.IRBuilder.fadd)
_define(operator.mul, 2, ir.IRBuilder.fmul)
_define(abs, 1, lambda builder, a: call(builder, "fabs", a))


class Cells:
    """Emits the reads and writes of an array. Lanes run along its last axis."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, array)
        self.lanes = ir.VectorType(context.get_data_type(kind.dtype), LANES)

    def _cell(self, at: Sequence[Any]) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, list(at))

    def _run(self, at: Sequence[Any]) -> Any:
        return self.builder.bitcast(self._cell(at), self.lanes.as_pointer())

    def load(self, *at: Any) -> Any:
        found = self.builder.load(self._run(at), align=1)
        return found if self.lanes == VECTOR else self.builder.uitofp(found, VECTOR)

    def store(self, value: Any, *at: Any) -> None:
        self.builder.store(value, self._run(at), align=1)

    def spread(self, *at: Any) -> Any:
        return _spread(self.builder, self.builder.load(self._cell(at)))


def shuffle(builder: Any, a: Any, b: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), LANES)(list(places)))


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(VECTOR(None), number, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * LANES)


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _TYPE(types.float32), lambda _, builder, __, args: _spread(builder, args[0])


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        (sums,) = args
        for step in (8, 4, 2, 1):
            sums = builder.fadd(
                sums, shuffle(builder, sums, sums, [i ^ step for i in range(LANES)])
            )
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_TYPE), emit


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """The cells from the index `at` on, which may be bytes. No bound is checked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return Cells(context, builder, array, args[0]).load(*cgutils.unpack_tuple(builder, args[1]))

    return _TYPE(array, types.UniTuple(types.intp, array.ndim)), emit


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        cells = Cells(context, builder, array, args[0])
        cells.store(args[2], *cgutils.unpack_tuple(builder, args[1]))

    return types.none(array, types.UniTuple(types.intp, array.ndim), _TYPE), emit


@intrinsic
def view(_: Any, array: Any, shape: Any) -> Any:
    """The start of a contiguous array in another shape. `reshape` checks it, which takes long."""
    kind = array.copy(ndim=len(shape))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        old, new = (
            Cells(context, builder, array, args[0]).array,
            context.make_array(kind)(context, builder),
        )
        sizes, strides = cgutils.unpack_tuple(builder, args[1]), [old.itemsize]
        for size in sizes[:0:-1]:
            strides.insert(0, builder.mul(size, strides[0]))
        populate_array(new, old.data, sizes, strides, old.itemsize, meminfo=None)
        return new._getvalue()

    return kind(array, types.UniTuple(types.intp, len(shape))), emit
