"""What each trial asks for, and whether the cluster can ever give it."""

from dataclasses import dataclass

import ray
from ray._private.state import state

from raystab.base.errors import InputError
from raystab.config import Cluster
from raystab.learners.catalogue import FAMILIES
from raystab.search.trials import device_bytes


@dataclass(frozen=True)
class Resources:
    cpus: float
    gpus: float
    most_trials: int  # that can run at once

    @classmethod
    def check(cls, cluster: Cluster, trial_bytes: int = 1) -> "Resources":
        nodes = _possible_nodes()
        gpus = cluster.gpus_per_trial
        if gpus == "auto":
            gpus = float(any(node.get("GPU", 0) >= 1 for node in nodes))
        if gpus > 1 and gpus % 1:
            raise InputError(
                f"cluster.gpus_per_trial cannot be {gpus:g}: above 1 it is a whole number."
            )
        cpus = cluster.cpus_per_trial
        if not any(node.get("CPU", 0) >= cpus and node.get("GPU", 0) >= gpus for node in nodes):
            sizes = {f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in nodes}
            raise InputError(
                f"No node can give a trial {cpus:g} CPUs and {gpus:g} GPUs. The nodes have "
                f"{'; '.join(sorted(sizes))}. Add a node, or lower cluster.cpus_per_trial or "
                "cluster.gpus_per_trial."
            )
        room = (
            min(n.get("CPU", 0) // cpus, max(1, n.get("memory", 2**62) // trial_bytes))
            for n in nodes
        )
        most = max(1, int(sum(room)))
        return cls(cpus, gpus, most if cluster.workers == "auto" else cluster.workers)

    def of(self, family: str) -> dict[str, float]:
        return {
            "CPU": self.cpus,
            "GPU": self.gpus if family not in FAMILIES or FAMILIES[family].gpu else 0,
        }

    def device_bytes(self) -> float | None:
        """A trial's share of its GPU's memory. None without a GPU, or with only a logical one."""
        if not self.gpus:
            return None
        total = ray.get(ray.remote(device_bytes).options(num_cpus=0, num_gpus=self.gpus).remote())
        return total and total * min(1, self.gpus)


def _possible_nodes() -> list[dict[str, float]]:
    """The nodes that are up, and those that the autoscaler (v2) may add."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if scaling := state.get_cluster_config():
        for group in scaling.node_group_configs:
            nodes += [dict(group.resources)] * (
                min(group.max_count, 256) if group.max_count >= 0 else 256
            )
    return nodes
