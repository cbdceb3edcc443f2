rankrun_SOURCES += \
	launcher/services/shards/job.c launcher/services/shards/job.h \
	launcher/services/shards/progress_bar.c \
	launcher/services/shards/progress_bar.h \
	launcher/services/shards/service.c \
	launcher/services/shards/state.h \
	launcher/services/shards/workers.c
