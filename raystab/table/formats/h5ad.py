"""AnnData's .h5ad."""

import warnings

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import limits
from raystab.table.formats.source import UNSUPPORTED, Source, library
from raystab.table.frames import from_anndata
from raystab.table.notes import set_aside


def read(source: Source, data: Data) -> pd.DataFrame:
    anndata, h5py = library("anndata", "h5ad"), library("h5py", "h5ad")
    with source.local() as path, h5py.File(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # on older layouts, and on names that repeat
        if not {"obs", "var"} <= set(file):
            raise InputError(UNSUPPORTED)
        if "X" in file:
            about = file["X"].attrs
            shape = getattr(file["X"], "shape", about.get("shape", about.get("h5sparse_shape")))
            rows, columns = map(int, shape)
            # A sparse matrix is judged again when its narrowest type is known.
            limits.check_room(rows, columns, getattr(file["X"], "dtype", np.dtype("i1")).itemsize)
        if "encoding-type" in file.attrs:  # layers, graphs and `raw` stay on disk
            parts = {n: anndata.io.read_elem(file[n]) for n in ("X", "obs", "var") if n in file}
            frame = from_anndata(anndata.AnnData(**parts))
        else:
            frame = from_anndata(anndata.read_h5ad(path))
    name = frame.index.name if frame.index.name not in (None, "index", *frame) else "obs_names"
    named = pd.concat([frame.index.to_series(name=name), frame], axis=1)
    named.attrs = frame.attrs
    return set_aside(named.set_axis(range(1, len(frame) + 1)), [name], "an identifier")
