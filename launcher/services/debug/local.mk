rankrun_SOURCES += \
	launcher/services/debug/debug_port.c \
	launcher/services/debug/debug_port.h \
	launcher/services/debug/service.c
