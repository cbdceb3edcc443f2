rankrun_SOURCES += \
	launcher/services/service.h \
	launcher/services/services.c launcher/services/services.h \
	launcher/services/worker_api.c launcher/services/worker_api.h
