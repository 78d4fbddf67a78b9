"""SPSS, Stata and SAS, whose files declare value labels and missing codes."""

import re
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

import pandas as pd
from pyarrow.fs import FileType

from raystab.config import Data
from raystab.table import limits
from raystab.table.formats.source import Source, library
from raystab.table.notes import by_change, noted

_NO_ANSWER = re.compile(
    r"(?i)\W*(missing|refus(ed|al)|do(n.?t| not) know|dk|no (answer|response)|unknown|n/a"
    r"|not (applicable|ascertained|answered|asked))\W*"
)


def read_spss(source: Source, data: Data) -> pd.DataFrame:
    return _read("read_sav", source, data, user_missing=True)


def read_stata(source: Source, data: Data) -> pd.DataFrame:
    return _read("read_dta", source, data)


def read_transport(source: Source, data: Data) -> pd.DataFrame:
    return _read("read_xport", source, data)


def read_sas(source: Source, data: Data) -> pd.DataFrame:
    """SAS keeps value labels in a catalogue, which is read if it lies beside the table."""
    folder = source.name.rpartition("/")[0]
    catalogues = [source.beside(".sas7bcat"), Source(source.system, f"{folder}/formats.sas7bcat")]
    for catalogue in catalogues:
        if source.system.get_file_info(catalogue.name).type == FileType.File:
            return _read("read_sas7bdat", source, data, catalogue)
    return _read("read_sas7bdat", source, data)


def _read(
    function: str, source: Source, data: Data, catalogue: Source | None = None, **options: Any
) -> pd.DataFrame:
    readstat = library("pyreadstat", "stats")
    read, options["encoding"] = getattr(readstat, function), data.encoding
    with ExitStack() as exits:
        path = exits.enter_context(source.local())
        about = read(path, metadataonly=True, **options)[1]
        rows = about.number_rows
        if rows is None:  # a transport file has rows of one width, and does not count them
            rows = path.stat().st_size // max(1, sum(about.variable_storage_width.values()))
        limits.check_room(rows, about.number_columns)
        frame, about = read(path, **options)
        labels = about.variable_value_labels
        if catalogue:
            formats = readstat.read_sas7bcat(exits.enter_context(catalogue.local()))[1].value_labels
            labels = {n: formats[f] for n, f in about.variable_to_label.items() if f in formats}
    changes: dict[Hashable, list[str]] = {}
    for name in [name for name in frame if name in labels or name in about.missing_ranges]:
        column, known = frame[name], labels.get(name, {})
        gap = column.isin([code for code, label in known.items() if _NO_ANSWER.fullmatch(label)])
        for span in about.missing_ranges.get(name, []):
            gap |= column.between(span["lo"], span["hi"])
        if gap.any():
            changes[name] = ["the codes that the file declares or labels as missing are gaps"]
        frame[name] = _labelled(column.mask(gap), known, about.variable_measure[name] == "ordinal")
    return noted(frame.set_axis(range(1, len(frame) + 1)), by_change(changes))


def _labelled(column: pd.Series, labels: dict[Any, str], ordered: bool) -> pd.Series:
    """Labels, if every value has one. A scale with names for its ends alone stays numbers."""
    codes = sorted(column.dropna().unique())
    if not codes or not set(codes) <= set(labels):
        return column
    levels = list(dict.fromkeys(labels[code] for code in codes))
    if pd.to_numeric(pd.Series(levels), errors="coerce").notna().all():
        return pd.to_numeric(column.map(labels))
    return column.map(labels).astype(pd.CategoricalDtype(levels, ordered))
