libcoordinator_a_SOURCES += \
	src/coordinator/services/shards/failing_nodes.c \
	src/coordinator/services/shards/failing_nodes.h \
	src/coordinator/services/shards/durations.c \
	src/coordinator/services/shards/durations.h \
	src/coordinator/services/shards/failures.c \
	src/coordinator/services/shards/failures.h \
	src/coordinator/services/shards/queue.c \
	src/coordinator/services/shards/queue.h \
	src/coordinator/services/shards/service.c
