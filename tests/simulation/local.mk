SIMULATION_SOURCE_FILES = \
	tests/simulation/check_giving_up.c \
	tests/simulation/check_ranks.c \
	tests/simulation/check_start.c \
	tests/simulation/check_verdicts.c \
	tests/simulation/check_worlds.c \
	tests/simulation/daemon.c \
	tests/simulation/event_queue.c tests/simulation/event_queue.h \
	tests/simulation/fake_system.c \
	tests/simulation/faults.c \
	tests/simulation/launcher.c \
	tests/simulation/network.c tests/simulation/network.h \
	tests/simulation/observe.c \
	tests/simulation/scenario.c tests/simulation/scenario.h \
	tests/simulation/shards.c \
	tests/simulation/stragglers.c \
	tests/simulation/survivable.c \
	tests/simulation/workers.c \
	tests/simulation/world.c tests/simulation/world.h \
	$(UNIT_MAIN) $(UNIT_RANDOM) $(UNIT_WRAP)

# The simulation defines every function of channel.c, listener.c and
# join_request.c, so the linker leaves those files in their archives. Single
# functions are replaced by --wrap: see tests/support/wrap.h.
SIMULATION_LIBS = $(PROGRAM_LIBS) $(CHECK_LIBS)
SIMULATION_LINK_FLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=address_connect,--wrap=address_of_peer \
	-Wl,--wrap=address_of_socket,--wrap=clock_gettime,--wrap=close \
	-Wl,--wrap=connect_result,--wrap=coordinator_create \
	-Wl,--wrap=event_add,--wrap=event_del,--wrap=event_free \
	-Wl,--wrap=event_get_fd,--wrap=event_new,--wrap=event_pending \
	-Wl,--wrap=fd_count_free,--wrap=fd_limit \
	-Wl,--wrap=log_debug,--wrap=log_error,--wrap=log_info,--wrap=log_warning \
	-Wl,--wrap=message_encode,--wrap=pending_connections_evict_oldest \
	-Wl,--wrap=setsockopt,--wrap=socketpair

check_PROGRAMS += tests/simulation/randomized
tests_simulation_randomized_SOURCES = \
	$(SIMULATION_SOURCE_FILES) tests/simulation/randomized.c
tests_simulation_randomized_LDFLAGS = $(SIMULATION_LINK_FLAGS)
tests_simulation_randomized_LDADD = $(SIMULATION_LIBS)

check_PROGRAMS += tests/simulation/scripted
tests_simulation_scripted_SOURCES = \
	$(SIMULATION_SOURCE_FILES) tests/simulation/scripted.c
tests_simulation_scripted_LDFLAGS = $(SIMULATION_LINK_FLAGS)
tests_simulation_scripted_LDADD = $(SIMULATION_LIBS)

check_PROGRAMS += tests/simulation/scripted_elastic
tests_simulation_scripted_elastic_SOURCES = \
	$(SIMULATION_SOURCE_FILES) tests/simulation/scripted_elastic.c
tests_simulation_scripted_elastic_LDFLAGS = $(SIMULATION_LINK_FLAGS)
tests_simulation_scripted_elastic_LDADD = $(SIMULATION_LIBS)

check_PROGRAMS += tests/simulation/scripted_resilience
tests_simulation_scripted_resilience_SOURCES = \
	$(SIMULATION_SOURCE_FILES) tests/simulation/scripted_resilience.c
tests_simulation_scripted_resilience_LDFLAGS = $(SIMULATION_LINK_FLAGS)
tests_simulation_scripted_resilience_LDADD = $(SIMULATION_LIBS)

check_PROGRAMS += tests/simulation/comparison
tests_simulation_comparison_SOURCES = $(UNIT_MAIN) $(UNIT_RANDOM) \
	tests/simulation/comparison.c
tests_simulation_comparison_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/simulation/large_runs
tests_simulation_large_runs_SOURCES = $(UNIT_MAIN) tests/simulation/large_runs.c
tests_simulation_large_runs_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)
