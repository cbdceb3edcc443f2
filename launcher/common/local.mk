rankrun_SOURCES += \
	launcher/common/authentication.c launcher/common/authentication.h \
	launcher/common/command.c launcher/common/command.h \
	launcher/common/file_limit.c launcher/common/file_limit.h \
	launcher/common/health_monitor.c launcher/common/health_monitor.h \
	launcher/common/node_context.c launcher/common/node_context.h \
	launcher/common/rankctl_command.c launcher/common/rankctl_command.h \
	launcher/common/script.c launcher/common/script.h \
	launcher/common/shared_output.c launcher/common/shared_output.h \
	launcher/common/signals.c launcher/common/signals.h \
	launcher/common/spawn.c launcher/common/spawn.h \
	launcher/common/tmpdir.c launcher/common/tmpdir.h \
	launcher/common/worker_env.c launcher/common/worker_env.h \
	launcher/common/worker_gpus.c launcher/common/worker_gpus.h
