"""One test's folder, environment and processes."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

from .isolation import USER_ID, as_user
from .process import Process, process_state
from .waiting import TIMEOUT_SECS, wait_until
from .workers import Worker

SOURCE = Path(__file__).resolve().parents[2]
WORKERS = SOURCE / "tests/workers"


class Sandbox:
    """The folder holds a copy of tests/workers: the checkout may be private."""

    def __init__(self, folder, prefix):
        self.dir = folder / "work"
        self.tmp = folder / "tmp"
        self._captures = folder / "captures"
        self._examples = prefix / "share/doc/rankrun/examples/jobs"
        self._processes = []
        self._numbers = itertools.count()
        shutil.copytree(WORKERS, self.dir, ignore=shutil.ignore_patterns("__pycache__"))
        self.tmp.mkdir()
        self._captures.mkdir()
        for path in self.dir, self.tmp, *self.dir.iterdir():
            os.chown(path, USER_ID, -1)
        self.dir.chmod(0o755)
        self.env = {
            "PATH": f"{prefix}/bin:{prefix}/sbin:/usr/bin:/bin",
            "HOME": str(self.dir), "PWD": str(self.dir), "TMPDIR": str(self.tmp),
            "USER": "alice", "LANG": "C.UTF-8",
            # The prefix may be /usr, whose site config is this machine's own.
            "RANKRUN_SITE_CONFIG": "off",
            # Every descendant inherits this, which is how strays are found.
            "TEST_SANDBOX": str(folder),
        }

    def __truediv__(self, name):
        return self.dir / name

    def write(self, name, text):
        """Makes a file of the user's, executable if it starts with #!."""
        path = self.dir / name
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir()
                os.chown(folder, USER_ID, -1)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
        os.chown(path, USER_ID, -1)
        return path

    def write_site_config(self, text):
        """Makes this the site's rankrun.yaml for all later commands, and returns its path."""
        self.env["RANKRUN_SITE_CONFIG"] = str(self.write("site.yaml", text))
        return self.env["RANKRUN_SITE_CONFIG"]

    def other_home(self, name="home", uid=USER_ID):
        """The variables of a user who does not share the test's home, or its key."""
        (self.dir / name).mkdir(exist_ok=True)
        os.chown(self.dir / name, uid, -1)
        return {"HOME": str(self.dir / name)}

    def copy_examples(self):
        for example in self._examples.iterdir():
            self.write(example.name, example.read_text())

    def start(self, command, env=None, on=None, under=(), uid=USER_ID, **options):
        """Starts a command, given as a list or as words quoted the shell's way.

        on is a host of the network or the cluster; under is a command prefix
        that runs before root is given up. Other options go to Popen.
        """
        argv = shlex.split(command) if isinstance(command, str) else command
        argv = [str(word) for word in argv]
        enter = on.command_prefix(self.dir, uid) if on else as_user(uid)
        process = Process(
            [*map(str, under), *enter, *argv], shlex.join(argv),
            self._captures / str(next(self._numbers)),
            cwd=self.dir, env={**self.env, **(env or {})}, **options)
        self._processes.append(process)
        return process

    def run(self, command, code=0, timeout=TIMEOUT_SECS, **options):
        """Runs a command to its end, which must be the given exit code."""
        __tracebackhide__ = True
        return self.start(command, **options).exits(code, timeout)

    def drop_transcript(self, process):
        """Leaves a command that has ended out of a failure's report, as one of many alike."""
        self._processes.remove(process)

    def workers(self, count=0):
        """The workers that have started, by rank, once there are count or more."""
        __tracebackhide__ = True

        def records():
            return list(self.dir.glob("*.record"))

        def anything_runs():
            return any(process.running for process in self._processes)

        wait_until(lambda: len(records()) >= count or not anything_runs(),
                   f"{count} workers")
        workers = sorted(map(Worker, records()), key=lambda worker: worker.rank)
        assert len(workers) >= count, f"only {workers} started"
        return workers

    def forget_workers(self):
        for record in self.dir.glob("*.record"):
            record.unlink()

    def wait_for_file(self, name):
        __tracebackhide__ = True
        wait_until((self.dir / name).exists, name)
        return self.dir / name

    def json(self, name):
        return json.loads((self.dir / name).read_text())

    def survivors(self):
        """The command line of each live process that the test caused, by pid."""
        marker = f"TEST_SANDBOX={self.env['TEST_SANDBOX']}".encode()
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (marker in (entry / "environ").read_bytes().split(b"\0")
                        and process_state(entry.name)):
                    words = (entry / "cmdline").read_bytes().split(b"\0")
                    found[int(entry.name)] = os.fsdecode(b" ".join(words))
        return found

    def assert_no_process_left(self):
        __tracebackhide__ = True
        try:
            wait_until(lambda: not self.survivors(), "every process to end", 10)
        except AssertionError:
            raise AssertionError(f"still running: {self.survivors()}") from None

    def start_daemon(self, flags="", listen="127.0.0.1:0", **options):
        """Starts rendezvousd; its address is in the result's endpoint."""
        daemon = self.start(f"rendezvousd --listen {listen} {flags}", **options)
        daemon.endpoint = daemon.says(r"^rendezvousd: listening on (\S+:\d+)$")[1]
        return daemon

    def listening_ports(self):
        """(address, port) of each TCP listener that the test's processes hold."""
        pids = self.survivors()
        table = self.run("ss -Hltnp").out
        return [
            (address.strip("[]"), int(port)) for address, port, pid
            in re.findall(r"^(?:\S+ +){3}(\S+):(\d+) .*?pid=(\d+)", table, re.MULTILINE)
            if int(pid) in pids
        ]

    def close(self):
        def kill_survivors():
            pids = self.survivors()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        # pytest shows this only where the test has failed.
        for process in self._processes:
            print(process.transcript())
            process.popen.kill()
            process.popen.wait()
        self._processes.clear()
        wait_until(kill_survivors, "the test's processes to die")
