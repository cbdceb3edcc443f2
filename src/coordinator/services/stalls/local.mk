libcoordinator_a_SOURCES += \
	src/coordinator/services/stalls/diagnosis.c \
	src/coordinator/services/stalls/diagnosis.h \
	src/coordinator/services/stalls/hangs.c \
	src/coordinator/services/stalls/service.c \
	src/coordinator/services/stalls/settings.c \
	src/coordinator/services/stalls/state.c src/coordinator/services/stalls/state.h \
	src/coordinator/services/stalls/status.c \
	src/coordinator/services/stalls/stragglers.c
