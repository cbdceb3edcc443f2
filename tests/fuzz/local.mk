FUZZ_SOURCES = \
	tests/fuzz/fake_system.c tests/fuzz/fake_system.h \
	tests/fuzz/control.c \
	tests/fuzz/fuzz.h \
	tests/fuzz/hostlist.c \
	tests/fuzz/member.c \
	tests/fuzz/node.c tests/fuzz/node.h \
	tests/fuzz/script.c tests/fuzz/script.h \
	tests/fuzz/settings.c \
	tests/fuzz/store.c \
	tests/fuzz/targets.c \
	tests/fuzz/workers.c \
	$(UNIT_WRAP)
FUZZ_WRAP_FLAGS = -Wl,--wrap=address_connect,--wrap=background_run \
	-Wl,--wrap=clock_now_ms,--wrap=file_read,--wrap=helper_program_find \
	-Wl,--wrap=capture_output \
	-Wl,--wrap=credential_create,--wrap=credential_verify \
	-Wl,--wrap=log_error,--wrap=log_info,--wrap=log_warning \
	-Wl,--wrap=timer_start,--wrap=timer_start_at

check_PROGRAMS += tests/fuzz/replay
tests_fuzz_replay_SOURCES = $(UNIT_MAIN) $(FUZZ_SOURCES) tests/fuzz/replay.c
tests_fuzz_replay_CPPFLAGS = $(AM_CPPFLAGS) \
	-DCORPUS='"$(abs_srcdir)/tests/fuzz/corpus"'
tests_fuzz_replay_LDFLAGS = $(AM_LDFLAGS) $(FUZZ_WRAP_FLAGS)
tests_fuzz_replay_LDADD = $(PROGRAM_LIBS) $(CHECK_LIBS)

# It needs clang, so only tests/fuzz/run.sh builds it.
EXTRA_PROGRAMS = tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = $(UNIT_RANDOM) $(FUZZ_SOURCES) tests/fuzz/libfuzzer.c
tests_fuzz_fuzzer_LDFLAGS = $(AM_LDFLAGS) $(FUZZ_WRAP_FLAGS) -fsanitize=fuzzer
tests_fuzz_fuzzer_LDADD = $(PROGRAM_LIBS)

EXTRA_DIST += tests/fuzz/corpus tests/fuzz/run.sh
