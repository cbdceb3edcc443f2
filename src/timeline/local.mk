noinst_LIBRARIES += libtimeline.a
libtimeline_a_SOURCES = \
	src/timeline/launcher_log.c src/timeline/launcher_log.h \
	src/timeline/time_split.c src/timeline/time_split.h
