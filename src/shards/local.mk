rankrun_SOURCES += \
	src/shards/bar.c src/shards/bar.h \
	src/shards/calls.h \
	src/shards/child.c src/shards/child.h \
	src/shards/command_record.c src/shards/command_record.h \
	src/shards/draft_check.c src/shards/draft_check.h \
	src/shards/idleness.c src/shards/idleness.h \
	src/shards/job.c src/shards/job.h \
	src/shards/list.c src/shards/list.h \
	src/shards/locks.c src/shards/locks.h \
	src/shards/loops.c \
	src/shards/results.c src/shards/results.h \
	src/shards/service.c src/shards/service_state.h \
	src/shards/slot.c src/shards/slot.h src/shards/slot_state.h \
	src/shards/slot_command.c \
	src/shards/slot_lock.c \
	src/shards/slots.c \
	src/shards/task.c \
	src/shards/writers.c src/shards/writers.h
librendezvous_a_SOURCES += \
	src/shards/coordinator.c \
	src/shards/failures.c src/shards/failures.h \
	src/shards/pace.c src/shards/pace.h \
	src/shards/queue.c src/shards/queue.h

check_PROGRAMS += \
	tests/unit/shard_bar tests/unit/shard_queue tests/unit/shard_results
tests_unit_shard_bar_SOURCES = \
	$(UNIT_MAIN) src/shards/bar.c tests/unit/shard_bar.c
tests_unit_shard_bar_LDADD = libutil.a $(EVENT_LIBS) $(CHECK_LIBS)
tests_unit_shard_queue_SOURCES = \
	$(UNIT_MAIN) $(UNIT_DICE) tests/unit/shard_queue.c
tests_unit_shard_queue_LDADD = librendezvous.a libutil.a $(CHECK_LIBS)
tests_unit_shard_results_SOURCES = \
	$(UNIT_MAIN) $(UNIT_SCRATCH) src/shards/results.c \
	src/shards/draft_check.c tests/unit/shard_results.c
tests_unit_shard_results_LDADD = libutil.a $(CHECK_LIBS)
