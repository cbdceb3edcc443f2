noinst_LIBRARIES += libhealth.a
libhealth_a_SOURCES = \
	src/health/check_lines.h \
	src/health/check_process.c src/health/check_process.h \
	src/health/checker.c src/health/checker.h \
	src/health/checks.h \
	src/health/command.c \
	src/health/folders.c \
	src/health/gpus.c \
	src/health/infiniband.c
