"""Notes what PyTorch does in a forked worker."""

import ctypes
import json
import os
import sys

import numpy
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset


class Squares(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index * index


def main():
    facts = {
        "seed": torch.initial_seed(), "numpy": numpy.random.random(),
        "threads": torch.get_num_threads(), "importer": int(os.environ["IMPORTED_BY"]),
    }
    # The probe must see to this, though PyTorch was there first.
    os.environ["MASTER_PORT"] = "29777"
    dist.init_process_group("gloo")
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total)
    facts["sum"] = total.item()
    dist.barrier()
    dist.destroy_process_group()
    if os.environ["RANK"] == "0":
        for method in sys.argv[1:]:
            loader = DataLoader(Squares(), num_workers=1, multiprocessing_context=method)
            facts[method] = [batch.item() for batch in loader]
    # This is left for C's exit() to flush.
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    file = libc.fopen(b"facts.%s.json" % os.environb[b"RANK"], b"w")
    libc.fputs(json.dumps(facts).encode(), ctypes.c_void_p(file))


if __name__ == "__main__":
    main()
