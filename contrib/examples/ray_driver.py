"""A driver for ray_cluster.py, which runs one task on each node of the cluster."""
import socket

import ray

ray.init()
host_name = ray.remote(lambda: socket.gethostname())
tasks = [host_name.options(resources={f"node:{node['NodeManagerAddress']}": 0.01}).remote()
         for node in ray.nodes()]
print("tasks ran on", *sorted(ray.get(tasks)))
