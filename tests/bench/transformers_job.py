"""Trains with Transformers from a checkpoint. In each attempt but the last, a rank fails."""

import os

import torch
from transformers import (GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback,
                          TrainingArguments)

import step_notes

STEPS = 4


class Notes(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        steps = state.global_step - step_notes.ATTEMPT * STEPS
        if steps == 1:
            step_notes.note_first_step()
        elif steps == STEPS + 1:
            step_notes.fail_unless_last_attempt()


# On CPUs the Trainer loads its optimizer onto "cpu:0", a device that torch.load does not know.
if step_notes.ATTEMPT > 0:
    torch.serialization.register_package(0, lambda _: None, lambda storage, _: storage)
model = GPT2LMHeadModel(GPT2Config(vocab_size=64, n_positions=16, n_embd=16, n_layer=1, n_head=2,
                                   bos_token_id=0, eos_token_id=0))
arguments = TrainingArguments(
    os.environ["TORCHELASTIC_RUN_ID"], max_steps=(step_notes.ATTEMPT + 1) * STEPS + 2,
    save_steps=STEPS, use_cpu=True, ddp_backend="gloo", report_to="none", disable_tqdm=True)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (1024, 16))]
Trainer(model, arguments, train_dataset=rows, callbacks=[Notes()]).train(
    resume_from_checkpoint=step_notes.ATTEMPT > 0)
