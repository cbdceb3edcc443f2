# Apart from the probe, since only a launcher with --preload writes them out.
PRELOAD_FILES = \
	plugins/python/_rankrun_preload/__init__.py \
	plugins/python/_rankrun_preload/constants.py \
	plugins/python/_rankrun_preload/fast_exit.py \
	plugins/python/_rankrun_preload/files.py \
	plugins/python/_rankrun_preload/fork_safety.py \
	plugins/python/_rankrun_preload/harmless_calls.py \
	plugins/python/_rankrun_preload/heap.py \
	plugins/python/_rankrun_preload/imports.py \
	plugins/python/_rankrun_preload/known_modules.py \
	plugins/python/_rankrun_preload/late_variables.py \
	plugins/python/_rankrun_preload/locations.py \
	plugins/python/_rankrun_preload/request.py \
	plugins/python/_rankrun_preload/retry.py \
	plugins/python/_rankrun_preload/scan.py \
	plugins/python/_rankrun_preload/seeds.py \
	plugins/python/_rankrun_preload/server.py \
	plugins/python/_rankrun_preload/source_files.py \
	plugins/python/_rankrun_preload/steps.py \
	plugins/python/_rankrun_preload/threads.py \
	plugins/python/_rankrun_preload/variables.py \
	plugins/python/_rankrun_preload/watcher.py \
	plugins/python/_rankrun_preload/worker.py
nodist_rankrun_SOURCES += plugins/python/preload_files.c
EXTRA_DIST += $(PRELOAD_FILES)
CLEANFILES += plugins/python/preload_files.c

plugins/python/preload_files.c: Makefile plugins/python/embed.sh $(PRELOAD_FILES)
	$(AM_V_GEN)$(MKDIR_P) plugins/python && \
	$(SHELL) $(srcdir)/plugins/python/embed.sh preload_files \
	  $(srcdir)/plugins/python \
	  `echo $(PRELOAD_FILES) | sed 's|plugins/python/||g'` >$@.tmp && \
	mv $@.tmp $@
