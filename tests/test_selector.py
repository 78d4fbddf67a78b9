import anndata
import pandas as pd
import polars as pl
import pytest
from helpers import LASSO, table, visits
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import raystab


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([raystab.KnockoffSelector(config=LASSO)])
def test_scikit_learns_checks(estimator, check):
    assert check(estimator) is None


def test_in_a_pipeline_with_names_and_pandas_output():
    x, y = table()
    selector = raystab.KnockoffSelector(covariates=["noise3"]).set_output(transform="pandas")
    kept = selector.fit_transform(x.assign(site=list("pq") * 100), y)
    assert list(kept) == list(selector.get_feature_names_out()) == ["a", "b", "c", "noise3"]
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 6]
    assert cross_val_score(make_pipeline(selector, LinearRegression()), x, y, cv=3).min() > 0.8


def test_the_configurations_fdr_and_seed_hold_unless_given():
    config = LASSO | {"fdr": 0.01, "seed": 3}
    used = raystab.KnockoffSelector(config=config).fit(*table()).selection_.config
    assert (used.fdr, used.seed) == (0.01, 3)
    assert raystab.KnockoffSelector(0.2, config=config).fit(*table()).selection_.fdr == 0.2


def test_polars_anndata_and_sparse_matrices_keep_their_type():
    x, y = table()
    selector = raystab.KnockoffSelector(config=LASSO)
    assert selector.fit_transform(pl.from_pandas(x), y).columns == list("abc")
    held = anndata.AnnData(x.to_numpy(), y.to_frame().rename(str), pd.DataFrame(index=list(x)))
    assert list(selector.fit_transform(held, "y").var_names) == list("abc")
    kept = selector.fit_transform(sparse.csr_array(x), y)
    assert (kept.toarray() == x.to_numpy()[:, :3]).all()


def test_the_subject_is_named_and_a_site_that_was_found_is_not_passed_on():
    x, y, who = visits()
    site = who % 3
    x = x.add(2.0 * site, axis=0).assign(w=who, site=[f"town {s}" for s in site])
    selector = raystab.KnockoffSelector(subject="w", config={"knockoffs": {"draws": 12}}).fit(x, y)
    assert selector.selection_.about["covariates"] == ["site"]
    assert not {"w", "site"} & set(selector.get_feature_names_out())
    assert selector.selection_.about["dependence"]["subjects"] == 60


def test_a_pipeline_survives_an_empty_list():
    x, y = table()
    selector = raystab.KnockoffSelector(0.01, config=LASSO).set_output(transform="pandas")
    with pytest.warns(UserWarning, match="Nothing was selected"):
        pipeline = make_pipeline(selector, LinearRegression()).fit(x, y)
        assert pipeline.predict(x[:2]) == pytest.approx([y.mean()] * 2)
        assert list(selector.transform(x)) == ["nothing_selected"]
    assert not selector.get_support().any()
