"""Carries out the orders in its arguments, records itself, and awaits more.

An order is a function's name and its arguments, as in exit:42 or count:USR1:USR2.
Left alone, a puppet outlives every timeout of the tests.
"""

import ctypes
import os
import select
import signal
import sys
import time

from record import STEM, record

LIFETIME_SECS = 900
POLL_SECS = 0.05
CALL_STEPS = 11
facts = {}
connections = []


def signals_named(names):
    return [signal.Signals["SIG" + name] for name in names]


def count(*names):
    """Survives these signals, and writes down each delivery."""
    for number in signals_named(names):
        signal.signal(number, lambda *_: None)


def remove_handler(name):
    """The barrier lets the launcher see the earlier orders' effects first."""
    import rankrun
    rankrun.barrier()
    signal.signal(*signals_named([name]), signal.SIG_DFL)


def exit_on(*names):
    for number in signals_named(names):
        signal.signal(number, lambda *_: os._exit(0))


def child(*traits):
    """Starts a process. A stubborn one needs SIGKILL; a detached one has no parent."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        signal.set_wakeup_fd(-1)
        for number in signals_named(["TERM", "INT", "HUP"]):
            signal.signal(number, signal.SIG_IGN if "stubborn" in traits else signal.SIG_DFL)
        if "detached" in traits:
            os.setsid()
            if os.fork() != 0:
                os._exit(0)
        os.write(writer, str(os.getpid()).encode())
        time.sleep(LIFETIME_SECS)
        os._exit(0)
    facts["child_pid"] = int(os.read(reader, 32))


def leave_orphan():
    os.system("(exit 9) &")
    say("orphaned")


def say(text):
    os.write(1, f"{text}\n".encode())


def progress(times="1"):
    import rankrun
    for _ in range(int(times)):
        rankrun.progress()


def train(windows, own_us, step_us="20000"):
    """Says what the probe would, of so many windows of 20 steps."""
    from rankrun._call import Connection
    if not connections:
        connections.append(Connection())
    for _ in range(int(windows)):
        connections[0].send(CALL_STEPS, 20, f"{own_us} {step_us}".encode())


def sleep_long():
    time.sleep(LIFETIME_SECS)


def exit(code):
    sys.exit(int(code))


def kill(name):
    os.kill(os.getpid(), *signals_named([name]))


def fail(message):
    raise ValueError(message)


def segfault():
    ctypes.string_at(0)


def hoard_memory():
    hoard = []
    for _ in range(1024):
        hoard.append(b"x" * (1 << 20))
    sys.exit("a gigabyte went unpunished")


def obey(order):
    name, *arguments = order.split(":")
    globals()[name](*arguments)


def main():
    # Python merges signals that come close together; the wakeup pipe does not.
    deliveries, wakeup = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for order in sys.argv[1:]:
        obey(order)
    with open(STEM + ".orders", "w+") as orders, open(STEM + ".signals", "w") as log:
        record(**facts)
        deadline = time.monotonic() + LIFETIME_SECS
        while time.monotonic() < deadline:
            if select.select([deliveries], [], [], POLL_SECS)[0]:
                for number in os.read(deliveries, 64):
                    print(signal.Signals(number).name[3:], file=log, flush=True)
            for order in orders.readlines():
                obey(order.strip())


if __name__ == "__main__":
    main()
