"""daemon.py RENDEZVOUSD: measures the daemon's memory under many runs."""

import re
import subprocess
import sys
import time
from pathlib import Path

from harness.isolation import IS_ROOT, isolate_network
from harness.protocol import allow_many_sockets, start_run

RUNS = 1000
MEMBERS = 8
TOKEN = "the benchmark's own"


def peak_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^VmHWM:\s+(\d+)", status, re.M)[1]) / 1024


def main():
    if IS_ROOT:
        isolate_network()
    allow_many_sockets()
    daemon = subprocess.Popen([sys.argv[1], "--listen=127.0.0.1:0"], text=True,
                              env={"RANKRUN_TOKEN": TOKEN}, stderr=subprocess.PIPE)
    try:
        endpoint = daemon.stderr.readline().split()[-1]
        idle_mib, start = peak_mib(daemon.pid), time.perf_counter()
        runs = [start_run(endpoint, f"run{number}", MEMBERS, TOKEN) for number in range(RUNS)]
        seconds = time.perf_counter() - start
        # An echo from each shows that the daemon still holds them all.
        for members in runs:
            for member in members:
                member.send(type="heartbeat")
                member.receive("heartbeat")
        print(f"rendezvousd, peak resident MiB: {idle_mib:.1f} idle, {peak_mib(daemon.pid):.1f} "
              f"with {RUNS} runs of {MEMBERS} members, formed in {seconds:.1f} s")
    finally:
        daemon.terminate()
        daemon.wait()


if __name__ == "__main__":
    main()
