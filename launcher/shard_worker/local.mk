rankrun_SOURCES += \
	launcher/shard_worker/child.c launcher/shard_worker/child.h \
	launcher/shard_worker/command.c \
	launcher/shard_worker/idle.c launcher/shard_worker/idle.h \
	launcher/shard_worker/iterator_api.c \
	launcher/shard_worker/leftover_processes.c \
	launcher/shard_worker/leftover_processes.h \
	launcher/shard_worker/lock.c \
	launcher/shard_worker/main.c launcher/shard_worker/main.h \
	launcher/shard_worker/slot_job.c \
	launcher/shard_worker/state.h
