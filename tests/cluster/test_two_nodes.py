"""The Tune API and faults, on a real cluster of two nodes with logical GPUs."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from helpers import ROOT, SMALL_NETS, block, table, wait_until
from ray import tune
from ray.cluster_utils import Cluster

import raystab
from raystab.base.background import background
from raystab.cluster import session
from raystab.cluster.actor import HELD_BYTES, start_actor
from raystab.cluster.api import own_search
from raystab.commands.check import Check
from raystab.learners.settings import Pack, Setting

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


pytestmark = [pytest.mark.system, pytest.mark.usefixtures("cluster")]


def study(search=SMALL_NETS, **config):
    """Without GPUs unless asked, since a look at one imports torch in a new process."""
    cluster = {"gpus_per_trial": 0} | config.pop("cluster", {})
    return raystab.Study(X, Y, {"search": search, "cluster": cluster} | config)


@pytest.mark.parametrize("name", ["search_space", "own_tuner", "own_model"])
def test_the_examples(name):
    found = runpy.run_path(f"{ROOT}/examples/{name}.py", run_name="__main__")
    assert {"x0", "x1", "x2"} <= set(found["selection"].selected)
    assert len(found["results"].get_dataframe()) == len(found["selection"].settings) > 1


def test_workers_get_their_share_of_a_gpu_and_only_blinded_data(caplog):
    def model(data, params):
        yield ray.get_runtime_context().get_assigned_resources()["GPU"], np.ones(data.x.shape[:2])

    run = raystab.cluster.run(
        study(cluster={"gpus_per_trial": 0.5}), {"k": tune.grid_search([1, 2])}, model=model
    )
    assert [result.metrics["loss"] for result in run.results] == [0.5, 0.5]
    assert not run.selection.selected
    assert caplog.text.count("a GPU that torch cannot use") == 1
    assert {setting["device"] for setting in run.selection.settings} == {"cpu"}


def test_a_learner_that_uses_no_gpu_asks_for_none_and_its_data_is_freed():
    def stored():
        return set(ray._private.worker.global_worker.core_worker.get_all_reference_counts())

    before = stored()
    with session.Session(study({}, cluster={"gpus_per_trial": 2}), custom=False) as opened:
        assert own_search(opened).selection.selected
        (data,) = (reference.hex().encode() for reference in ray.get(opened.actor.lend.remote()))
        assert data in stored() - before
    wait_until(lambda: data not in stored(), 20)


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


def test_a_worker_the_actor_and_a_node_die_and_nothing_changes(cluster, database):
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

    def packs():
        return len(list(Path("run/pool").glob("*.json")))

    many = {"knockoffs": {"draws": 200}}  # of two packs each
    running = background(lambda: raystab.cluster.run(raystab.Study(X, Y, many), out="run"))
    for fault in (lambda: kill("ray::ImplicitFunc"), lambda: kill("ray::PoolActor"), replace_node):
        before = packs()
        wait_until(lambda before=before: packs() > before + 10)
        assert packs() < 300
        fault()
    disturbed, calm = running.result(200).selection, raystab.select(X, Y, config=many)
    assert (disturbed.scores == calm.scores).all()
    assert disturbed.selected == calm.selected != []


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


def test_asha_stops_poor_settings_and_their_epochs_still_count(caplog):
    search = LONG | {"scheduler": "asha", "lambdas": [0.001, 0.003, 1, 3, 10], "epochs": 40}
    cluster = {"workers": 1, "gpus_per_trial": "auto"}
    selection = raystab.cluster.run(study(search, cluster=cluster)).selection
    assert "a GPU that torch cannot use" in caplog.text
    lengths = [len(setting["losses"]) for setting in selection.settings]
    assert lengths[0] == 40 > lengths[-1] > 0
    assert set(selection.selected[:3]) == {"a", "b", "c"}


def test_all_draws_go_through_one_tuner_in_few_trials_and_resume(database):
    first = raystab.cluster.run(study({}, cluster={"workers": 2}), out="run")
    assert len(first.results) == 2 < first.selection.draws
    assert (first.selection.scores == raystab.select(X, Y).scores).all()
    for path in [Path("run/result.json"), *Path("run/pool").glob("d0[37]-s00001.json")]:
        path.unlink()
    again = raystab.cluster.run(raystab.Study(X, Y), out="run")
    assert (len(again.results), again.results[0].metrics["rows"]) == (1, 8)
    assert (again.selection.scores == first.selection.scores).all()


@pytest.mark.parametrize("change", [{"key": "of other groups"}, {"slots": [9.0] * 11}])
def test_a_finished_draw_of_other_knockoffs_is_never_unblinded(database, change):
    lasso = {"learner": "lasso", "lambdas": 6}
    raystab.cluster.run(study(lasso), out="run")
    Path("run/result.json").unlink()
    path = next(Path("run/pool").glob("*.json"))
    entry = json.loads(path.read_text())
    path.write_text(json.dumps(entry | {"fingerprint": entry["fingerprint"] | change}))
    with pytest.raises(raystab.InputError, match="knockoffs made here differ"):
        raystab.cluster.run(study(lasso), out="run")


def test_each_draw_has_its_own_optuna_and_its_own_asha():
    search = SMALL_NETS | {"method": "optuna", "trials": 2, "wave": 1, "scheduler": "asha"}
    run = raystab.cluster.run(study(search, knockoffs={"draws": 2}))
    first, second = ([s for s in run.selection.settings if s["draw"] == d] for d in range(2))
    assert len(run.results) == 4
    assert first[0]["params"] != second[0]["params"]
    # ASHA never stops the first trial that it sees.
    assert len(first[0]["losses"]) == len(second[0]["losses"]) == 20


def test_a_space_of_your_own_runs_on_each_draw_asked_for():
    space = {"lambda": tune.grid_search([0.1, 0.2])}
    run = raystab.cluster.run(study({"learner": "lasso"}, knockoffs={"draws": 2}), space)
    assert [setting["draw"] for setting in run.selection.settings] == [0, 0, 1, 1]
    assert set(run.selection.selected[:3]) == {"a", "b", "c"}


def test_check_runs_the_configured_optuna_search():
    search = SMALL_NETS | {"method": "optuna", "trials": 2, "wave": 2}
    check = Check.of(X, raystab.Config.parse({"search": search}))
    settings = check.search(check.planted(0)[1], 0).settings
    assert len({setting["params"]["learning_rate"] for setting in settings}) == 2


def test_the_actor_holds_a_bounded_part_of_the_pool(tmp_path):
    actor, pack = start_actor(tmp_path), Pack(0, (Setting(0, "deeplink"),))
    large = block(0, epochs=1, p=HELD_BYTES // 64)
    for epoch in range(6):
        ray.get(actor.add.remote(pack, "a", replace(large, first_epoch=epoch)))
    assert len(ray.get(actor.references.remote())) == 4
    assert len(ray.get(actor.commit.remote(pack, "a")).blocks) == 6
    ray.kill(actor)


def test_two_attempts_that_commit_at_once_get_one_record(tmp_path):
    actor, pack = start_actor(tmp_path), Pack(0, (Setting(0, "deeplink"),))
    blocks = [block(epoch, epoch, epochs=1) for epoch in range(30)]
    ray.get([actor.add.remote(pack, attempt, part) for part in blocks for attempt in "ab"])
    first, second = ray.get([actor.commit.remote(pack, attempt) for attempt in "ab"])
    assert first.blocks == second.blocks
    assert len(first.blocks) == 30
    ray.kill(actor)


def test_the_knockoffs_are_made_before_ray_starts(monkeypatch):
    """Ray forks as it starts, which deadlocks against OpenBLAS's threads at work."""
    planned, made, connected = study(), [], session.connected

    def watched(*settings):
        made.append("source" in vars(opened.study))
        return connected(*settings)

    monkeypatch.setattr(session, "connected", watched)
    with session.Session(planned) as opened:
        opened.trainable()
    assert made == [True]
