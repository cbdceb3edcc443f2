bin_PROGRAMS += rankctl
rankctl_SOURCES = \
	src/cmd/rankctl/arguments.c src/cmd/rankctl/arguments.h \
	src/cmd/rankctl/debug.c src/cmd/rankctl/debug.h \
	src/cmd/rankctl/event_files.c src/cmd/rankctl/event_files.h \
	src/cmd/rankctl/html/incidents.c \
	src/cmd/rankctl/html/markup.c \
	src/cmd/rankctl/html/node_chart.c \
	src/cmd/rankctl/html/page.c src/cmd/rankctl/html/page.h \
	src/cmd/rankctl/html/parts.h \
	src/cmd/rankctl/html/step_chart.c \
	src/cmd/rankctl/job_endpoints.c src/cmd/rankctl/job_endpoints.h \
	src/cmd/rankctl/job_summary.c src/cmd/rankctl/job_summary.h \
	src/cmd/rankctl/logged_jobs.c src/cmd/rankctl/logged_jobs.h \
	src/cmd/rankctl/logs.c src/cmd/rankctl/logs.h \
	src/cmd/rankctl/main.c \
	src/cmd/rankctl/query.c src/cmd/rankctl/query.h \
	src/cmd/rankctl/render.h \
	src/cmd/rankctl/render_json.c \
	src/cmd/rankctl/render_progress.c \
	src/cmd/rankctl/render_table.c \
	src/cmd/rankctl/summary.c src/cmd/rankctl/summary.h \
	src/cmd/rankctl/timeline.c src/cmd/rankctl/timeline.h \
	src/cmd/rankctl/worker_commands.c src/cmd/rankctl/worker_commands.h
rankctl_LDADD = libcall.a libtimeline.a $(CONTROL_LIBS)
rankctl_LDFLAGS = $(AM_LDFLAGS) $(STATIC_COMMAND_FLAGS)
