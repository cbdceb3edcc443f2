"""Trains the same booster in each way that is named, and saves it as WAY-RANK.ubj.

bare    gives the context no arguments
given   passes the DMLC_* variables as arguments
own     as bare, but rank 0 first starts XGBoost's tracker where the variables say
shared  ignores them: rank 0 starts XGBoost's tracker, and shares its address
"""

import inspect
import json
import os
import pickle
import sys

import numpy
import xgboost
from xgboost.tracker import RabitTracker

import rankrun

RANK, WORLD_SIZE = rankrun.rank(), rankrun.world_size()
# The probe wraps this function, which must still pass for XGBoost's own.
assert pickle.loads(pickle.dumps(xgboost.collective.init)) is xgboost.collective.init
assert "XGCommunicatorInit" in inspect.getsource(xgboost.collective.init)


def train(way, **arguments):
    rows = numpy.random.default_rng(RANK).normal(size=(100 + RANK, 4))
    with xgboost.collective.CommunicatorContext(**arguments):
        assert xgboost.collective.get_rank() == RANK
        assert xgboost.collective.get_world_size() == WORLD_SIZE
        matrix = xgboost.DMatrix(rows, rows[:, 0] * rows[:, 1] + RANK)
        booster = xgboost.train({"nthread": 1}, matrix, 3, evals=[(matrix, way)])
    booster.save_model(f"{way}-{RANK}.ubj")


def start_tracker(host, port):
    if RANK == 0:
        tracker = RabitTracker(WORLD_SIZE, host, port, sortby="task")
        tracker.start()
        return tracker


for way in sys.argv[1:]:
    host, port = os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"])
    task, tracker = os.environ["DMLC_TASK_ID"], None
    assert (int(task), int(os.environ["DMLC_NUM_WORKER"])) == (RANK, WORLD_SIZE)
    if way == "given":
        train(way, dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=task)
    elif way == "shared":
        tracker = start_tracker(os.environ["MASTER_ADDR"], 0)
        shared = rankrun.broadcast(tracker and json.dumps(tracker.worker_args()).encode())
        train(way, dmlc_task_id=task, **json.loads(shared))
    else:
        if way == "own":
            tracker = start_tracker(host, port)
            rankrun.barrier()
        train(way)
    if tracker:
        tracker.wait_for()
