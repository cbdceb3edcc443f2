noinst_LIBRARIES += libcoordinator.a
libcoordinator_a_SOURCES = \
	src/coordinator/addresses.c \
	src/coordinator/addresses.h \
	src/coordinator/attempts.c \
	src/coordinator/backoff.c \
	src/coordinator/coordinator.c \
	src/coordinator/coordinator.h \
	src/coordinator/election.c \
	src/coordinator/exclusion.c \
	src/coordinator/gpu_division.c \
	src/coordinator/growth.c \
	src/coordinator/hold.c \
	src/coordinator/internal.h \
	src/coordinator/job_check.c \
	src/coordinator/join.c \
	src/coordinator/leaving.c \
	src/coordinator/lifecycle.c \
	src/coordinator/liveness.c \
	src/coordinator/member_loss.c \
	src/coordinator/member_state.c \
	src/coordinator/membership.c \
	src/coordinator/node_selection.c \
	src/coordinator/phase.c \
	src/coordinator/printers.c \
	src/coordinator/quorum.c \
	src/coordinator/ranks.c \
	src/coordinator/recovery.c \
	src/coordinator/roster.c \
	src/coordinator/roster.h \
	src/coordinator/send.c \
	src/coordinator/service.h \
	src/coordinator/services.c \
	src/coordinator/slow_stop.c \
	src/coordinator/state.c \
	src/coordinator/status.c \
	src/coordinator/status.h \
	src/coordinator/voters.c \
	src/coordinator/services/breakpoints.c \
	src/coordinator/services/safeguards.c \
	src/coordinator/services/shared_value_relay.c \
	src/coordinator/services/store_relay.c

include src/coordinator/services/collective/local.mk
include src/coordinator/services/shards/local.mk
include src/coordinator/services/stalls/local.mk
