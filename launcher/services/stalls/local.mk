rankrun_SOURCES += \
	launcher/services/stalls/collective_record.c \
	launcher/services/stalls/collective_record.h \
	launcher/services/stalls/probe_connection.c \
	launcher/services/stalls/probe_connection.h \
	launcher/services/stalls/python_stack.c \
	launcher/services/stalls/python_stack.h \
	launcher/services/stalls/record_reporter.c \
	launcher/services/stalls/record_reporter.h \
	launcher/services/stalls/service.c \
	launcher/services/stalls/stack_collector.c \
	launcher/services/stalls/stack_collector.h \
	launcher/services/stalls/step_counts.c \
	launcher/services/stalls/step_counts.h \
	launcher/services/stalls/unwatched.c
