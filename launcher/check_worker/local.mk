rankrun_SOURCES += \
	launcher/check_worker/blame.c launcher/check_worker/blame.h \
	launcher/check_worker/main.c launcher/check_worker/main.h \
	launcher/check_worker/pairs.c \
	launcher/check_worker/pytorch.c launcher/check_worker/pytorch.h \
	launcher/check_worker/results.c \
	launcher/check_worker/state.c launcher/check_worker/state.h \
	launcher/check_worker/tcp.c launcher/check_worker/tcp.h
nodist_rankrun_SOURCES = plugins/python/check_files.c
EXTRA_DIST += plugins/python/check_all_reduce.py
CLEANFILES += plugins/python/check_files.c

plugins/python/check_files.c: Makefile plugins/python/embed.sh \
		plugins/python/check_all_reduce.py
	$(AM_V_GEN)$(MKDIR_P) plugins/python && \
	$(SHELL) $(srcdir)/plugins/python/embed.sh check_files \
	  $(srcdir)/plugins/python check_all_reduce.py >$@.tmp && \
	mv $@.tmp $@
