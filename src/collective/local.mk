noinst_LIBRARIES += libcollective.a
libcollective_a_SOURCES = \
	src/collective/chunks.c src/collective/chunks.h \
	src/collective/errors.c src/collective/errors.h

check_PROGRAMS += tests/unit/collective
tests_unit_collective_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/collective.c \
	launcher/services/collective/allgather.c
tests_unit_collective_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)
