"""A batch job on the test cluster, and what Slurm says of it."""

import re

from .waiting import TIMEOUT_SECS, wait_until

TWO_BY_TWO = "-N2 --gpus-per-node=2"
NOTICE_SECS = 20
# slurmctld looks at the time limits only this often.
LIMIT_CHECK_SECS = 30
PREEMPTION = """\
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=abrupt Nodes=ALL PriorityTier=1
PartitionName=gentle Nodes=ALL PriorityTier=1 GraceTime=600
PartitionName=urgent Nodes=ALL PriorityTier=9
"""


class Job:
    """A batch job whose workers have started."""

    def __init__(self, box, slurm, body, header=TWO_BY_TWO, workers=4):
        self._box, self._admin = box, slurm.cluster.login.admin
        slurm.start_batch(f"--time=10 --open-mode=append {header}", body)
        self.workers = box.workers(workers)
        self.id = self.workers[0]["SLURM_JOB_ID"]

    @property
    def err(self):
        return next(self._box.dir.glob(f"batch*.{self.id}.err")).read_text()

    def field(self, name):
        return re.search(rf"\b{name}=(\S+)", self._admin(f"scontrol show job {self.id}"))[1]

    def end_in(self, seconds):
        self._admin(f"scontrol update job {self.id} EndTime=now+{seconds}")

    def trigger_checkpoint_signal(self):
        self.end_in(NOTICE_SECS)
        for worker in self.workers:
            worker.wait_for_signals("USR1")

    def assert_final_state(self, state, output_is_whole=True):
        """Waits for the job's state. What a step prints after Slurm has killed its srun is lost."""
        __tracebackhide__ = True
        wait_until(lambda: self.field("JobState") not in ("RUNNING", "COMPLETING"),
                   "the job to leave its nodes", TIMEOUT_SECS + LIMIT_CHECK_SECS)
        assert self.field("JobState") == state, self.err
        if output_is_whole:
            assert self.err.count("rankrun: requeueing") == (state == "PENDING"), self.err

    def start_again(self):
        """Starts a requeued job early, but not in the second in which its credential was revoked.
        """
        self._box.forget_workers()
        self._admin(f"scontrol update job {self.id} StartTime=now+2")
        return self._box.workers(len(self.workers))


def preempt(slurm, job):
    slurm.run("sbatch -p urgent -N2 --exclusive --wrap true")
    wait_until(lambda: all("TERM" in worker.signals for worker in job.workers), "Slurm's TERM")
