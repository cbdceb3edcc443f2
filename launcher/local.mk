bin_PROGRAMS += rankrun
rankrun_SOURCES = \
	launcher/attempt.c launcher/attempt.h \
	launcher/chronicle.c launcher/chronicle.h \
	launcher/attempt_news.c launcher/attempt_state.h \
	launcher/command.c launcher/command.h \
	launcher/descendants.c launcher/descendants.h \
	launcher/desk.c launcher/desk.h \
	launcher/dry_run.c launcher/dry_run.h \
	launcher/event_log.c launcher/event_log.h \
	launcher/file_limit.c launcher/file_limit.h \
	launcher/finder.c launcher/finder.h \
	launcher/gloo.c launcher/gloo.h \
	launcher/headroom.c launcher/headroom.h \
	launcher/herald.c launcher/herald.h \
	launcher/inquest.c launcher/inquest.h \
	launcher/introduction.c launcher/introduction.h \
	launcher/job_flags.c launcher/job_flags.h \
	launcher/journal.c launcher/journal.h \
	launcher/keeper.c launcher/keeper.h \
	launcher/keeper_link.c launcher/keeper_link.h \
	launcher/keeper_spawn.c launcher/keeper_spawn.h \
	launcher/keeper_start.c \
	launcher/launcher.c launcher/launcher.h \
	launcher/no_kill.c launcher/no_kill.h \
	launcher/porch.c launcher/porch.h \
	launcher/preload_command.c launcher/preload_command.h \
	launcher/preload_request.c launcher/preload_request.h \
	launcher/preloader.c launcher/preloader.h \
	launcher/requeue.c launcher/requeue.h \
	launcher/script.c launcher/script.h \
	launcher/service.h launcher/services.c launcher/services.h \
	launcher/setup.c launcher/setup.h \
	launcher/signals.c launcher/signals.h \
	launcher/spawn.c launcher/spawn.h \
	launcher/srun.c launcher/srun.h \
	launcher/srun_watch.c launcher/srun_watch.h \
	launcher/switchboard.c launcher/switchboard.h \
	launcher/temporary.c launcher/temporary.h \
	launcher/time_limit.c launcher/time_limit.h \
	launcher/uplink.c launcher/uplink.h \
	launcher/verdict.c launcher/verdict.h \
	launcher/verdict_post.c launcher/verdict_post.h \
	launcher/worker_env.c launcher/worker_env.h \
	launcher/worker_spawn.c launcher/worker_spawn.h \
	launcher/workspace.c launcher/workspace.h \
	launcher/main.c
rankrun_LDADD = libconfig.a libstore.a liboutput.a libdevices.a \
	libpostmortem.a libprobe.a libcall.a \
	$(CONTROL_LIBS) $(YAML_LIBS) $(DEVICES_LIBS)
# Or each forked process would look up the same symbols again.
rankrun_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,now
if STATIC_LAUNCHER
rankrun_LDFLAGS += -all-static
endif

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
	rm -f "$(torchrun_link)"
