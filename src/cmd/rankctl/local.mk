bin_PROGRAMS += rankctl
rankctl_SOURCES = \
	src/cmd/rankctl/job_endpoints.c src/cmd/rankctl/job_endpoints.h \
	src/cmd/rankctl/main.c \
	src/cmd/rankctl/query.c src/cmd/rankctl/query.h \
	src/cmd/rankctl/render.h \
	src/cmd/rankctl/render_json.c \
	src/cmd/rankctl/render_progress.c \
	src/cmd/rankctl/render_table.c \
	src/cmd/rankctl/table.c src/cmd/rankctl/table.h \
	src/cmd/rankctl/timeline.c src/cmd/rankctl/timeline.h \
	src/cmd/rankctl/worker_commands.c src/cmd/rankctl/worker_commands.h
rankctl_LDADD = libcall.a $(CONTROL_LIBS)
rankctl_LDFLAGS = $(AM_LDFLAGS) $(STATIC_COMMAND_FLAGS)
