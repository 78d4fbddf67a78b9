"""Parquet and Feather."""

import pandas as pd
import pyarrow as pa

from raystab.config import Data
from raystab.table import limits
from raystab.table.formats.source import Source


def read_parquet(source: Source, data: Data) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with source.local() as path, ParquetFile(path, pre_buffer=False) as file:
        limits.check_room(file.metadata.num_rows, len(file.schema_arrow))
        return _frame(file.read())


def read_feather(source: Source, data: Data) -> pd.DataFrame:
    with source.local() as path, pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        first = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
        rows = sum(first.get_batch(i).num_rows for i in range(first.num_record_batches))
        limits.check_room(rows, len(reader.schema))
        return _frame(reader.read_all())


def _frame(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(pa.system_memory_pool())
    frame.attrs = {}
    frame = frame.reset_index(drop=not any(frame.index.names) and frame.index.dtype.kind in "iu")
    return frame.set_axis(range(1, len(frame) + 1))
