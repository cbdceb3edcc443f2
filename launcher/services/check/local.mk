rankrun_SOURCES += launcher/services/check/service.c
