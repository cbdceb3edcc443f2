"""Have Lightning's Trainer save and exit at --checkpoint-signal, and resume after the requeue.

Lightning has such a handler only where Slurm starts each rank. Like that one, we write an "hpc"
checkpoint in default_root_dir. But Lightning loads such a file in every later fit and test, in
place of the model that the script has given. So only the script's first fit writes one, and
moves it out of the way when it has finished. All other files go into a folder for this job.
"""
import functools
import hashlib
import itertools
import os
import signal
import sys
import threading

import fsspec  # type: ignore

from ..link import BROADCAST, CHECKPOINT_IS_DUE, ask
from . import CHECKPOINT_SIGNAL, JOB_ID, env_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The position of ckpt_path among the arguments of Trainer.fit, after self.
CKPT_PATH_POSITION = 4


class CheckpointFiles:
    """Where one call of fit saves. Its number tells it from the script's other calls."""

    def __init__(self, trainer: "Any", fit_number: int, given_path: "Any") -> None:
        self.trainer = trainer
        self.is_first_fit = fit_number == 1
        self.given_path = given_path
        self.root = str(trainer.default_root_dir)
        self.filesystem = fsspec.core.url_to_fs(self.root)[0]
        self.job_folder = f"{self.root}/rankrun_job_{JOB_ID}"
        # A job may run several scripts, so the file's name holds a hash of the command. Ranks may
        # differ in their arguments, so all of them take one rank's hash.
        command = ask(BROADCAST, hashlib.sha256(ascii(sys.argv).encode()).hexdigest()[:8])
        self.own_path = f"{self.job_folder}/{command}_fit_{fit_number}.ckpt"

    def list_hpc_checkpoints(self) -> "list[str]":
        if not self.is_first_fit or not self.filesystem.isdir(self.root):
            return []
        return [path for path in self.filesystem.ls(self.root, detail=False)
                if os.path.basename(path).startswith("hpc_ckpt_")]

    def find_path_to_resume(self) -> "str | None":
        if self.given_path is not None:
            return None
        if self.filesystem.exists(self.own_path):
            return self.own_path
        # Lightning finds these only where it sees Slurm's variables, which a container may hide.
        return "hpc" if self.list_hpc_checkpoints() else None

    def save_unfinished(self) -> str:
        callback = self.trainer.checkpoint_callback
        if self.given_path == "last" and callback:
            # Lightning takes the newest of the files whose names begin in this way.
            path = (f"{callback.dirpath}/{callback.CHECKPOINT_NAME_LAST}-at-signal"
                    f"{callback.FILE_EXTENSION}")
        elif self.is_first_fit and not self.filesystem.exists(self.own_path):
            path = self.trainer._checkpoint_connector.hpc_save_path(self.root)
        else:
            path = self.own_path
        self.trainer.save_checkpoint(path)
        return path

    def save_finished(self) -> None:
        """If the job is requeued once more, this fit need not start from the beginning."""
        self.trainer.save_checkpoint(self.own_path)
        if self.trainer.is_global_zero:
            for path in self.list_hpc_checkpoints():
                self.filesystem.mv(path, f"{self.job_folder}/{os.path.basename(path)}",
                                   recursive=True)
        self.trainer.strategy.barrier()


class SaveAtSignal:
    """The hooks of a Callback. The signal reaches the ranks at different steps, so they vote."""

    is_signalled = False

    def __init__(self, files: CheckpointFiles, has_resumed: bool) -> None:
        self.files = files
        self.has_checkpoint = has_resumed
        # A handler of the script's wins, also one that it sets later.
        if (signal.getsignal(CHECKPOINT_SIGNAL) == signal.SIG_DFL
                and threading.current_thread() is threading.main_thread()):
            signal.signal(CHECKPOINT_SIGNAL, self.handle)

    @staticmethod
    def handle(*_: "Any") -> None:
        SaveAtSignal.is_signalled = True

    def on_train_start(self, trainer: "Any", module: "Any") -> None:
        self.step = trainer.global_step
        # Lightning adds its own handler to ours for TERM, and that one exits without saving.
        if self.handle in getattr(signal.getsignal(CHECKPOINT_SIGNAL), "signal_handlers", ()):
            signal.signal(CHECKPOINT_SIGNAL, self.handle)

    def on_train_batch_end(self, trainer: "Any", *_: "Any") -> None:
        # Between two optimizer steps, the gradients that have accumulated would be lost.
        if trainer.global_step == self.step:
            return
        self.step = trainer.global_step
        vote = trainer.strategy.reduce_boolean_decision
        if not vote(self.is_signalled, all=True):
            return
        SaveAtSignal.is_signalled = False
        path = self.files.save_unfinished()
        self.has_checkpoint = True
        # After a USR1 that someone has sent by hand, nothing would start the job again.
        must_exit = vote(CHECKPOINT_SIGNAL not in (signal.SIGUSR1, signal.SIGUSR2)
                         or ask(CHECKPOINT_IS_DUE, "") == "yes", all=False)
        if trainer.is_global_zero:
            sys.stderr.write(f"rankrun: Lightning has saved step {self.step} in {path}, and "
                             f"{'exits' if must_exit else 'trains on'}\n")
        if must_exit:
            # The rest of the script would take the model for a finished one.
            raise SystemExit(0)

    def on_train_end(self, trainer: "Any", module: "Any") -> None:
        if trainer.strategy.reduce_boolean_decision(
                self.is_signalled or self.has_checkpoint, all=False):
            self.files.save_finished()


def patch(package: "Any") -> None:
    original = package.Trainer.fit
    callback_class = type("RankrunCheckpoint", (SaveAtSignal, package.Callback), {})
    fit_numbers = itertools.count(1)

    @functools.wraps(original)
    def fit(self: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        environment = getattr(self.strategy, "cluster_environment", None)
        if (self.world_size != env_int("WORLD_SIZE", 1) or len(args) > CKPT_PATH_POSITION
                or getattr(environment, "auto_requeue", False)):
            return original(self, *args, **kwargs)
        files = CheckpointFiles(self, next(fit_numbers), kwargs.get("ckpt_path"))
        resume_path = files.find_path_to_resume()
        if resume_path:
            kwargs["ckpt_path"] = resume_path
        self.callbacks = [each for each in self.callbacks if not isinstance(each, callback_class)]
        self.callbacks.append(callback_class(files, has_resumed=bool(resume_path)))
        return original(self, *args, **kwargs)

    package.Trainer.fit = fit
