rankrun_SOURCES += \
	src/stalls/service.c
librendezvous_a_SOURCES += \
	src/stalls/coordinator.c
