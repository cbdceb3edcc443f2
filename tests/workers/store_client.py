"""A worker that tries every operation of PyTorch's TCPStore client.

Each rank keeps to keys of its own, so any number may run at once.
"""
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import torch
import torch.distributed as dist

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
RANK = int(os.environ.get("RANK", 0))
WORLD_SIZE = int(os.environ.get("WORLD_SIZE", 1))
TIMEOUT = timedelta(seconds=60)
MOMENT = timedelta(milliseconds=50)
MAX_VALUE_BYTES = 8 << 20


def connect():
    return dist.TCPStore(os.environ["MASTER_ADDR"],
                         int(os.environ["MASTER_PORT"]), timeout=TIMEOUT)


def assert_raises(kind, call, *args):
    try:
        call(*args)
    except kind:
        return
    raise AssertionError(f"{call.__name__}{args} did not raise")


def check_set_and_get(store, key):
    for value in (b"text", b"", bytes(range(256)), b"x" * MAX_VALUE_BYTES):
        store.set(key, value)
        assert store.get(key) == value


def check_add(store, key):
    assert store.add(key, 5) == 5
    assert store.add(key, -17) == -12
    assert store.get(key) == b"-12"


def check_compare_set(store, key):
    assert store.compare_set(key, "guess", "a") == b"guess"
    assert store.compare_set(key, "", "a") == b"a"
    assert store.compare_set(key, "guess", "b") == b"a"
    assert store.compare_set(key, "a", "b") == b"b"


def check_num_keys(store, key):
    store.set(key, "")
    before = store.num_keys()
    store.set(key + "/more", "")
    assert store.num_keys() == before + 1


def check_wait(store, key):
    waiter = connect()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(waiter.wait, [key + "/a", key + "/b"])
        store.set(key + "/a", "1")
        store.add(key + "/b", 2)
        waiting.result()
    assert waiter.get(key + "/b") == b"2"


def check_timeout(store, key):
    assert_raises(RuntimeError, store.wait, [key + "/never"], MOMENT)
    assert store.add(key, 1) == 1


def check_dropped_client(store, key):
    store.set(key, "text")
    assert_raises(RuntimeError, connect().add, key, 1)
    assert store.get(key) == b"text"


def check_delete(store, key):
    store.set(key, "1")
    if VERSION < (2, 1):
        assert_raises(RuntimeError, store.delete_key, key)
        assert connect().get(key) == b"1"
    else:
        assert store.delete_key(key)
        assert not store.delete_key(key)


def check_presence(store, key):
    assert not store.check([key])
    store.set(key, "")
    assert store.check([key])
    assert not store.check([key, key + "/never"])


def check_append(store, key):
    store.append(key, "ab")
    store.append(key, "cd")
    assert store.get(key) == b"abcd"


def check_multi(store, key):
    keys = [f"{key}/{i}" for i in range(1000)]
    store.multi_set(keys, keys)
    assert store.multi_get(keys) == [name.encode() for name in keys]


def check_clone(store, key):
    store.set(key, "shared")
    assert store.clone().get(key) == b"shared"


def check_queue(store, key):
    assert_raises(dist.QueueEmptyError, store.queue_pop, key, False)
    store.queue_push(key, "first")
    store.queue_push(key, "second")
    assert store.queue_len(key) == 2
    assert store.queue_pop(key) == b"first"
    assert store.queue_pop(key) == b"second"
    with ThreadPoolExecutor() as pool:
        popping = pool.submit(connect().queue_pop, key)
        store.queue_push(key, "third")
        assert popping.result() == b"third"
    assert store.queue_len(key) == 0


def check_list_keys(store, key):
    store.set(key, "")
    store.queue_push(key + "/queue", "")
    assert [name for name in store.list_keys() if key in name] == [key]


def check_barrier(store, key):
    assert_raises(RuntimeError, store.barrier, key, 3, MOMENT)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(connect().barrier, key, 3, TIMEOUT)
        store.barrier(key, 3, TIMEOUT)
        other.result()
    assert store.get(key) == b"3"


def checks_for_this_pytorch():
    checks = [check_set_and_get, check_add, check_compare_set, check_num_keys,
              check_wait, check_timeout, check_dropped_client, check_delete]
    if VERSION >= (2, 2):
        checks.append(check_append)
    by_method = {"check": check_presence, "multi_set": check_multi,
                 "clone": check_clone, "queue_push": check_queue,
                 "list_keys": check_list_keys, "barrier": check_barrier}
    return checks + [check for method, check in by_method.items()
                     if hasattr(dist.TCPStore, method)]


def main():
    turns = connect()
    # One rank at a time, because num_keys counts the keys of all.
    if RANK > 0:
        turns.wait([f"finished/{RANK - 1}"], TIMEOUT * WORLD_SIZE)
    checks = checks_for_this_pytorch()
    for check in checks:
        check(connect(), f"rank{RANK}/{check.__name__}")
    turns.add(f"finished/{RANK}", 1)
    print(f"rank {RANK}: {len(checks)} checks passed on {torch.__version__}")


if __name__ == "__main__":
    main()
