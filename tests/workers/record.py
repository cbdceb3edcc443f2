"""Writes down what this worker was given, for the test to read."""

import json
import os
import sys

STEM = os.path.abspath(f"worker-{os.urandom(6).hex()}")


def record(**extra):
    facts = {
        "env": dict(os.environ), "args": sys.argv[1:], "host": os.uname().nodename,
        "pid": os.getpid(), "uid": os.getuid(), **extra,
    }
    with open(STEM + ".part", "w") as file:
        json.dump(facts, file)
    os.rename(STEM + ".part", STEM + ".record")


if __name__ == "__main__":
    record()
