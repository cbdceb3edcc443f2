models:
  - kind: linear
    gpu: multi
    num_gpus: 4
base: &base
  nnodes: '1:2'
  rdzv_conf: {join_timeout: 5, is_host: true}
  preload: [torch, json]
optimizer: !!python/name:torch.optim.SGD
launch:
  <<: [*base, {rdzv-backend: c10d}]
  tee: {0: 1, 1: 3}
  xgboost: false
  report: no
  log_dir: ~/logs
  duplicate_stdout_filters: ['a,b', c]
  env: {NCCL_DEBUG: INFO, EMPTY: ~}
  command: >
    train.py --name 'a b'
