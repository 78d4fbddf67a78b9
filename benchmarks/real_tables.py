"""The real tables on which signals are planted."""

import h5py
import numpy as np
import pandas as pd
from records import DATA


def abundances(n: int = 400, p: int = 120) -> pd.DataFrame:
    """Correlated log-normal counts at uneven sequencing depth: skewed and mostly zero."""
    rng = np.random.default_rng(7)
    log_rate = rng.standard_normal((n, 4)) @ rng.normal(0, 0.6, (4, p)) + rng.standard_normal(
        (n, p)
    )
    log_rate += rng.normal(-0.5, 1, p) + rng.normal(0, 0.5, (n, 1))
    return pd.DataFrame(rng.poisson(np.exp(log_rate)) * (rng.random((n, p)) > 0.2)).add_prefix(
        "taxon"
    )


def hiv_mutations() -> pd.DataFrame:
    return pd.read_csv(DATA / "hiv_pi/PI_mutations.csv.gz", index_col=0)


def pbmc() -> pd.DataFrame:
    with h5py.File(DATA / "pbmc/pbmc68k_reduced.h5ad") as file:
        return pd.DataFrame(file["X"][150:300, 300:600])


TABLES = {
    "hiv_pi": lambda: hiv_mutations().loc[:, lambda x: x.sum() >= 3],
    "alzheimer_csf": lambda: pd.read_csv(DATA / "alzheimer_csf/alzheimer_csf.csv").iloc[:, 1:],
    "ames": lambda: pd.read_csv(DATA / "ames/housing.csv").iloc[:, 3:-1],
    "breast_cancer": lambda: pd.read_csv(DATA / "breast_cancer/data.csv").iloc[:, 2:32],
    "mice_genotypes": lambda: pd.read_csv(
        DATA / "mice_genotypes/genotypes.csv.gz", usecols=range(1, 301), nrows=800
    ),
    "riboflavin": lambda: pd.read_csv(DATA / "riboflavin/riboflavin.csv.gz").iloc[:, 2:302],
    "abundances": abundances,
    "khan": lambda: pd.read_csv(DATA / "khan/Khan_xtrain.csv.gz").iloc[:, 300:600],
    "pbmc": pbmc,
}
