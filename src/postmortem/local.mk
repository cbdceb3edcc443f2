noinst_LIBRARIES += libpostmortem.a
libpostmortem_a_SOURCES = \
	src/postmortem/frames.c src/postmortem/frames.h \
	src/postmortem/oom.c \
	src/postmortem/peer_errors.c src/postmortem/peer_errors.h \
	src/postmortem/postmortem.c src/postmortem/postmortem.h

check_PROGRAMS += tests/unit/postmortem
tests_unit_postmortem_SOURCES = $(UNIT_MAIN) $(UNIT_SCRATCH) \
	tests/unit/postmortem.c
tests_unit_postmortem_LDADD = libpostmortem.a libutil.a \
	$(JANSSON_LIBS) $(EVENT_LIBS) $(CHECK_LIBS)
