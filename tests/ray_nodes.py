"""A Ray cluster of three nodes. Each line on stdin kills a worker node and adds another."""

import sys

from ray.cluster_utils import Cluster

MEMORY = {"object_store_memory": 200 << 20}

# Jobs go through the agent, whose default port another Ray on this machine may hold.
head = {
    "dashboard_agent_listen_port": int(sys.argv[2]),
    "num_cpus": 0,
    "dashboard_host": "127.0.0.1",
    "dashboard_port": int(sys.argv[1]),
}
cluster = Cluster(
    initialize_head=True, head_node_args={**head, **MEMORY, "include_dashboard": True}
)
workers = [cluster.add_node(num_cpus=1, num_gpus=1, **MEMORY) for _ in range(2)]
print("nodes are up", flush=True)
for _ in sys.stdin:
    cluster.remove_node(workers.pop(0), allow_graceful=False)
    workers.append(cluster.add_node(num_cpus=1, num_gpus=1, **MEMORY))
    print("nodes are up", flush=True)
