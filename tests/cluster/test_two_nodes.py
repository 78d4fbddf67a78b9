"""The Tune API and faults, on a real cluster of two nodes with logical GPUs."""

import runpy
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from helpers import ROOT, SMALL_NETS, table
from ray import tune
from ray.cluster_utils import Cluster

import raystab
from raystab.cluster import session
from raystab.cluster.actor import HELD_BYTES, start_actor
from raystab.learners.settings import Setting, Trial
from raystab.search.pool import Block

X, Y = table()
LONG = SMALL_NETS | {"lambdas": 6, "epochs": 800, "pack": 1}
NODE = {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 2**29}


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
    cluster.add_node(**NODE)
    ray.init(cluster.address, log_to_driver=False)
    yield cluster
    ray.shutdown()
    cluster.shutdown()


pytestmark = pytest.mark.usefixtures("cluster")


def study(search=SMALL_NETS, **config):
    return raystab.Study(X, Y, {"search": search} | config)


@pytest.mark.parametrize("name", ["search_space", "own_tuner", "own_model"])
def test_the_examples(name):
    found = runpy.run_path(ROOT / "examples" / f"{name}.py", run_name="__main__")
    assert {"x0", "x1", "x2"} <= set(found["selection"].selected)
    assert len(found["results"].get_dataframe()) == len(found["selection"].settings) > 1


def test_workers_get_their_share_of_a_gpu_and_only_blinded_data():
    def model(data, params):
        yield ray.get_runtime_context().get_assigned_resources()["GPU"], np.ones(data.x.shape[:2])

    run = raystab.cluster.run(
        study(cluster={"gpus_per_trial": 0.5}), {"k": tune.grid_search([1, 2])}, model=model
    )
    assert [result.metrics["loss"] for result in run.results] == [0.5, 0.5]
    assert not run.selection.selected


@pytest.mark.parametrize("asked", [{"gpus_per_trial": 2}, {"cpus_per_trial": 2}])
def test_a_request_that_no_node_can_meet_fails_at_once(asked):
    with pytest.raises(raystab.InputError, match="No node can give"):
        raystab.cluster.run(study(cluster=asked))


def test_a_failed_trial_gives_its_cause_and_no_selection():
    def model(data, params):
        if params["k"] == 2:
            raise ValueError("out of cheese")
        yield 1.0, np.ones(data.x.shape[:2])

    with pytest.raises(raystab.RunError, match="out of cheese"):
        raystab.cluster.run(
            study(),
            {"k": tune.grid_search([1, 2])},
            model=model,
            run_config=tune.RunConfig(storage_path=Path.cwd(), verbose=0),
        )


def test_a_worker_the_actor_and_a_node_die_and_nothing_changes(cluster):
    def kill(title):
        mine = [
            p
            for p in psutil.Process().children(recursive=True)
            if title in "".join(p.as_dict(["cmdline"])["cmdline"] or [])
        ]
        mine[0].kill()

    def replace_node():
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        cluster.add_node(**NODE)

    faults = [lambda: kill("ray::ImplicitFunc"), lambda: kill("ray::PoolActor"), replace_node]

    def progress(done, total):
        if faults and threading.current_thread() is threading.main_thread():
            faults.pop(0)()

    disturbed = raystab.cluster.run(study(LONG), progress=progress).selection
    assert not faults
    assert (disturbed.scores == raystab.select(X, Y, config={"search": LONG}).scores).all()


def test_optuna_repeats_with_any_worker_count_and_resumes(database):
    search = SMALL_NETS | {
        "method": "optuna",
        "trials": 5,
        "wave": 2,
        "depths": [1, 2],
        "epochs": 10,
    }
    first = raystab.cluster.run(study(search), out="run").selection
    assert len(first.settings) == 10
    assert len({setting["params"]["width"] for setting in first.settings}) > 1
    for path in [Path("run/result.json"), *Path("run/pool").glob("d00-s0000[68].json")]:
        path.unlink()
    again = raystab.cluster.run(study(search, cluster={"workers": 1}), out="run")
    assert len(again.results) == 2
    assert again.selection.settings == first.settings
    assert (again.selection.scores == first.scores).all()


def test_asha_stops_poor_settings_and_their_epochs_still_count():
    search = LONG | {"scheduler": "asha", "lambdas": [0.001, 0.003, 1, 3, 10], "epochs": 40}
    selection = raystab.cluster.run(study(search, cluster={"workers": 1})).selection
    lengths = [len(setting["losses"]) for setting in selection.settings]
    assert lengths[0] == 40 > lengths[-1] > 0
    assert set(selection.selected[:3]) == {"a", "b", "c"}


def test_each_draw_has_its_own_pool():
    config = {"search": {"learner": "lasso", "lambdas": 3}, "knockoffs": {"draws": 2}}
    assert (
        raystab.cluster.run(raystab.Study(X, Y, config)).selection.scores
        == raystab.select(X, Y, config=config).scores
    ).all()


def test_the_actor_holds_a_bounded_part_of_the_pool(tmp_path):
    actor, trial = start_actor(tmp_path), Trial(0, (Setting(0, "deeplink"),))
    importances = np.ones((1, 1, 2, HELD_BYTES // 32), np.float32)
    for epoch in range(6):
        ray.get(actor.add.remote(trial, "a", Block(epoch, np.ones((1, 1)), importances)))
    assert len(ray.get(actor.references.remote())) == 4
    assert len(ray.get(actor.commit.remote(trial, "a")).blocks) == 6
    ray.kill(actor)


def test_two_attempts_that_commit_at_once_get_one_record(tmp_path):
    actor, trial = start_actor(tmp_path), Trial(0, (Setting(0, "deeplink"),))
    blocks = [Block(epoch, np.ones((1, 1)), np.ones((1, 1, 2, 3))) for epoch in range(30)]
    ray.get([actor.add.remote(trial, attempt, block) for block in blocks for attempt in "ab"])
    first, second = ray.get([actor.commit.remote(trial, attempt) for attempt in "ab"])
    assert first.blocks == second.blocks
    assert len(first.blocks) == 30
    ray.kill(actor)


def test_the_knockoffs_are_made_before_ray_starts(monkeypatch):
    """Ray forks as it starts, which deadlocks against OpenBLAS's threads at work."""
    planned, made, connected = study(), [], session.connected

    def watched(settings):
        made.append("knockoffs" in vars(planned))
        return connected(settings)

    monkeypatch.setattr(session, "connected", watched)
    with session.Session(planned) as opened:
        opened.trainable()
    assert made == [True]
