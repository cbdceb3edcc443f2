pkglibexec_PROGRAMS += rankrun-nvml
rankrun_nvml_SOURCES = \
	src/cmd/rankrun-nvml/gpu.c src/cmd/rankrun-nvml/gpu.h \
	src/cmd/rankrun-nvml/library.c src/cmd/rankrun-nvml/library.h \
	src/cmd/rankrun-nvml/main.c \
	src/cmd/rankrun-nvml/memory.c \
	src/cmd/rankrun-nvml/xids.c
rankrun_nvml_LDADD = libutil.a -ldl
