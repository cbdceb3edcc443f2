noinst_LIBRARIES += libshards.a
libshards_a_SOURCES = \
	src/shards/calls.h \
	src/shards/command_record.c src/shards/command_record.h \
	src/shards/list.c src/shards/list.h \
	src/shards/locks.c src/shards/locks.h \
	src/shards/result_check.c src/shards/result_check.h \
	src/shards/results.c src/shards/results.h

check_PROGRAMS += \
	tests/unit/shard_bar tests/unit/shard_queue tests/unit/shard_results
tests_unit_shard_bar_SOURCES = \
	$(UNIT_MAIN) tests/unit/shard_bar.c \
	launcher/services/shards/progress_bar.c
tests_unit_shard_bar_LDADD = libutil.a $(EVENT_LIBS) $(CHECK_LIBS)
tests_unit_shard_queue_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/shard_queue.c
tests_unit_shard_queue_LDADD = libcoordinator.a libutil.a $(CHECK_LIBS)
tests_unit_shard_results_SOURCES = \
	$(UNIT_MAIN) $(UNIT_SCRATCH) tests/unit/shard_results.c
tests_unit_shard_results_LDADD = libshards.a libutil.a $(CHECK_LIBS)
