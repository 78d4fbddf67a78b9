"""Reading a file or a bucket object into a DataFrame, indexed by the file's row numbers."""

from collections.abc import Callable

import pandas as pd
import pyarrow as pa

from raystab.base.addresses import redact, redact_text
from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import limits
from raystab.table.formats import arrow, delimited, h5ad, labelled, plink, spreadsheet
from raystab.table.formats.source import Source

EXAMPLE = "example:breast_cancer"
# A format is known by its first bytes, since exports are often named for another.
_READERS: dict[bytes, Callable[[Source, Data], pd.DataFrame]] = {
    b"PAR1": arrow.read_parquet,
    b"ARROW1": arrow.read_feather,
    b"PK\x03\x04": spreadsheet.read,
    b"\xd0\xcf\x11\xe0": spreadsheet.read,
    b"\x89HDF": h5ad.read,
    b"\x6c\x1b\x01": plink.read,
    b"$FL2": labelled.read_spss,
    b"$FL3": labelled.read_spss,
    b"<stata_dta>": labelled.read_stata,
    **{
        bytes([version, order, 1]): labelled.read_stata
        for version in range(104, 116)
        for order in (1, 2)
    },
    b"HEADER RECORD*******LIB": labelled.read_transport,
    bytes(12) + b"\xc2\xea\x81\x60": labelled.read_sas,
}


def read_table(path: str, data: Data) -> pd.DataFrame:
    if path == EXAMPLE:
        return _example()
    try:
        source = Source.at(path)
        with source.open() as file:
            start = file.read(32)
        read = next((r for magic, r in _READERS.items() if start.startswith(magic)), delimited.read)
        frame = read(source, data)
    except InputError as error:
        raise InputError(f"{redact(path)}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"There is no file {redact(path)}.") from None
    except MemoryError:
        raise InputError(f"{redact(path)} does not fit in memory. {limits.SHRINK}") from None
    except Exception as error:  # each format's library has errors of its own
        text = redact_text(f"{path} cannot be read as a table: {error}", path)
        raise InputError(" ".join(text.split())[: len(path) + 300]) from None
    pa.default_memory_pool().release_unused()  # Arrow would keep several times the table
    if frame.empty:
        raise InputError(f"{redact(path)} has no rows below its header.")
    return frame


def _example() -> pd.DataFrame:
    """The Wisconsin diagnostic table of Wolberg, Street and Mangasarian, from scikit-learn."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    return data.data.assign(diagnosis=data.target_names[data.target])
