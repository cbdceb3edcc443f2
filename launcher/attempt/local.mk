rankrun_SOURCES += \
	launcher/attempt/attempt.c launcher/attempt/attempt.h \
	launcher/attempt/error_file.c launcher/attempt/error_file.h \
	launcher/attempt/exit_analysis.c launcher/attempt/exit_analysis.h \
	launcher/attempt/keeper_events.c \
	launcher/attempt/keeper_link.c launcher/attempt/keeper_link.h \
	launcher/attempt/state.h \
	launcher/attempt/worker_spawn.c launcher/attempt/worker_spawn.h \
	launcher/attempt/workspace.c launcher/attempt/workspace.h
