# Each library's local.mk adds its own Check program to check_PROGRAMS.
UNIT_MAIN = tests/support/main.c tests/support/unit.h
UNIT_SCRATCH = tests/support/scratch.c tests/support/scratch.h
UNIT_RANDOM = tests/support/seeded_random.c tests/support/seeded_random.h
UNIT_WRAP = tests/support/wrap.h

# The fuzzers and the simulation link parts of the programs. From an archive,
# each takes only the files that it needs, and not the launcher's main.
check_LIBRARIES = tests/libprograms.a
tests_libprograms_a_SOURCES = $(rankrun_SOURCES) rendezvousd/settings.c
PROGRAM_LIBS = tests/libprograms.a $(rankrun_LDADD)

check_PROGRAMS += tests/unit/channel
tests_unit_channel_SOURCES = $(UNIT_MAIN) tests/unit/channel.c
tests_unit_channel_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/suspend_clock
tests_unit_suspend_clock_SOURCES = $(UNIT_MAIN) tests/unit/suspend_clock.c
tests_unit_suspend_clock_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/ranks
tests_unit_ranks_SOURCES = $(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/ranks.c
tests_unit_ranks_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/gpu_division
tests_unit_gpu_division_SOURCES = $(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/gpu_division.c
tests_unit_gpu_division_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/addresses
tests_unit_addresses_SOURCES = $(UNIT_MAIN) tests/unit/addresses.c
tests_unit_addresses_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

if HAVE_CHECK
TESTS = $(check_PROGRAMS)
endif

# The end-to-end tests need an installed tree, so tests/run.sh runs them.
EXTRA_DIST += \
	setup.cfg \
	tests/README.md \
	tests/conftest.py \
	tests/data \
	tests/count_results.py \
	tests/coverage.sh \
	tests/run.sh \
	tests/soak.sh \
	tests/steps.sh \
	$(srcdir)/tests/bench/*.py \
	tests/e2e \
	tests/gpu \
	tests/harness \
	tests/slurm \
	tests/wheels \
	tests/workers

noinst_PROGRAMS = tests/bench/members tests/bench/ranks
LOAD_SOURCES = tests/bench/load.c tests/bench/load.h
tests_bench_members_SOURCES = $(LOAD_SOURCES) tests/bench/members.c
tests_bench_members_LDADD = $(CONTROL_LIBS)
tests_bench_ranks_SOURCES = $(LOAD_SOURCES) tests/bench/ranks.c
tests_bench_ranks_LDADD = libnet.a libutil.a $(EVENT_LIBS)

dist-hook:
	find $(distdir)/tests -name __pycache__ -prune -exec rm -rf {} +

BENCH = PYTHONPATH=$(srcdir)/tests /usr/bin/python3 -B $(srcdir)/tests/bench

# As in: make bench-launcher ROWS="start training". Without ROWS it runs them all.
bench-launcher: all
	$(BENCH)/bench.py ./rankrun$(EXEEXT) $(ROWS)

bench: bench-launcher
	$(BENCH)/stalls.py ./rankrun$(EXEEXT)
	$(BENCH)/shards.py ./rankrun$(EXEEXT)
	$(BENCH)/daemon.py rendezvousd/rendezvousd$(EXEEXT)
	$(MAKE) $(AM_MAKEFLAGS) bench-scale

# The tables and the plot are those of docs/performance.md.
bench-scale: all
	$(BENCH)/launchers.py .
	$(BENCH)/store.py .
	$(BENCH)/coordinator.py . $(srcdir)/docs/scaling.svg

.PHONY: bench bench-launcher bench-scale
