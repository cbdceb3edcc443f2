bin_PROGRAMS += rankrun
rankrun_SOURCES = \
	launcher/authentication.c launcher/authentication.h \
	launcher/launcher.c launcher/launcher.h \
	launcher/main.c \
	launcher/setup.c launcher/setup.h \
	launcher/signals.c launcher/signals.h \
	launcher/worker_gpus.c launcher/worker_gpus.h \
	launcher/meeting/desk.c launcher/meeting/desk.h \
	launcher/meeting/finder.c launcher/meeting/finder.h \
	launcher/meeting/gloo.c launcher/meeting/gloo.h \
	launcher/meeting/headroom.c launcher/meeting/headroom.h \
	launcher/meeting/herald.c launcher/meeting/herald.h \
	launcher/meeting/introduction.c launcher/meeting/introduction.h \
	launcher/meeting/master_addr.c launcher/meeting/master_addr.h \
	launcher/meeting/porch.c launcher/meeting/porch.h \
	launcher/meeting/step_addresses.c launcher/meeting/step_addresses.h \
	launcher/meeting/store_access.c launcher/meeting/store_access.h \
	launcher/meeting/store_vouch.c launcher/meeting/store_vouch.h \
	launcher/meeting/uplink.c launcher/meeting/uplink.h \
	launcher/preload/preload_command.c launcher/preload/preload_command.h \
	launcher/preload/preload_request.c launcher/preload/preload_request.h \
	launcher/preload/preloader.c launcher/preload/preloader.h \
	launcher/reports/chronicle.c launcher/reports/chronicle.h \
	launcher/reports/dry_run.c launcher/reports/dry_run.h \
	launcher/reports/event_log.c launcher/reports/event_log.h \
	launcher/reports/journal.c launcher/reports/journal.h \
	launcher/reports/verdict.c launcher/reports/verdict.h \
	launcher/services/service.h \
	launcher/services/services.c launcher/services/services.h \
	launcher/services/switchboard.c launcher/services/switchboard.h \
	launcher/slurm/batch_step.c launcher/slurm/batch_step.h \
	launcher/slurm/failed_start.c launcher/slurm/failed_start.h \
	launcher/slurm/handover.c launcher/slurm/handover.h \
	launcher/slurm/hidden_step.c launcher/slurm/hidden_step.h \
	launcher/slurm/job_control.c launcher/slurm/job_control.h \
	launcher/slurm/job_flags.c launcher/slurm/job_flags.h \
	launcher/slurm/no_kill.c launcher/slurm/no_kill.h \
	launcher/slurm/parent_link.c launcher/slurm/parent_link.h \
	launcher/slurm/parent_server.c launcher/slurm/parent_server.h \
	launcher/slurm/requeue.c launcher/slurm/requeue.h \
	launcher/slurm/srun.c launcher/slurm/srun.h \
	launcher/slurm/srun_watch.c launcher/slurm/srun_watch.h \
	launcher/slurm/task_process.c launcher/slurm/task_process.h \
	launcher/slurm/time_limit.c launcher/slurm/time_limit.h \
	launcher/workers/apptainer.c launcher/workers/apptainer.h \
	launcher/workers/apptainer_flags.c launcher/workers/apptainer_flags.h \
	launcher/workers/apptainer_signal.c launcher/workers/apptainer_signal.h \
	launcher/workers/attempt.c launcher/workers/attempt.h \
	launcher/workers/attempt_news.c \
	launcher/workers/attempt_state.h \
	launcher/workers/command.c launcher/workers/command.h \
	launcher/workers/descendants.c launcher/workers/descendants.h \
	launcher/workers/error_file.c launcher/workers/error_file.h \
	launcher/workers/file_limit.c launcher/workers/file_limit.h \
	launcher/workers/inquest.c launcher/workers/inquest.h \
	launcher/workers/keeper.c launcher/workers/keeper.h \
	launcher/workers/keeper_link.c launcher/workers/keeper_link.h \
	launcher/workers/keeper_spawn.c launcher/workers/keeper_spawn.h \
	launcher/workers/keeper_start.c \
	launcher/workers/script.c launcher/workers/script.h \
	launcher/workers/spawn.c launcher/workers/spawn.h \
	launcher/workers/temporary.c launcher/workers/temporary.h \
	launcher/workers/worker_env.c launcher/workers/worker_env.h \
	launcher/workers/worker_spawn.c launcher/workers/worker_spawn.h \
	launcher/workers/workspace.c launcher/workers/workspace.h
rankrun_LDADD = libconfig.a libstore.a liboutput.a libdevices.a \
	libpostmortem.a libprobe.a libcall.a \
	$(CONTROL_LIBS) $(YAML_LIBS) $(DEVICES_LIBS)
# Or each forked process would look up the same symbols again.
rankrun_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,now

include plugins/python/_rankrun_preload/local.mk

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
bashcompletion_DATA = completions/rankrun
zshcompletion_DATA = completions/_rankrun
CLEANFILES += $(bashcompletion_DATA) $(zshcompletion_DATA)

completions/rankrun: rankrun$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completions && \
	./rankrun --print-completion bash >$@.tmp && mv $@.tmp $@
completions/_rankrun: rankrun$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completions && \
	./rankrun --print-completion zsh >$@.tmp && mv $@.tmp $@

# In a folder of its own, so that only a user who puts it on PATH gets it.
torchrun_link = $(DESTDIR)$(pkglibexecdir)/torchrun/torchrun

install-exec-hook:
	$(MKDIR_P) "$(DESTDIR)$(pkglibexecdir)/torchrun"
	ln -sfr "$(DESTDIR)$(bindir)/rankrun" "$(torchrun_link)"

uninstall-hook:
	rm -f "$(torchrun_link)" "$(DESTDIR)$(pkglibexecdir)/static/rankctl"
