noinst_LIBRARIES += liboutput.a
liboutput_a_SOURCES = \
	src/output/drain.c src/output/drain.h \
	src/output/output.c src/output/output.h \
	src/output/pump.c src/output/pump.h \
	src/output/sink.c src/output/sink.h \
	src/output/tee.c src/output/tee.h
