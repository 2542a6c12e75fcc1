"""Running a function on each node of a cluster."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from textward.cluster.outcomes import fetch

Outcome = TypeVar("Outcome")


class Node(NamedTuple):
    id: str
    name: str
    gpus: int  # as Ray counts them
    is_driver: bool


def live_nodes() -> list[Node]:
    """The driver's node comes last."""
    here = ray.get_runtime_context().get_node_id()
    nodes = (
        Node(
            it["NodeID"],
            f"node {it['NodeManagerAddress']} ({it['NodeID'][-6:]})",
            int(it["Resources"].get("GPU", 0)),
            it["NodeID"] == here,
        )
        for it in ray.nodes()
        if it["Alive"]
    )
    return sorted(nodes, key=lambda it: it.is_driver)


def on_nodes(function: Callable[[Node], Outcome], nodes: list[Node]) -> list[Outcome]:
    """It asks for no resources, so it runs on a full node too, and sees all of its GPUs."""
    task: Any = ray.remote(lambda node: function(node))
    calls = [
        task.options(
            num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(it.id, soft=False)
        ).remote(it)
        for it in nodes
    ]
    return list(fetch(calls))
