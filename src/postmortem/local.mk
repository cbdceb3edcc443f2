noinst_LIBRARIES += libpostmortem.a
libpostmortem_a_SOURCES = \
	src/postmortem/collateral.c src/postmortem/collateral.h \
	src/postmortem/frames.c src/postmortem/frames.h \
	src/postmortem/oom.c \
	src/postmortem/postmortem.c src/postmortem/postmortem.h
