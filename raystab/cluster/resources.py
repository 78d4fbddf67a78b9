"""What each trial asks for, and how many the cluster can run at once."""

from dataclasses import dataclass

import ray

from raystab.base.errors import InputError
from raystab.cluster.scaling import autoscales, granted
from raystab.config import Cluster
from raystab.search.trials import device_bytes

MOST_ASKED = 256  # of the autoscaler
UNCOUNTED = 64  # trials at once of a search of unknown size, on a cluster that can grow


@dataclass(frozen=True)
class Resources:
    cpus: float
    gpus: float
    most_trials: int  # that run at once

    @classmethod
    def check(
        cls, cluster: Cluster, gpu: bool, wanted: int | None, trial_bytes: int = 1
    ) -> "Resources":
        """For work that can use a `gpu` or not, and that `wanted` workers would keep busy."""
        cpus, asked = cluster.cpus_per_trial, cluster.gpus_per_trial if gpu else 0
        if asked != "auto" and asked > 1 and asked % 1:
            raise InputError(
                f"cluster.gpus_per_trial cannot be {asked:g}: above 1 it is a whole number."
            )
        fixed = None if cluster.workers == "auto" else cluster.workers
        for gpus in (1.0, 0.0) if asked == "auto" else (asked,):
            bundle = {"CPU": cpus} | ({"GPU": gpus} if gpus else {})
            if room := _room(bundle, fixed or wanted, trial_bytes):
                return cls(cpus, gpus, fixed or min(room, wanted or room))
        sizes = {f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in _nodes()}
        raise InputError(
            f"No node can give a trial {cpus:g} CPUs and {gpus:g} GPUs. The nodes have "
            f"{'; '.join(sorted(sizes))}. Add a node, or lower cluster.cpus_per_trial or "
            "cluster.gpus_per_trial."
        )

    def device_bytes(self) -> float | None:
        """A trial's share of its GPU's memory. None without a GPU that torch can use."""
        if not self.gpus:
            return None
        total = ray.get(ray.remote(device_bytes).options(num_cpus=0, num_gpus=self.gpus).remote())
        return total and total * min(1, self.gpus)


def _room(bundle: dict[str, float], wanted: int | None, trial_bytes: int) -> int:
    """Trials that fit at once on the nodes that are up, and on those that the autoscaler adds."""
    _, room = _room_now(bundle, trial_bytes)
    if not autoscales() or (wanted and room >= wanted):
        return room
    more = 0 if room and not wanted else granted(bundle, min(wanted or 1, MOST_ASKED))
    slots, room = _room_now(bundle, trial_bytes)
    if room and not wanted:
        more = UNCOUNTED
    return max(room, more * room // max(slots, 1))  # memory limits the new nodes as it does these


def _room_now(bundle: dict[str, float], trial_bytes: int) -> tuple[int, int]:
    """By CPUs and GPUs alone, and by memory as well."""
    nodes = _nodes()
    slots = [int(min(n.get(k, 0) / v + 1e-9 for k, v in bundle.items())) for n in nodes]
    memory = [max(1, int(n.get("memory", 2**62) // trial_bytes)) for n in nodes]
    return sum(slots), sum(map(min, slots, memory))


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
