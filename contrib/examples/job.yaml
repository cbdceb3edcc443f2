# One file for the launcher and the trainer: rankrun --config job.yaml

models:
  - kind: linear
    gpu: multi          # single means one worker
    num_gpus: 4         # under Slurm, the job's GPUs count instead

launch:
  command: [train.py, --config, job.yaml]

# rankrun does not read this part.
training:
  steps: 30
  batch_size: 32
  rate: 0.1
  output: model.pt
