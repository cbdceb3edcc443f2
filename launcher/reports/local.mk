rankrun_SOURCES += \
	launcher/reports/console.c launcher/reports/console.h \
	launcher/reports/report.c launcher/reports/report.h \
	launcher/reports/run_events.c launcher/reports/run_events.h \
	launcher/reports/system_log.c launcher/reports/system_log.h \
	launcher/reports/timeline_log.c launcher/reports/timeline_log.h \
	launcher/reports/torchelastic_events.c \
	launcher/reports/torchelastic_events.h
