"""Finding the sites, subjects and time that the user has not named."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from raystab.base.errors import InputError
from raystab.config import Data
from raystab.table import keys, limits
from raystab.table.columns import Columns, Kind
from raystab.table.dependence import HARM, Likeness, Witness
from raystab.table.outcomes import Outcome
from raystab.table.repeats import repeats
from raystab.table.rows import Rows, beside
from raystab.table.whitening import is_of_subjects

AUTO, NONE = "auto", "none"
_ROLES = ("the outcome", "the subject", "the time", "the exposure")
_FEWEST_SUBJECTS, _CODED_SUBJECTS, _MOST_CODES = 10, 20, 30


class DependentRows(InputError):
    """Rows depend on each other, and nothing in the table says how."""


@dataclass
class Arranged:
    """A table with its rows. The methods look for what the user has not named."""

    features: Columns
    covariates: Columns
    left_out: dict[Hashable, str]
    rows: Rows
    notes: list[str] = field(default_factory=list)

    def find(self, x: pd.DataFrame, outcome: Outcome | None, data: Data) -> None:
        """`x` is the table as it was given, on the same rows."""
        gone = [name for name, why in self.left_out.items() if why in _ROLES and name in x]
        x = x.drop(columns=gone)
        x.attrs = {}  # or pandas copies them for every column that is looked at
        if data.subject == NONE:
            return
        witness = self._find_sites(x, Witness(self.features, self.covariates, outcome), data)
        if self.rows.subjects is None:
            self._find_subjects(x, witness, data)
        if self.rows.time is not None or data.time == NONE:
            return
        self._find_time(x, witness, data)
        if self.rows.independent:
            _refuse_unexplained(witness)
        elif self.rows.time is None and not (outcome and belongs_to_subjects(self.rows, outcome)):
            found = witness.in_file_order(self.rows.subjects)
            if found and found.harm > HARM / 2:
                place = pd.Series(self.rows.series).groupby(self.rows.series).cumcount()
                self._use_time(None, "the order of each subject's rows", place.to_numpy(float))

    def _untested(self) -> set[Hashable]:
        return {*self.left_out, *self.covariates.names}

    def _find_sites(self, x: pd.DataFrame, witness: Witness, data: Data) -> Witness:
        for key in keys.identifiers(x, self._untested()):
            few = key.count < _FEWEST_SUBJECTS and not key.names_subjects
            fits = key.count <= min(limits.MAX_LEVELS, len(x) / 4)
            if not (fits and (key.names_sites or few)) or str(key.name) in data.keep:
                continue
            outcome = witness.outcome
            settles = outcome is not None and belongs_to_subjects(Rows(len(x), key.codes), outcome)
            # Conditioning would leave nothing of that outcome, so enough sites become subjects.
            if (settles and not few) or key.name in self.covariates.names:
                continue
            if witness.alike_within(key.codes, key.name):
                self._use_site(key, _by_content(key.codes, witness), settles)
                witness = Witness(self.features, self.covariates, outcome)
        return witness

    def _find_subjects(self, x: pd.DataFrame, witness: Witness, data: Data) -> None:
        named = [
            key
            for key in keys.identifiers(x, self._untested())
            if str(key.name) not in data.keep
            and (key.count >= _FEWEST_SUBJECTS or key.names_subjects)
            and witness.alike_within(key.codes, key.name)
        ]
        if named:
            return self._use_subjects(_outermost(named, witness), set_aside=True)
        if (codes := repeats(witness)) is not None:
            key = keys.Key(None, "rows that repeat each other", codes)
        elif coded := [k for k in _coded(witness) if witness.alike_by_value(k.codes, k.name)]:
            key = _outermost(coded, witness)
        else:
            return
        # Unlike an identifier, these may account for only a part of the dependence.
        lead = np.unique(key.codes, return_index=True)[1]
        _refuse_unexplained(witness.on(np.sort(lead)))
        labels = dict(zip(self.features.names, self.features.levels, strict=True)).get(key.name)
        self._use_subjects(key, set_aside=bool(labels) and str(key.name) not in data.keep)

    def _find_time(self, x: pd.DataFrame, witness: Witness, data: Data) -> None:
        for name, time in keys.times(x, self._untested(), self.rows.subjects is not None):
            known = np.mean(~np.isnan(time)) > 0.9 and str(name) not in data.keep
            if known and witness.alike_in_time(replace(self.rows, time=time), name):
                return self._use_time(name, str(name), time)

    def _use_site(self, key: keys.Key, codes: np.ndarray, settles: bool) -> None:
        self._set_aside(key.name, None)
        kind: Kind = "binary" if key.count == 2 else "categorical"
        self.covariates = beside(self.covariates, key.source, codes, kind, [*range(key.count)])
        lost = " The outcome is the same within each, so no column can be told from it." * settles
        self.notes.append(
            f"Rows differ by {key.source}, so its {key.count} values are conditioned on as "
            f"labels.{lost} List {key.name} in data.keep to turn this off."
        )

    def _use_subjects(self, key: keys.Key, set_aside: bool = False) -> None:
        self.rows = replace(self.rows, subjects=key.codes, subject_source=key.source)
        if set_aside:
            self._set_aside(key.name, "the subject")
        self.notes.append(
            f"Rows are not independent: {key.count:,} subjects were found from {key.source}. "
            "--subject names another column, and --subject none declares the rows independent."
        )

    def _use_time(self, name: Hashable, source: str, time: np.ndarray) -> None:
        self.rows = replace(self.rows, time=time, time_source=source)
        self._set_aside(name, "the time")
        self.notes.append(
            f"Rows are more alike the closer they are in {source}, so that is taken as the time "
            "and its trend is conditioned on. --time none turns this off."
        )

    def _set_aside(self, name: Hashable, reason: str | None) -> None:
        tested = np.array([other != name for other in self.features.names])
        if not tested.any():
            raise InputError(
                f"No column is left to test: {name!r} only says how the rows are grouped."
            )
        if self.left_out.pop(name, None) or not tested.all():
            self.left_out |= {name: reason} if reason else {}
        if not tested.all():
            self.features = self.features.only(np.flatnonzero(tested))


def _outermost(found: list[keys.Key], witness: Witness) -> keys.Key:
    """Families before their members, unless only the members' own rows are alike."""
    found = sorted(found, key=lambda key: (-key.count, key.source))
    best = found[0]
    for key in found[1:]:
        lead = np.unique(best.codes, return_index=True)[1]
        among = witness.on(lead)
        if key.count < best.count and among.alike_within(
            pd.factorize(key.codes[lead])[0], key.name
        ):
            best = key
    return best


def _coded(witness: Witness) -> list[keys.Key]:
    """Features with many values that each repeat, as a subject's code or exact age would."""
    features, found = witness.features, []
    labels = [j for j, levels in enumerate(features.levels) if len(levels) >= _CODED_SUBJECTS]
    n, p = features.values.shape
    for j in dict.fromkeys([*labels, *range(min(p, _MOST_CODES)), *range(p)[-_MOST_CODES:]]):
        values = features.values[:, j].astype(float)
        _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if _CODED_SUBJECTS <= len(sizes) <= 0.6 * n and sizes.max() <= n / 5:
            found.append(keys.Key(features.names[j], str(features.names[j]), codes))
    return found


def _by_content(codes: np.ndarray, witness: Witness) -> np.ndarray:
    """The same groups, numbered in an order that the rows' own has no part in."""
    return np.bincount(codes, witness.scores.sum(axis=1)).argsort().argsort()[codes].astype(float)


def belongs_to_subjects(rows: Rows, outcome: Outcome) -> bool:
    if rows.subjects is None:
        return False
    order = rows.sorting(np.arange(rows.count))
    return is_of_subjects(rows.take(order).turning, outcome.response()[order].T)


def _refuse_unexplained(witness: Witness) -> None:
    _refuse(witness.in_file_order(), "Rows that follow each other in the table")
    _refuse(witness.in_any_order(), "Some rows")


def _refuse(found: Likeness | None, which: str) -> None:
    if found and found.harm > HARM:
        raise DependentRows(
            f"The rows are not independent, and no column explains it. {which} are alike, with a "
            f"correlation of {found.columns:.2f} in the columns and {found.outcome:.2f} in what "
            "they leave of the outcome. Repeat visits, relatives or a series would do that, and "
            "give false discoveries. Add the column that says whose each row is and name it with "
            "--subject, or when it was measured with --time (subject= and time= in Python). If "
            "you know the rows to be independent, use --subject none."
        )
