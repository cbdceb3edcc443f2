"""What a script can find out about the things that the probe replaces.

Import it before PyTorch, and call facts() after the first optimizer step.
"""

import copy
import datetime
import importlib.machinery
import importlib.util
import inspect
import pickle
import sys

TORCH_LOADER = importlib.util.find_spec("torch").loader


def outcome(question, *arguments):
    try:
        return str(question(*arguments))
    except Exception as problem:
        return f"{type(problem).__name__}: {problem}".split(" at 0x")[0]


def survives_pickling(function):
    return pickle.loads(pickle.dumps(function)) == function


def describe(function):
    return [function.__name__, function.__module__, function.__doc__, *(
        outcome(question, function) for question in (
            inspect.signature, inspect.getsource, inspect.isbuiltin, inspect.ismethod,
            lambda each: inspect.isbuiltin(inspect.unwrap(each)),
            lambda each: outcome(survives_pickling, each).split(":")[0]))]


# Taken early, because init_process_group sets a hook of its own.
HOOK_FACTS = [sys.excepthook is sys.__excepthook__, outcome(inspect.signature, sys.excepthook),
              outcome(survives_pickling, sys.excepthook)]


def facts():
    import torch
    import torch.distributed as dist

    class Overriding(dist.Work):
        def wait(self, timeout):
            return super().wait(timeout)

    class Inheriting(dist.Work):
        pass

    loader = torch.utils.data.DataLoader
    ddp = torch.nn.parallel.DistributedDataParallel
    rendezvous = sys.modules["torch.distributed.rendezvous"]
    return {
        "waits": [outcome(kind().wait, datetime.timedelta(milliseconds=1))
                  for kind in (dist.Work, Overriding, Inheriting)],
        "functions": [describe(function) for function in (
            dist.Work.wait, Inheriting().wait, dist._broadcast_coalesced, loader.__iter__,
            ddp._distributed_broadcast_coalesced, rendezvous._create_c10d_store)],
        "excepthook": HOOK_FACTS,
        "loader": [isinstance(TORCH_LOADER, importlib.machinery.SourceFileLoader),
                   outcome(lambda: copy.deepcopy(TORCH_LOADER).path),
                   type(torch.__loader__).__name__],
    }
