libcoordinator_a_SOURCES += \
	src/coordinator/services/collective/allgather_rounds.c \
	src/coordinator/services/collective/allgather_rounds.h \
	src/coordinator/services/collective/service.c
