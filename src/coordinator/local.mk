noinst_LIBRARIES += libcoordinator.a
libcoordinator_a_SOURCES = \
	src/coordinator/addresses.c src/coordinator/addresses.h \
	src/coordinator/coordinator.c src/coordinator/coordinator.h \
	src/coordinator/gpu_division.c \
	src/coordinator/job_check.c src/coordinator/job_check.h \
	src/coordinator/join.c \
	src/coordinator/liveness.c \
	src/coordinator/next_attempt.c \
	src/coordinator/quorum.c \
	src/coordinator/ranks.c \
	src/coordinator/recovery.c \
	src/coordinator/roster.c src/coordinator/roster.h \
	src/coordinator/send.c \
	src/coordinator/service.c src/coordinator/service.h \
	src/coordinator/state.h \
	src/coordinator/status.c src/coordinator/status.h \
	src/coordinator/store_relay.c

include src/coordinator/services/collective/local.mk
include src/coordinator/services/shards/local.mk
include src/coordinator/services/stalls/local.mk
