SIMULATED_WORLD = \
	tests/simulation/agenda.c \
	tests/simulation/coordinator.c \
	tests/simulation/faults.c \
	tests/simulation/judge_ranks.c \
	tests/simulation/judge_start.c \
	tests/simulation/judge_verdicts.c \
	tests/simulation/launcher.c \
	tests/simulation/network.c \
	tests/simulation/scenario.c tests/simulation/scenario.h \
	tests/simulation/taming.c \
	tests/simulation/uplink.c \
	tests/simulation/workers.c \
	tests/simulation/world.c tests/simulation/world.h \
	$(UNIT_MAIN) $(UNIT_RANDOM)

check_PROGRAMS += tests/simulation/schedules
tests_simulation_schedules_SOURCES = \
	$(SIMULATED_WORLD) tests/simulation/schedules.c
tests_simulation_schedules_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/stories
tests_simulation_stories_SOURCES = $(SIMULATED_WORLD) tests/simulation/stories.c
tests_simulation_stories_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/elastic_stories
tests_simulation_elastic_stories_SOURCES = \
	$(SIMULATED_WORLD) tests/simulation/elastic_stories.c
tests_simulation_elastic_stories_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/large_runs
tests_simulation_large_runs_SOURCES = $(UNIT_MAIN) tests/simulation/large_runs.c
tests_simulation_large_runs_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)
