rankrun_SOURCES += \
	src/collective/service.c
librendezvous_a_SOURCES += \
	src/collective/coordinator.c
