noinst_LIBRARIES += libprobe.a
libprobe_a_SOURCES = \
	plugins/python/embedded.h \
	plugins/python/probe.c plugins/python/probe.h
nodist_libprobe_a_SOURCES = plugins/python/probe_files.c

PROBE_FILES = \
	plugins/python/sitecustomize.py \
	plugins/python/_rankrun_probe/__init__.py \
	plugins/python/_rankrun_probe/failure.py \
	plugins/python/_rankrun_probe/own_port.py
EXTRA_DIST += plugins/python/embed.sh $(PROBE_FILES)
CLEANFILES += plugins/python/probe_files.c

plugins/python/probe_files.c: plugins/python/embed.sh $(PROBE_FILES)
	$(AM_V_GEN)$(MKDIR_P) plugins/python && \
	$(SHELL) $(srcdir)/plugins/python/embed.sh probe_files \
	  $(srcdir)/plugins/python \
	  `echo $(PROBE_FILES) | sed 's|plugins/python/||g'` >$@.tmp && \
	mv $@.tmp $@
