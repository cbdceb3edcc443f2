rankrun_SOURCES += \
	src/pmi/service.c
