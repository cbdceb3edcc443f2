# Defaults for every user of rankrun. See "SITE DEFAULTS" in rankrun.yaml(5).
#
# Copy this file to the system's config folder, as /etc/rankrun.yaml for a
# package, on the login hosts and the nodes alike. Whatever a user gives wins.
# To check it, run: srun -N2 rankrun --dry-run train.py

launch:
  # The network for MASTER_ADDR and gloo, in a Slurm step of several nodes.
  # interface: ib0

  # Give up on nodes that do not come, since the others cost money meanwhile.
  # join_timeout: 5m

  # Say who is behind after a pause, and end a run that stays stuck. The timeout
  # must be longer than any healthy job's pause, such as a checkpoint's.
  # hang_warn: 10m
  # hang_timeout: 2h

  # The time for workers to save their state after SIGTERM. Keep it below
  # Slurm's KillWait.
  # shutdown_timeout: 25s

  # Warn workers of the job's time limit, if they handle the signal, and requeue
  # the job once they have saved and exited 0. Outside a job these do nothing.
  # checkpoint_signal: USR1@5m
  # requeue: true

  # Log each run's bad nodes and its verdict, to find the repeat offenders.
  # syslog: true

  # A command that fails on a bad node. Every start waits for it. With enforce,
  # such a node gets no ranks, even if the job must then end.
  # health_check: /usr/local/sbin/check-node
  # health: enforce

  # Variables for the workers. Each applies only where the user has not set it.
  env:
    # NCCL_DEBUG: WARN
    # NCCL_SOCKET_IFNAME: ib0
    # TRITON_CACHE_DIR: /tmp/triton-${USER}
