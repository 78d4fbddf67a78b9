"""The study's trainable in a Tuner of your own."""

from pathlib import Path

import numpy as np
from ray import tune

import raystab

rng = np.random.default_rng(0)
X = rng.standard_normal((300, 12))
y = X[:, :3].sum(axis=1) + rng.standard_normal(300)

study = raystab.Study(X, y, {"search": {"learner": "lasso"}})
with raystab.cluster.Session(study) as session:
    results = tune.Tuner(
        session.trainable(),
        param_space={"lambda": tune.grid_search([0.05, 0.1, 0.2])},
        tune_config=tune.TuneConfig(metric="loss", mode="min", reuse_actors=True),
        run_config=tune.RunConfig(storage_path=Path("runs/tune").resolve(), verbose=0),
    ).fit()
    print(session.status())
    selection = session.finish(results)
print(selection.selected)
