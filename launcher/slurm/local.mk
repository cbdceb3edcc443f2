rankrun_SOURCES += \
	launcher/slurm/bad_node_requeue.c launcher/slurm/bad_node_requeue.h \
	launcher/slurm/batch_step.c launcher/slurm/batch_step.h \
	launcher/slurm/check_no_kill.c launcher/slurm/check_no_kill.h \
	launcher/slurm/failed_start.c launcher/slurm/failed_start.h \
	launcher/slurm/handover.c launcher/slurm/handover.h \
	launcher/slurm/hidden_step.c launcher/slurm/hidden_step.h \
	launcher/slurm/job_control.c launcher/slurm/job_control.h \
	launcher/slurm/job_flags.c launcher/slurm/job_flags.h \
	launcher/slurm/parent_link.c launcher/slurm/parent_link.h \
	launcher/slurm/parent_server.c launcher/slurm/parent_server.h \
	launcher/slurm/requeue.c launcher/slurm/requeue.h \
	launcher/slurm/srun.c launcher/slurm/srun.h \
	launcher/slurm/srun_child.c launcher/slurm/srun_child.h \
	launcher/slurm/submit.c launcher/slurm/submit.h \
	launcher/slurm/task_process.c launcher/slurm/task_process.h \
	launcher/slurm/time_limit.c launcher/slurm/time_limit.h
