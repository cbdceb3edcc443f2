noinst_LIBRARIES += libutil.a
libutil_a_SOURCES = \
	src/util/background.c src/util/background.h \
	src/util/clock.c src/util/clock.h \
	src/util/error.c src/util/error.h \
	src/util/exit_codes.h \
	src/util/fd.c src/util/fd.h \
	src/util/fd_event.c src/util/fd_event.h \
	src/util/file.c src/util/file.h \
	src/util/helper_program.c src/util/helper_program.h \
	src/util/limits.h \
	src/util/log.c src/util/log.h \
	src/util/macros.h \
	src/util/parse.c src/util/parse.h \
	src/util/proc.c src/util/proc.h \
	src/util/process_name.c src/util/process_name.h \
	src/util/random.c src/util/random.h \
	src/util/str.c src/util/str.h \
	src/util/strv.c src/util/strv.h \
	src/util/suspend_clock.c src/util/suspend_clock.h \
	src/util/table.c src/util/table.h \
	src/util/xalloc.c src/util/xalloc.h

check_PROGRAMS += tests/unit/util
tests_unit_util_SOURCES = $(UNIT_MAIN) tests/unit/util.c
tests_unit_util_LDADD = libutil.a $(EVENT_LIBS) $(CHECK_LIBS)
