rankrun_SOURCES += \
	launcher/reports/run_events.c launcher/reports/run_events.h \
	launcher/reports/summary.c launcher/reports/summary.h \
	launcher/reports/timeline_log.c launcher/reports/timeline_log.h \
	launcher/reports/torchelastic_events.c \
	launcher/reports/torchelastic_events.h
