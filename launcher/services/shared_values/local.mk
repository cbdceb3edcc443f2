rankrun_SOURCES += launcher/services/shared_values/service.c
