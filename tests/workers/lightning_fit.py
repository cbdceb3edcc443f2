"""Lightning as its manual writes it. The arguments name the parts to run, in order."""

import os
import signal
import sys
import time

import lightning
import torch
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader, TensorDataset

import outcome

SAMPLES = 48
QUIET = dict(enable_progress_bar=False, enable_model_summary=False, logger=False,
             enable_checkpointing=False)


def loader():
    rows = torch.randn(SAMPLES, 8, generator=torch.Generator().manual_seed(0))
    return DataLoader(TensorDataset(rows, rows.sum(1, keepdim=True)), batch_size=1)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch, index):
        outcome.misbehave()
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def test_step(self, batch, index):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def fit(**choices):
    trainer, model = lightning.Trainer(max_epochs=1, **QUIET, **choices), Model()
    trainer.fit(model, loader())
    outcome.record("trainer", world=trainer.world_size, index=trainer.global_rank,
                   weights=outcome.weights_of(model), samples=trainer.global_step,
                   nodes=trainer.num_nodes, devices=trainer.num_devices)


def alone():
    if outcome.RANK == 0:
        trainer = lightning.Trainer(devices=1, **QUIET)
        trainer.test(Model(), loader(), verbose=False)
        outcome.record("alone", world=trainer.world_size)


def fabric():
    fabric = lightning.Fabric()
    fabric.launch()
    model = torch.nn.Linear(8, 1)
    model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), lr=0.01))
    batches = fabric.setup_dataloaders(loader())
    for rows, sums in batches:
        optimizer.zero_grad()
        fabric.backward(torch.nn.functional.mse_loss(model(rows), sums))
        optimizer.step()
    outcome.record("fabric", world=fabric.world_size, index=fabric.global_rank,
                   weights=outcome.weights_of(model), samples=len(batches))
    # PyTorch aborts if a thread of gloo frees the last gradients while Python is exiting.
    fabric.barrier()


def choices():
    """Records the size that each set of arguments gives, without training."""
    import pytorch_lightning

    def size(**arguments):
        trainer = arguments.pop("package", lightning).Trainer(**QUIET, **arguments)
        return [type(trainer.strategy).__name__, trainer.num_nodes, trainer.num_devices]

    sizes = {
        "old name": size(package=pytorch_lightning),
        "every default": size(devices="auto", num_nodes=1, strategy="auto"),
        "defaults and a strategy": size(devices="auto", num_nodes=1, strategy="ddp"),
        "devices": size(devices=2),
        "strategy": size(strategy=DDPStrategy()),
        "nodes": size(num_nodes=2),
        "one node": size(num_nodes=1),
        "wrong": size(devices=3, num_nodes=5),
        "spawn": size(strategy="ddp_spawn"),
    }
    os.environ["PL_TRAINER_DEVICES"] = "1"
    outcome.record("choices", variable=size(), **sizes)
    del os.environ["PL_TRAINER_DEVICES"]


class RecordStartAndSaves(lightning.Callback):
    def on_train_start(self, trainer, module):
        outcome.record("start", step=trainer.global_step, weights=outcome.weights_of(module))

    def on_save_checkpoint(self, trainer, module, checkpoint):
        outcome.record("saved", step=trainer.global_step, weights=outcome.weights_of(module))


class StopAfterResuming(lightning.Callback):
    """Ends a fit three steps after it has resumed. One that began at step 0 trains on."""

    def on_train_start(self, trainer, module):
        self.first_step = trainer.global_step

    def on_train_batch_end(self, trainer, module, *_):
        time.sleep(0.02)
        trainer.should_stop = 0 < self.first_step <= trainer.global_step - 3


def long():
    callbacks = [RecordStartAndSaves(), StopAfterResuming()]
    trainer, model = lightning.Trainer(max_epochs=-1, accumulate_grad_batches=2,
                                       callbacks=callbacks, **QUIET), Model()
    trainer.fit(model, loader())
    trained = outcome.weights_of(model)
    trainer.test(model, loader(), verbose=False)
    outcome.record("tested", trained=trained, tested=outcome.weights_of(model))


class SignalAtStep(lightning.Callback):
    """Asks the test for a signal at that step, and waits until it has come."""

    def __init__(self, step):
        self.step = step

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == self.step:
            outcome.record("waiting")
            while not any(getattr(each, "is_signalled", False) for each in trainer.callbacks):
                time.sleep(0.02)


def folds():
    """Two fits in one folder. SIGNAL_AT is FIT:STEP, and CKPT_PATH goes to each fit."""
    for fold in "12":
        signalled_fold, _, step = os.environ["SIGNAL_AT"].partition(":")
        callbacks = [RecordStartAndSaves(),
                     SignalAtStep(int(step) if fold == signalled_fold else -1)]
        model, path = Model(), os.environ.get("CKPT_PATH")
        trainer = lightning.Trainer(max_steps=10, callbacks=callbacks,
                                    **{**QUIET, "enable_checkpointing": bool(path)})
        trainer.fit(model, loader(), ckpt_path=path)
        outcome.record("fitted", step=trainer.global_step, weights=outcome.weights_of(model))
        if path:
            break


class TermOnRankOne(lightning.Callback):
    """Rank 0 joins no collective until rank 1 has come back from its handler."""

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_rank == 1:
            signal.raise_signal(signal.SIGTERM)
            outcome.record("terminated", noted=trainer.received_sigterm)
        time.sleep(900)


def term():
    lightning.Trainer(callbacks=[TermOnRankOne()], **QUIET).fit(Model(), loader())


def apart():
    fit(devices=1)


def lose():
    outcome.lose_a_node_once()


for part in sys.argv[1:]:
    globals()[part]()
