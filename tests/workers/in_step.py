"""Four ranks use collectives in many healthy ways, and rank 0 prints the results as JSON.

The last call has another dtype on rank 2. That shows that all before it were compared.
"""

import json

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint as checkpoint
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.distributed.algorithms.join import Join
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
torch.manual_seed(0)


def make_model():
    return torch.nn.Sequential(torch.nn.Linear(6, 7), torch.nn.Tanh(), torch.nn.Linear(7, 6))


def train(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(torch.ones(2 + rank, 6)).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


def ddp():
    return train(DistributedDataParallel(torch.nn.Sequential(
        make_model(), torch.nn.BatchNorm1d(6)), find_unused_parameters=True))


def collectives_in_callbacks():
    model = DistributedDataParallel(make_model())
    model.register_comm_hook(powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2),
                             powerSGD_hook.powerSGD_hook)
    return train(model, 4)


def join():
    model = DistributedDataParallel(make_model())
    with Join([model]):
        return train(model, 1 + rank)


def fsdp2():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("a", "b"))
    model = fully_shard(make_model(), mesh=mesh)
    loss = train(model)
    checkpoint.save(model.state_dict(), checkpoint_id="saved")
    return loss


def dtensor():
    uneven = distribute_tensor(torch.randn(7, 5), init_device_mesh("cpu", (world,)), [Shard(0)])
    return (uneven @ uneven.T).redistribute(placements=[Shard(1)]).full_tensor().sum().item()


def pipeline():
    stage = PipelineStage(make_model(), rank, world, torch.device("cpu"))
    schedule = Schedule1F1B(stage, 4, loss_fn=torch.nn.functional.mse_loss)
    for _ in range(2):
        schedule.step(*[torch.ones(4, 6)] * (rank == 0),
                      target=torch.ones(4, 6) if rank == world - 1 else None)
    return sum(each.grad.sum().item() for each in stage.submod.parameters())


def subgroups():
    pair, _ = dist.new_subgroups(2)
    value = torch.ones(1 + rank // 2)
    for _ in range(1 + rank // 2):
        dist.all_reduce(value, group=pair)
    # Asynchronous calls in two groups may come in either order.
    groups = [pair, None][::1 if rank % 2 else -1]
    for work in [dist.all_reduce(torch.ones(3), group=each, async_op=True) for each in groups]:
        work.wait()
    return value.tolist()


def send_and_recv():
    value = torch.ones(3)
    for other in range(1, world):
        if rank == 0:
            dist.recv(value, other)
        elif rank == other:
            dist.send(value * rank, 0)
    return value.tolist()


def uneven_all_to_all():
    received = torch.empty(sum(range(world)))
    dist.all_to_all_single(received, torch.ones(rank * world), list(range(world)), [rank] * world)
    return received.tolist()


def objects():
    gathered, one = [None] * world, ["x" * 100 if rank == 1 else None]
    dist.all_gather_object(gathered, "x" * rank)
    dist.broadcast_object_list(one, 1)
    dist.gather_object("x" * rank, gathered if rank == 0 else None)
    dist.scatter_object_list(one, gathered if rank == 0 else None)
    return gathered, one


def different_lines_and_views():
    if rank != 0:
        dist.barrier()
    if rank == 0:
        dist.barrier()
    value = torch.ones(6) if rank == 0 else torch.zeros(2, 3)
    dist.broadcast(value, 0)
    dist.all_reduce(torch.tensor(1.0) if rank else torch.ones(1))
    dist.monitored_barrier()
    return value.tolist()


def compiled():
    def with_collectives(value):
        dist.all_reduce(value, async_op=True).wait()
        return functional.all_reduce(value.sin(), "sum", dist.group.WORLD).cos()

    loss = train(torch.compile(DistributedDataParallel(make_model()), backend="aot_eager"))
    value = torch.compile(with_collectives, backend="aot_eager")(torch.ones(2))
    counters = torch._dynamo.utils.counters
    return loss, value.tolist(), counters["frames"], sum(counters["graph_break"].values())


results = {part.__name__: part() for part in (
    ddp, collectives_in_callbacks, join, fsdp2, dtensor, pipeline, subgroups, send_and_recv,
    uneven_all_to_all, objects, different_lines_and_views, compiled)}
if rank == 0:
    print(json.dumps(results), flush=True)
dist.all_reduce(torch.ones(77, dtype=torch.int32 if rank == 2 else torch.float32))
dist.destroy_process_group()
