"""Cells in the narrowest type that loses nothing. Sums and differences need a wider one."""

from collections.abc import Iterator, Sequence

import numpy as np

PART_CELLS = 2**20
_KINDS = (np.int8, np.int16, np.float16, np.float32)


def compact(values: np.ndarray, kinds: Sequence[type] = _KINDS) -> np.ndarray:
    for kind in kinds:
        if _holds(kind, values[:1]) and _holds(kind, values):
            return values.astype(kind, copy=False)
    return values


def _holds(kind: type, values: np.ndarray) -> bool:
    """With the sign of a zero, which is part of a table's hash."""
    with np.errstate(over="ignore", invalid="ignore"):
        back = values.astype(kind).astype(values.dtype)
    same = (back == values) & (np.signbit(back) == np.signbit(values))
    return bool((same | np.isnan(back)).all())


class Store:
    """Columns that are read and written as float64. Their storage widens as far as they need."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.values = np.zeros(shape, np.int8, "F")

    def __getitem__(self, columns: int | np.ndarray) -> np.ndarray:
        return self.values[:, columns].astype(float)

    def __setitem__(self, columns: int | np.ndarray, cells: np.ndarray) -> None:
        if self.values.dtype != float:
            cells = compact(np.asarray(cells, float))
            self.values = self.values.astype(np.result_type(self.values, cells), copy=False)
        self.values[:, columns] = cells

    def only(self, columns: np.ndarray) -> np.ndarray:
        """These ascending columns, moved together in place. The store is then spent."""
        for to, j in enumerate(columns.tolist()):
            self.values[:, to] = self.values[:, j]
        return self.values[:, : len(columns)]

    def spans(self, columns: np.ndarray) -> list[np.ndarray]:
        step = max(1, PART_CELLS // max(1, len(self.values)))
        return [columns[at : at + step] for at in range(0, len(columns), step)]

    def ordered(self) -> Iterator[np.ndarray]:
        """(columns, n) a few at a time, each sorted, with NaN last."""
        return (np.sort(self[span].T) for span in self.spans(np.arange(self.values.shape[1])))
