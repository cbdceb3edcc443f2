"""JAX as its manual writes it. With "raise", "exit" or "hang", rank 1 does that at a step."""

import os
import sys
import time

import jax
import jax.numpy as jnp
from jax._src.distributed import global_state
from jax.experimental import multihost_utils

import outcome
import rankrun


class SlowLog:
    """Like a file on a slow disk, this is written out only as Python exits."""

    def __del__(self, sleep=time.sleep, write=os.write):
        sleep(2)
        write(1, b"the log is complete\n")


def train(fault):
    weights = jnp.zeros(())
    for step in range(5):
        if step == 3 and outcome.RANK == 1 and fault == "raise":
            # Python frees what sys holds last of all, and so later than JAX's arrays.
            sys.slow_log = SlowLog()
            raise ValueError("batch is empty")
        if step == 3 and outcome.RANK == 1 and fault == "exit":
            sys.exit(7)
        if step == 3 and outcome.RANK == 1 and fault == "hang":
            outcome.wait_for_ever()
        weights += multihost_utils.process_allgather(jnp.array(outcome.RANK + 1.0)).mean()
        if fault == "hang":
            rankrun.progress()
    return float(weights)


jax.distributed.initialize()
outcome.record("jax", weights=train(sys.argv[1] if sys.argv[1:] else None),
               world=jax.process_count(), index=jax.process_index(), devices=jax.device_count(),
               visible=jax.config.read("jax_cuda_visible_devices"),
               coordinator=global_state.coordinator_address)
outcome.lose_a_node_once()
