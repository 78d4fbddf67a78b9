"""Joining a table, or a matrix with its samples in columns, to a sample sheet."""

from collections.abc import Hashable
from difflib import get_close_matches

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.table import cells, limits
from raystab.table.columns import IDENTIFIER
from raystab.table.frames import find_columns, unique_names
from raystab.table.notes import ASIDE, NOTES, PRIVATE, noted, set_aside, some


def join(
    table: pd.DataFrame, sheet: pd.DataFrame, name: str | None, files: tuple[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with a row per sample, and the sheet's row for each: empty where it has none."""
    ours, theirs = ([c for c in frame if str(c) == name] for frame in (table, sheet))
    if name is not None and not ours and not theirs:
        find_columns([name], sheet, f"the id, in {files[1]}")
    header = _keys(table.columns.to_series())
    for column in [] if ours else theirs or sheet.columns[:20]:
        listed = _keys(sheet[column])
        if _share(header, listed) >= 0.5 and (name is not None or listed.dropna().is_unique):
            table = _turned(table, listed, column)
            ours = theirs = [column]
            break
    if not ours and not theirs:
        raise InputError("Name the column that the table and the outcome file share, with --id.")
    own = ours[0] if ours else _counterpart(table, _keys(sheet[theirs[0]]), name, *files)
    other = theirs[0] if theirs else _counterpart(sheet, _keys(table[own]), name, *files[::-1])
    keys, listed = _keys(table[own]), _keys(sheet[other]).dropna()
    if (repeated := listed.duplicated()).any():
        at = repeated.idxmax()
        raise InputError(f"{files[1]}, row {at}: the id {listed[at]!r} occurs twice.")
    matched = _matched(keys, listed)
    if matched.isna().all():
        raise InputError(
            f"No value of {other!r} occurs in both {files[0]} and {files[1]}. {_miss(keys, listed)}"
        )
    notes = [f"In the sample sheet: {note}" for note in sheet.attrs.get(NOTES, [])]
    if own != other:
        notes.append(f"The table's {own!r} is joined to the sample sheet's {other!r}.")
    if loose := int((matched.notna() & (matched != keys)).sum()):
        notes.append(f"{loose:,} identifiers join but for punctuation or leading zeros.")
    alone = keys[matched.isna()].dropna().drop_duplicates(), listed[~listed.isin(matched)]
    if len(alone[0]) or len(alone[1]):
        notes.append(
            f"{len(alone[0]):,} identifiers are only in the table, and {len(alone[1]):,} only in "
            "the sample sheet."
        )
    pairs = zip(files, alone, strict=True)
    private = [f"Only in {file}: {some(ids.tolist(), 20)}." for file, ids in pairs if len(ids)]
    noted(noted(set_aside(table, [own], "an identifier"), notes), private, PRIVATE)
    rows = sheet.loc[listed.index].set_axis(listed).reindex(matched).set_axis(table.index)
    return table, rows


def _keys(column: pd.Series) -> pd.Series:
    """Identifiers as text. A column with gaps may have made 7.0 of 7."""
    text = column.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return text.mask(cells.is_gap(column))


def _matched(keys: pd.Series, listed: pd.Series) -> pd.Series:
    """The sheet's identifier for each key, or a gap.

    R rewrites punctuation and puts an X before a digit, and a spreadsheet drops every leading zero.
    Such spellings join where they leave no doubt.
    """
    sides = [side.dropna().drop_duplicates() for side in (keys, listed)]
    exact = keys.where(keys.isin(sides[1]))
    if exact.count() == keys.count():
        return exact
    zeros_lost = not all(side.str.fullmatch(r"0\d+").any() for side in sides)
    by_loose = []
    for side in sides:
        loose = side.str.replace(r"[-\s./_:+()]", ".", regex=True)
        loose = loose.str.replace(r"^X(\d)", r"\1", regex=True)
        loose = loose.str.replace(r"^0+(\d+)$", r"\1", regex=True) if zeros_lost else loose
        by_loose.append(side.set_axis(loose)[~loose.duplicated(keep=False).to_numpy()])
    pairs = pd.concat(by_loose, axis=1, join="inner", keys=["key", "listed"])
    return exact.fillna(keys.map(pairs.set_index("key")["listed"]).astype(exact.dtype))


def _share(keys: pd.Series, listed: pd.Series) -> float:
    """Of the identifiers on the side that has fewer, the share that joins."""
    count = _matched(keys.drop_duplicates(), listed).count()
    return count / min(keys.nunique(), listed.nunique()) if count > 1 else 0


def _miss(keys: pd.Series, listed: pd.Series) -> str:
    ours, theirs = (side.dropna().unique()[:2000].tolist() for side in (keys, listed))
    for key in theirs[:5]:
        if near := get_close_matches(key.lower(), {k.lower(): k for k in ours}, 1, 0.25):
            found = next(k for k in ours if k.lower() == near[0])
            return f"A near miss: {key[:80]!r} and {found[:80]!r}. Spell them alike."
    return f"One has {some(ours, 3)}; the other has {some(theirs, 3)}."


def _counterpart(
    frame: pd.DataFrame, keys: pd.Series, name: str | None, file: str, other: str
) -> Hashable:
    """The column that holds the other file's identifiers, under a name of its own."""
    named = [column for column in frame if IDENTIFIER.fullmatch(str(column))][:20]
    first = _keys(frame.iloc[:, 0])
    if first.dropna().is_unique or not first.str.fullmatch(r"[\d.,-]+").all():
        named.append(frame.columns[0])
    found = {column: _keys(frame[column]) for column in named}
    fitting = [column for column in found if _share(found[column], keys) >= 0.5]
    if "IID" in fitting:
        return "IID"
    if not fitting:
        near = pd.concat([_keys(frame.columns.to_series()), *(k.head(500) for k in found.values())])
        raise InputError(
            f"{file} has no column {name!r}, and neither its header nor its identifiers match "
            f"those of {other}. {_miss(near, keys)}"
        )
    if not all(found[column].equals(found[fitting[0]]) for column in fitting):
        raise InputError(
            f"In {file}, each of {some(fitting)} may hold the identifiers. Name the right one "
            f"{name!r}."
        )
    return fitting[0]


def _turned(matrix: pd.DataFrame, listed: pd.Series, name: Hashable) -> pd.DataFrame:
    """A row for each column that the sheet lists. The first other column names the features."""
    samples = _matched(_keys(matrix.columns.to_series()), listed).notna().to_numpy()
    limits.check_size(int(samples.sum()), len(matrix))
    labels, others = matrix.index.to_series(), matrix.columns[~samples].tolist()
    if samples[0]:
        labels = "row " + labels.astype(str)
    else:
        labels = _keys(matrix[others.pop(0)]).fillna("row " + labels.astype(str))
    # HTSeq and STAR end or begin their counts with the reads that no gene was given.
    tallies = labels.str.match(r"__[a-z]|N_(unmapped|multimapping|noFeature|ambiguous)$").to_numpy()
    names, notes = unique_names(labels)
    values = matrix.loc[:, samples]
    turned = pd.DataFrame(values.to_numpy().T, values.columns, names).infer_objects()
    frame = pd.concat([values.columns.to_series(name=name), turned], axis=1)
    frame.attrs = {key: value for key, value in matrix.attrs.items() if key != ASIDE}
    set_aside(frame, np.array(names)[tallies].tolist(), "reads of no feature")
    notes.append(f"The table has its {len(names):,} features in rows, and was turned.")
    if others:
        notes.append(
            f"Its columns that the sample sheet does not list are set aside: {len(others)}."
        )
        noted(frame, [f"Set aside: {some(others, 20)}."], PRIVATE)
    return noted(frame, notes)
