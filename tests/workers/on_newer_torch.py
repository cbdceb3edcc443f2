"""Runs a framework's script on a PyTorch for which that framework cannot be installed yet.

The arguments are the framework's site-packages, the script and its arguments. Rank 1 is out of
step at the very end, which shows that the collectives were being compared.
"""

import runpy
import sys

import torch
import torch.distributed as dist

sys.path.append(sys.argv[1])
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
dist.all_reduce(torch.zeros(77, dtype=torch.int32 if dist.get_rank() == 1 else torch.float32))
dist.barrier()
