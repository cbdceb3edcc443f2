"""Have Lightning's Trainer save and exit at --checkpoint-signal.

Lightning has such a handler only where Slurm starts each rank. We write the same "hpc"
checkpoint, from which it resumes by itself. The launcher does the requeue.
"""
import functools
import signal
import threading

from . import CHECKPOINT_SIGNAL, number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The number of the argument of Trainer.fit, after self.
CKPT_PATH_POSITION = 4


def has_checkpoint(trainer: "Any") -> bool:
    return trainer._checkpoint_connector._hpc_resume_path is not None


def save(trainer: "Any") -> None:
    trainer.save_checkpoint(trainer._checkpoint_connector.hpc_save_path(trainer.default_root_dir))


class SaveAtSignal:
    """The hooks of a Callback. The signal reaches ranks at different steps, so they vote."""

    is_signalled = False

    @staticmethod
    def handle(*_: "Any") -> None:
        SaveAtSignal.is_signalled = True

    def install(self) -> None:
        """A handler of the script's wins, also one that it sets later."""
        if (signal.getsignal(CHECKPOINT_SIGNAL) == signal.SIG_DFL
                and threading.current_thread() is threading.main_thread()):
            signal.signal(CHECKPOINT_SIGNAL, self.handle)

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
        if trainer.strategy.reduce_boolean_decision(self.is_signalled, all=True):
            save(trainer)
            # The rest of the script would take the model for a finished one.
            raise SystemExit(0)

    def on_train_end(self, trainer: "Any", module: "Any") -> None:
        """Under Slurm, Trainer.test loads the newest such checkpoint, so it must be the last."""
        if trainer.strategy.reduce_boolean_decision(
                self.is_signalled or has_checkpoint(trainer), all=False):
            save(trainer)


def patch(package: "Any") -> None:
    original = package.Trainer.fit
    callback_class = type("RankrunCheckpoint", (SaveAtSignal, package.Callback), {})

    @functools.wraps(original)
    def fit(self: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        environment = getattr(self.strategy, "cluster_environment", None)
        if (self.world_size == number("WORLD_SIZE", 1)
                and not getattr(environment, "auto_requeue", False)):
            callback = callback_class()
            callback.install()
            self.callbacks = [each for each in self.callbacks
                              if not isinstance(each, callback_class)] + [callback]
            # Lightning does this only where it sees Slurm's variables, which a container may hide.
            if (len(args) <= CKPT_PATH_POSITION and kwargs.get("ckpt_path") is None
                    and self.ckpt_path is None and has_checkpoint(self)):
                kwargs["ckpt_path"] = "hpc"
        return original(self, *args, **kwargs)

    package.Trainer.fit = fit
