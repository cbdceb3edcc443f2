"""JAX as its manual writes it. With "raise" or "hang", rank 1 does that after some steps."""

import sys

import jax
import jax.numpy as jnp
from jax._src.distributed import global_state
from jax.experimental import multihost_utils

import outcome
import rankrun

jax.distributed.initialize()
weights = jnp.zeros(())
for step in range(5):
    if step == 3 and outcome.RANK == 1 and sys.argv[1:] == ["raise"]:
        raise ValueError("batch is empty")
    if step == 3 and outcome.RANK == 1 and sys.argv[1:] == ["hang"]:
        outcome.wait_for_ever()
    weights += multihost_utils.process_allgather(jnp.array(outcome.RANK + 1.0)).mean()
    if sys.argv[1:] == ["hang"]:
        rankrun.progress()
outcome.record("jax", world=jax.process_count(), index=jax.process_index(),
               weights=float(weights), devices=jax.device_count(),
               visible=jax.config.read("jax_cuda_visible_devices"),
               coordinator=global_state.coordinator_address)
outcome.lose_a_node_once()
