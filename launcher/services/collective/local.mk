rankrun_SOURCES += \
	launcher/services/collective/allgather.c \
	launcher/services/collective/allgather.h \
	launcher/services/collective/allgather_service.c \
	launcher/services/collective/allgather_service.h \
	launcher/services/collective/service.c
