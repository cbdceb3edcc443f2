"""Uses MASTER_ADDR as scripts do: in a URL, and to reach a port that rank 0 opens itself."""

import os
import socket

import torch
import torch.distributed as dist

OWN_PORT = 23456

rank, master = int(os.environ["RANK"]), os.environ["MASTER_ADDR"]
if rank == 0:
    listener = socket.create_server(("", OWN_PORT), family=socket.AF_INET6, dualstack_ipv6=True)
dist.init_process_group("gloo", f"tcp://{master}:{os.environ['MASTER_PORT']}",
                        rank=rank, world_size=int(os.environ["WORLD_SIZE"]))
socket.create_connection((master, OWN_PORT), timeout=20).close()

total = torch.tensor([rank + 1])
dist.all_reduce(total)
os.write(1, f"sum {total.item()}\n".encode())
dist.barrier()
dist.destroy_process_group()
