listen: "[::]:29400"
metrics: 127.0.0.1:29401
auth: munge
token-file: t
verbose: true
<<: {max_runs: 10, max_runs_per_user: 2}
max_members_per_run: 16384
max_members_per_peer: 4
