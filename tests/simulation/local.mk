SIMULATED_WORLD = \
	tests/simulation/event_queue.c \
	tests/simulation/coordinator.c \
	tests/simulation/faults.c \
	tests/simulation/check_ranks.c \
	tests/simulation/check_start.c \
	tests/simulation/check_verdicts.c \
	tests/simulation/launcher.c \
	tests/simulation/network.c \
	tests/simulation/scenario.c tests/simulation/scenario.h \
	tests/simulation/survivable.c \
	tests/simulation/uplink.c \
	tests/simulation/workers.c \
	tests/simulation/world.c tests/simulation/world.h \
	$(UNIT_MAIN) $(UNIT_RANDOM)

check_PROGRAMS += tests/simulation/randomized
tests_simulation_randomized_SOURCES = \
	$(SIMULATED_WORLD) tests/simulation/randomized.c
tests_simulation_randomized_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/scripted
tests_simulation_scripted_SOURCES = $(SIMULATED_WORLD) tests/simulation/scripted.c
tests_simulation_scripted_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/scripted_elastic
tests_simulation_scripted_elastic_SOURCES = \
	$(SIMULATED_WORLD) tests/simulation/scripted_elastic.c
tests_simulation_scripted_elastic_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/large_runs
tests_simulation_large_runs_SOURCES = $(UNIT_MAIN) tests/simulation/large_runs.c
tests_simulation_large_runs_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)
