rankrun_SOURCES += launcher/services/safeguards/service.c
