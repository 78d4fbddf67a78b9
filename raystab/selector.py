"""raystab as a scikit-learn selector."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from raystab.api import select
from raystab.config import ConfigSource
from raystab.table.frames import comes_from, unique_names

NOTHING = "nothing_selected"


class KnockoffSelector(SelectorMixin, BaseEstimator):
    """Keeps the features that `raystab.select` selects, and any covariates named.

    `fdr` and `random_state` default to the configuration's: 0.1 and 0.
    After `fit`, `selection_` is the whole `Selection`. If nothing is kept, `transform` gives one
    column of zeros, so that the next step of a pipeline fits an intercept and does not fail.
    """

    def __init__(
        self,
        fdr: float | None = None,
        *,
        covariates: list[str] | None = None,
        groups: Any = "auto",
        subject: str | None = None,
        time: str | None = None,
        config: ConfigSource = None,
        random_state: int | None = None,
    ) -> None:
        self.fdr = fdr
        self.covariates = covariates
        self.groups = groups
        self.subject = subject
        self.time = time
        self.config = config
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        if isinstance(X, pd.DataFrame) or comes_from(X, "polars"):
            validate_data(self, X, y, skip_check_array=True)
            names = list(X.columns)
        elif comes_from(X, "anndata"):
            names = unique_names(X.var_names)[0]
            validate_data(self, pd.DataFrame(columns=names), y, skip_check_array=True)
        else:
            X, y = validate_data(
                self,
                X,
                y,
                accept_sparse=("csr", "csc"),
                ensure_all_finite="allow-nan",
                multi_output=True,
                ensure_min_samples=2,
                ensure_min_features=2,
            )
            names = [f"x{j}" for j in range(X.shape[1])]
        self.selection_ = select(
            X,
            y,
            self.fdr,
            self.covariates,
            self.groups,
            config=self.config,
            seed=self.random_state,
            subject=self.subject,
            time=self.time,
        )
        named = [self.covariates] if isinstance(self.covariates, str) else self.covariates
        named = [*([] if named is None else named), *self.selection_.config.data.covariates]
        kept = set(map(str, [*self.selection_.selected, *named]))
        self.support_ = np.array([str(name) in kept for name in names])
        return self

    def transform(self, X: Any) -> Any:
        """A polars frame or an AnnData keeps its type."""
        if not self.get_support().any():
            if not comes_from(X, "anndata"):
                validate_data(self, X, skip_check_array=True, reset=False)
            warnings.warn(
                "Nothing was selected, so one column of zeros is passed on.", stacklevel=2
            )
            return np.zeros((np.shape(X)[0], 1))
        if comes_from(X, "anndata"):
            names = unique_names(X.var_names)[0]
            validate_data(self, pd.DataFrame(columns=names), skip_check_array=True, reset=False)
            return X[:, self.get_support()].copy()
        if comes_from(X, "polars"):
            validate_data(self, X, skip_check_array=True, reset=False)
            return X[:, self.get_support(indices=True).tolist()]
        return super().transform(X)

    def inverse_transform(self, X: Any) -> Any:
        if self.get_support().any():
            return super().inverse_transform(X)
        return np.zeros((np.shape(X)[0], self.n_features_in_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = super().get_feature_names_out(input_features)
        return names if len(names) else np.array([NOTHING], dtype=object)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
