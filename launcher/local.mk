bin_PROGRAMS += rankrun
rankrun_SOURCES = \
	launcher/dry_run.c launcher/dry_run.h \
	launcher/in_place.c launcher/in_place.h \
	launcher/launcher.c launcher/launcher.h \
	launcher/main.c \
	launcher/service_table.c
rankrun_LDADD = libconfig.a libstore.a liboutput.a libhealth.a libdevices.a \
	libpostmortem.a libprobe.a libcall.a libshards.a libpmixhelper.a \
	libtimeline.a $(CONTROL_LIBS) $(YAML_LIBS) $(DEVICES_LIBS)
# Or each forked process would look up the same symbols again.
rankrun_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,now

include launcher/check_worker/local.mk
include launcher/common/local.mk
include launcher/containers/local.mk
include launcher/keeper/local.mk
include launcher/preload/local.mk
include launcher/services/local.mk
include launcher/services/check/local.mk
include launcher/services/collective/local.mk
include launcher/services/debug/local.mk
include launcher/services/pmi/local.mk
include launcher/services/safeguards/local.mk
include launcher/services/shards/local.mk
include launcher/services/shared_values/local.mk
include launcher/services/stalls/local.mk
include launcher/services/xgboost/local.mk
include launcher/shard_worker/local.mk
include launcher/reports/local.mk
include launcher/attempt/local.mk
include launcher/rendezvous/local.mk
include launcher/slurm/local.mk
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
