rankrun_SOURCES += \
	launcher/containers/apptainer.c launcher/containers/apptainer.h \
	launcher/containers/apptainer_flags.c \
	launcher/containers/apptainer_flags.h
