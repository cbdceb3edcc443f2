noinst_LIBRARIES += libcontrol.a
libcontrol_a_SOURCES = \
	src/control/dialer.c src/control/dialer.h \
	src/control/hosted_run.c \
	src/control/server.c src/control/server.h \
	src/control/server_internal.h \
	src/control/step_tasks.c src/control/step_tasks.h
