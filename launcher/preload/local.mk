rankrun_SOURCES += \
	launcher/preload/preload_command.c launcher/preload/preload_command.h \
	launcher/preload/preload_request.c launcher/preload/preload_request.h \
	launcher/preload/preloader.c launcher/preload/preloader.h
