"""Your own search space, searcher, scheduler and RunConfig."""

from pathlib import Path

import numpy as np
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

import raystab

rng = np.random.default_rng(0)
X = rng.standard_normal((300, 12))
y = X[:, :3].sum(axis=1) + rng.standard_normal(300)

study = raystab.Study(X, y, {"search": {"learner": "deeplink", "epochs": 30}})
selection, results = raystab.cluster.run(
    study,
    {"lambda": tune.loguniform(1e-4, 1e-2), "depth": tune.choice([1, 2]), "learning_rate": 0.01},
    num_samples=4,
    search_alg=OptunaSearch(seed=0),
    scheduler=ASHAScheduler(time_attr="epoch", max_t=30, grace_period=10),
    run_config=tune.RunConfig(storage_path=Path("runs/tune").resolve(), verbose=0),
)
print(selection.selected, results.get_best_result().config)
