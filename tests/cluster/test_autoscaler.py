"""Scaling from zero, with Ray's real autoscaler (v2) and its fake provider of nodes."""

import json
import secrets
import subprocess
from pathlib import Path

import pytest
import ray
from helpers import BIN, free_port, process, table
from ray._private.authentication_test_utils import reset_auth_token_state
from ray.autoscaler._private.fake_multi_node import node_provider as fake

import raystab
from raystab.cluster.resources import Resources
from raystab.config import Cluster

pytestmark = pytest.mark.system


def group(most, **resources):
    resources["object_store_memory"] = 2**27
    return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}


@pytest.fixture
def empty_cluster(monkeypatch):
    """As in deploy/kuberay: a head without CPUs, and groups with and without a GPU."""
    port = free_port()
    # By its own name, the fake provider needs a file of defaults that Ray's wheel lacks.
    module = f"{fake.__name__}.FakeMultiNodeProvider"
    provider = {"type": "external", "module": module, "gcs_address": f"127.0.0.1:{port}"}
    provider |= dict.fromkeys(
        ["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True
    )
    groups = {"cpu": group(2, CPU=1), "gpu": group(2, CPU=1, GPU=1)}
    config = {
        "cluster_name": "test",
        "max_workers": 4,
        "provider": provider | {"launch_multiple": True},
        "available_node_types": groups | {fake.FAKE_HEAD_NODE_TYPE: group(0, CPU=0)},
        "head_node_type": fake.FAKE_HEAD_NODE_TYPE,
        "cluster_synced_files": [],
    } | {f"{role}setup_commands": [] for role in ("", "head_", "worker_")}
    Path("cluster.json").write_text(json.dumps(config))
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
    reset_auth_token_state()
    env = {"RAY_enable_autoscaler_v2": 1, "RAY_FAKE_CLUSTER": 1, "AUTOSCALER_UPDATE_INTERVAL_S": 1}
    env["RAY_CLOUD_INSTANCE_ID"] = fake.FAKE_HEAD_NODE_ID
    start = f"start --head --block --num-cpus=0 --port={port} --include-dashboard=false"
    words = [BIN / "ray", *start.split(), "--autoscaling-config", Path("cluster.json").resolve()]
    with process(*words, env=env | {"PYTHONUNBUFFERED": 1}, stdout=subprocess.PIPE) as head:
        assert any("Ray runtime started" in line for line in head.stdout)
        ray.init(provider["gcs_address"], log_to_driver=False)
        yield
        ray.shutdown()
        head.kill()  # it would drain for long, and its processes end with it
    monkeypatch.undo()
    reset_auth_token_state()


def test_the_cluster_grows_by_what_the_learner_can_use(empty_cluster, caplog):
    run = raystab.cluster.run(raystab.Study(*table(), {"knockoffs": {"draws": 200}}))
    assert set(run.selection.selected) == {"a", "b", "c"}
    assert len(run.results) == ray.cluster_resources()["CPU"] == 2
    assert "GPU" not in ray.cluster_resources()
    assert "Waiting for the cluster to add a node with 1 CPU." in caplog.text

    assert Resources.check(Cluster(), gpu=True, wanted=5) == Resources(1, 1, most_trials=2)
    with pytest.raises(raystab.InputError, match="No node can give"):
        Resources.check(Cluster(gpus_per_trial=2), gpu=True, wanted=1)
