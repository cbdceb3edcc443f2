"""Trains with Lightning from a checkpoint. In each attempt but the last, a rank fails."""

import os

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import step_notes

STEPS = 4
CHECKPOINT = f"{os.environ['TORCHELASTIC_RUN_ID']}.ckpt"


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 1)

    def training_step(self, batch, index):
        return self.layer(batch[0]).square().mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())

    def on_train_batch_end(self, *_):
        steps = self.global_step - step_notes.ATTEMPT * STEPS
        if steps == 1:
            step_notes.note_first_step()
        elif steps == STEPS:
            self.trainer.save_checkpoint(CHECKPOINT)
        elif steps == STEPS + 1:
            step_notes.fail_unless_last_attempt()


trainer = lightning.Trainer(
    accelerator="cpu", devices=int(os.environ["WORLD_SIZE"]), strategy="ddp", logger=False,
    max_steps=(step_notes.ATTEMPT + 1) * STEPS + 2, enable_checkpointing=False,
    enable_progress_bar=False)
trainer.fit(Model(), DataLoader(TensorDataset(torch.randn(4096, 64)), batch_size=32),
            ckpt_path=CHECKPOINT if step_notes.ATTEMPT else None)
