"""Transformers' Trainer on a tiny model, which resumes if it finds a checkpoint."""

import os
import sys
import time

import torch
import transformers
from transformers.trainer_utils import get_last_checkpoint

import outcome


class Events(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, model, **_):
        self.first_step = state.global_step
        outcome.record("start", step=state.global_step, weights=outcome.weights_of(model),
                       world=args.world_size, index=args.process_index)

    def on_save(self, args, state, control, model, **_):
        outcome.record("saved", step=state.global_step, weights=outcome.weights_of(model))
        outcome.lose_a_node_once()

    def on_step_end(self, args, state, control, model, **_):
        # Each rank has a timer of its own for the checkpoint, so we keep them at one step.
        if args.enable_jit_checkpoint and state.global_step == 3 and self.first_step == 0:
            outcome.record("waiting", weights=outcome.weights_of(model))
            manager, = (each.jit_manager for each in trainer.callback_handler.callbacks
                        if hasattr(each, "jit_manager"))
            while not manager.is_checkpoint_requested:
                time.sleep(0.05)


model = transformers.GPT2LMHeadModel(transformers.GPT2Config(
    vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0))
model.register_forward_pre_hook(lambda *_: outcome.misbehave())
tokens = torch.randint(16, (64, 8), generator=torch.Generator().manual_seed(0))
settings = dict(max_steps=8, save_steps=4) | eval(sys.argv[1] if sys.argv[1:] else "{}")
trainer = transformers.Trainer(
    model, transformers.TrainingArguments(
        "out", per_device_train_batch_size=2, report_to="none", disable_tqdm=True, **settings),
    train_dataset=[{"input_ids": row, "labels": row} for row in tokens], callbacks=[Events()])
trainer.train(resume_from_checkpoint=os.path.isdir("out") and get_last_checkpoint("out") or None)
outcome.record("trainer", world=trainer.args.world_size, index=trainer.args.process_index,
               weights=outcome.weights_of(model), step=trainer.state.global_step)
