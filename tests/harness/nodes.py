"""Starts one launcher for each node of a run."""

from .ports import free_port


def start_static(box, arguments, count=2, hosts=None, address=None):
    """On loopback, unless hosts are given. NODE in the arguments is the node rank."""
    address = address or (hosts[0].address if hosts else "127.0.0.1")
    flags = f"--nnodes {count} --master-addr {address} --master-port {free_port()}"
    return [
        box.start(f"rankrun {flags} --node-rank {node} "
                  + arguments.replace("NODE", str(node)), on=hosts and hosts[node])
        for node in range(count)]


def step_variables(node, count, node_list, job=4711):
    """What Slurm gives a task of a step that has one on each node."""
    variables = {
        "JOB_ID": job, "STEP_ID": 0, "NODEID": node, "PROCID": node, "LOCALID": 0,
        "NNODES": count, "JOB_NUM_NODES": count, "NTASKS": count,
        "STEP_NUM_NODES": count, "STEP_NUM_TASKS": count, "GTIDS": node,
        "STEP_TASKS_PER_NODE": f"1(x{count})", "STEP_NODELIST": node_list,
    }
    return {f"SLURM_{name}": str(value) for name, value in variables.items()}


def all_exit(launchers, code, **options):
    __tracebackhide__ = True
    for launcher in launchers:
        launcher.exits(code, **options)
    return launchers
