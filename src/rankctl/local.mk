bin_PROGRAMS += rankctl
rankctl_SOURCES = \
	src/rankctl/job_places.c src/rankctl/job_places.h \
	src/rankctl/main.c \
	src/rankctl/render.h src/rankctl/render_json.c src/rankctl/render_table.c \
	src/rankctl/render_progress.c \
	src/rankctl/table.c src/rankctl/table.h \
	src/rankctl/timeline.c src/rankctl/timeline.h \
	src/rankctl/survey.c src/rankctl/survey.h \
	src/rankctl/worker_commands.c src/rankctl/worker_commands.h
rankctl_LDADD = libcall.a $(CONTROL_LIBS)
