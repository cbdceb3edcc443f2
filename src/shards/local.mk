rankrun_SOURCES += \
	src/shards/service.c \
	src/shards/slot.c src/shards/slot.h
librendezvous_a_SOURCES += \
	src/shards/coordinator.c
