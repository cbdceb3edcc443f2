"""Takes a step, spends some seconds in each named phase, and takes another."""

import atexit
import os
import sys
import threading
import time

import torch

SECS = float(sys.argv[1])
model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def for_a_while():
    end = time.monotonic() + SECS
    while time.monotonic() < end:
        yield


def step():
    model(torch.ones(64)).sum().backward()
    optimizer.step()


def evaluate():
    with torch.no_grad():
        for _ in for_a_while():
            model(torch.ones(4096, 64))


def evaluate_slow_data():
    class Slow(torch.utils.data.IterableDataset):
        def __iter__(self):
            return (time.sleep(0.1) or 0 for _ in for_a_while())

    list(torch.utils.data.DataLoader(Slow()))


def pause_between_batches():
    for _ in zip(torch.utils.data.DataLoader(range(10000)), for_a_while()):
        time.sleep(0.2)


def score_in_python():
    return sum(len(sorted(range(1000), key=str)) for _ in for_a_while())


def save():
    class Slow:
        def __reduce__(self):
            time.sleep(SECS)
            return int, ()

    torch.save(Slow(), "checkpoint.pt")


def write():
    with open(os.devnull, "wb", buffering=0) as file:
        for _ in for_a_while():
            file.write(bytes(100000))
            time.sleep(0.05)


def read():
    with open("/dev/zero", "rb", buffering=0) as file:
        for _ in for_a_while():
            file.read(400000)
            time.sleep(0.05)


def in_thread(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join()


def evaluate_in_thread():
    in_thread(evaluate)


def wait_for_monitor():
    def monitor():
        while True:
            with open("/dev/zero", "rb", buffering=0) as file:
                file.read(20000)
            time.sleep(0.1)

    in_thread(monitor)


def compile():
    def slow_backend(graph, inputs):
        time.sleep(SECS)
        return graph

    torch.compile(model, backend=slow_backend)(torch.ones(64))


def exit_slowly():
    class Heavy:
        def __del__(self, now=time.monotonic, seconds=SECS):
            end = now() + seconds
            while now() < end:
                pass
            print("torn down", flush=True)

    sys.modules["__main__"].heavy = Heavy()


def hang_at_exit():
    atexit.register(time.sleep, 900)


def spin():
    while True:
        pass


for phase in sys.argv[2:]:
    step()
    print(phase, flush=True)
    globals()[phase]()
step()
