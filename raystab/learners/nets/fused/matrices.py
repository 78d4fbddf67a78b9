"""Products and transposes of small matrices, in registers.

BLAS reaches its full rate only at some of these sizes, and in some of its builds.
"""

from itertools import product
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features

from raystab.learners.nets.fused.elements import kernel
from raystab.learners.nets.fused.lanes import LANES, VECTOR, Cells, call, intrinsic, shuffle

_ASKED = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _ASKED is None else _ASKED
# The rows and vectors of the largest block that the registers hold.
ROWS, VECTORS = (8, 2) if "+avx512f" in _FEATURES else (6, 1)


@kernel
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, add: bool) -> None:
    """out = a @ b, or `add` that. `a` may be transposed, and `b` may have rows to spare.

    The rows of `b` and `out` are whole vectors.
    """
    blocks = -(-len(a) // ROWS)
    rows, longer = divmod(len(a), blocks)
    for column in range(0, b.shape[1], VECTORS * LANES):
        vectors, row = min(VECTORS, (b.shape[1] - column) // LANES), 0
        for block in range(blocks):
            count = rows + (block < longer)
            _block(a, b, out, row, column, count + ROWS * (vectors - 1), add)
            row += count


@intrinsic
def _block(_: Any, a: Any, b: Any, out: Any, row: Any, column: Any, size: Any, add: Any) -> Any:
    """One block of `multiply`. Each size has its own unrolled loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a, b, out = (Cells(context, builder, signature.args[i], args[i]) for i in range(3))
        row, column, size, add = args[3:]
        depth, end = builder.extract_value(a.array.shape, 1), builder.append_basic_block()
        switch = builder.switch(size, end)
        for vectors, rows in product(range(1, VECTORS + 1), range(1, ROWS + 1)):
            case = builder.append_basic_block()
            switch.add_case(rows + ROWS * (vectors - 1), case)
            builder.position_at_end(case)
            down = [builder.add(row, row.type(i)) for i in range(rows)]
            across = [builder.add(column, row.type(LANES * j)) for j in range(vectors)]
            sums = {
                at: cgutils.alloca_once_value(builder, VECTOR(None)) for at in product(down, across)
            }
            with builder.if_then(add):
                for at, total in sums.items():
                    builder.store(out.load(*at), total)
            with cgutils.for_range(builder, depth) as loop:
                right = {j: b.load(loop.index, j) for j in across}
                for i in down:
                    left = a.spread(i, loop.index)
                    for j in across:
                        more = call(builder, "fmuladd", left, right[j], builder.load(sums[i, j]))
                        builder.store(more, sums[i, j])
            for at, total in sums.items():
                out.store(builder.load(total), *at)
            builder.branch(end)
        builder.position_at_end(end)

    return types.none(a, b, out, types.intp, types.intp, types.intp, types.boolean), emit


@kernel
def transpose(a: np.ndarray, out: np.ndarray) -> None:
    """Both sides are whole vectors."""
    for row in range(0, a.shape[0], LANES):
        for column in range(0, a.shape[1], LANES):
            _square(a, out, row, column)


@intrinsic
def _square(_: Any, a: Any, out: Any, row: Any, column: Any) -> Any:
    """Interleaving the upper rows with the lower, log2(LANES) times, transposes a square."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a, out = (Cells(context, builder, signature.args[i], args[i]) for i in range(2))
        (row, column), half = args[2:], LANES // 2
        lines = [a.load(builder.add(row, row.type(i)), column) for i in range(LANES)]
        for _ in range(half.bit_length()):
            lines = [
                shuffle(builder, upper, lower, [s + i // 2 + LANES * (i % 2) for i in range(LANES)])
                for upper, lower in zip(lines[:half], lines[half:], strict=True)
                for s in (0, half)
            ]
        for i, line in enumerate(lines):
            out.store(line, builder.add(column, row.type(i)), row)

    return types.none(a, out, types.intp, types.intp), emit
