import pytest
from helpers import table

import raystab
from raystab.cluster.searchers import busy_workers, pack_size

PAPER = {"learner": "deeplink", "lambdas": 100}


@pytest.mark.parametrize(("gpus", "packs"), [(1, 3), (3, 3), (8, 15), (30, 30)])
def test_a_grid_that_fits_few_gpus_is_shared_out_over_all(gpus, packs):
    study = raystab.Study(*table(), {"search": PAPER})
    assert len(study.packs(pack_size(study, 16e9, gpus))) == packs


@pytest.mark.parametrize(("draws", "workers"), [("auto", 1), (1, 2), (1000, 6)])
def test_a_small_search_starts_few_workers(draws, workers):
    assert busy_workers(raystab.Study(*table(), {"knockoffs": {"draws": draws}})) == workers
