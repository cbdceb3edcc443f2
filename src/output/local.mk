noinst_LIBRARIES += liboutput.a
liboutput_a_SOURCES = \
	src/output/output.c src/output/output.h \
	src/output/output_process.c src/output/output_process.h \
	src/output/pump.c src/output/pump.h \
	src/output/sink.c src/output/sink.h \
	src/output/tee.c src/output/tee.h

check_PROGRAMS += tests/unit/output tests/unit/output_tee
tests_unit_output_SOURCES = $(UNIT_MAIN) $(UNIT_SCRATCH) tests/unit/output.c
tests_unit_output_LDADD = liboutput.a libutil.a $(EVENT_LIBS) $(CHECK_LIBS)
tests_unit_output_tee_SOURCES = $(UNIT_MAIN) $(UNIT_SCRATCH) \
	tests/unit/output_tee.c
tests_unit_output_tee_LDADD = $(tests_unit_output_LDADD)
