libcoordinator_a_SOURCES += \
	src/coordinator/services/stalls/comparison.c \
	src/coordinator/services/stalls/comparison.h \
	src/coordinator/services/stalls/diagnosis.c \
	src/coordinator/services/stalls/diagnosis.h \
	src/coordinator/services/stalls/failures.c \
	src/coordinator/services/stalls/hangs.c \
	src/coordinator/services/stalls/members.c \
	src/coordinator/services/stalls/mismatch.c \
	src/coordinator/services/stalls/mismatch.h \
	src/coordinator/services/stalls/rank_sets.c \
	src/coordinator/services/stalls/rank_sets.h \
	src/coordinator/services/stalls/records.c \
	src/coordinator/services/stalls/records.h \
	src/coordinator/services/stalls/service.c \
	src/coordinator/services/stalls/settings.c \
	src/coordinator/services/stalls/state.c src/coordinator/services/stalls/state.h \
	src/coordinator/services/stalls/status.c \
	src/coordinator/services/stalls/stragglers.c \
	src/coordinator/services/stalls/wait_cycle.c \
	src/coordinator/services/stalls/wait_cycle.h
