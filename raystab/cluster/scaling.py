"""What a cluster's autoscaler can add. Version 2 does not publish its limits, so it is asked."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated import autoscaler_pb2
from ray.experimental.internal_kv import internal_kv_get_gcs_client
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from raystab.base.errors import RunError

ANSWER_SECONDS = 120


def autoscales() -> bool:
    """An autoscaler knows each of its nodes as an instance."""
    nodes = _status().cluster_resource_state.node_states
    return any(node.instance_id for node in nodes) and is_autoscaler_v2(fetch_from_server=True)


def granted(bundle: dict[str, float], wanted: int) -> int:
    """How many of `wanted` bundles the cluster has free or will add. Waits for the first one."""
    with _asked(bundle, wanted) as groups:
        seen, deadline = _version(), time.monotonic() + ANSWER_SECONDS
        while sum(map(_placed, groups)) < wanted:
            state, late = _status().autoscaling_state, time.monotonic() > deadline
            if state.last_seen_cluster_resource_state_version > seen + 1:
                refusals = "".join(r.details for r in state.infeasible_gang_resource_requests)
                groups_left = [group for group in groups if group.id.hex() not in refusals]
                # The nodes on their way to another job may yet serve this one.
                growing = state.pending_instances or state.pending_instance_requests
                if groups_left or late or not growing:
                    _await_one(groups_left, bundle)
                    return len(groups_left)
            elif late:
                raise RunError(f"The autoscaler has not answered in {ANSWER_SECONDS} s.")
            time.sleep(0.1)
        return wanted


@contextmanager
def _asked(bundle: dict[str, float], count: int) -> Iterator[list[PlacementGroup]]:
    groups = [placement_group([bundle]) for _ in range(count)]
    try:
        yield groups
    finally:
        for group in groups:
            remove_placement_group(group)


def _await_one(groups: list[PlacementGroup], bundle: dict[str, float]) -> None:
    if groups and not any(map(_placed, groups)):
        size = " and ".join(f"{amount:g} {name}" for name, amount in bundle.items())
        logging.getLogger(__name__).warning(f"Waiting for the cluster to add a node with {size}.")
        while not any(map(_placed, groups)):
            time.sleep(0.1)


def _placed(group: PlacementGroup) -> bool:
    return ray.util.placement_group_table(group)["state"] == "CREATED"


def _version() -> int:
    return _status().cluster_resource_state.cluster_resource_state_version


def _status() -> Any:
    reply = autoscaler_pb2.GetClusterStatusReply  # type: ignore[attr-defined]
    return reply.FromString(internal_kv_get_gcs_client().get_cluster_status())
