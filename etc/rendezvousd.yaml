# Settings of rendezvousd. See rendezvousd(8).

listen: ":29400"

# With auto, a munged that starts late would have the daemon admit by a key
# of its own, which no user has.
auth: munge

# /metrics and /healthz have no authentication.
# metrics: 127.0.0.1:29401

# The defaults. After a change to these, run: systemctl reload rendezvousd
# max_runs: 10000
# max_runs_per_user: 2000
# max_members_per_run: 16384
# max_members_per_peer: 10000
