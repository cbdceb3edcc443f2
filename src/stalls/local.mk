rankrun_SOURCES += \
	src/stalls/informant.c src/stalls/informant.h \
	src/stalls/python_stack.c src/stalls/python_stack.h \
	src/stalls/roll_call.c src/stalls/roll_call.h \
	src/stalls/service.c \
	src/stalls/tally.c src/stalls/tally.h \
	src/stalls/unwatched.c
librendezvous_a_SOURCES += \
	src/stalls/coordinator.c \
	src/stalls/diagnosis.c src/stalls/diagnosis.h \
	src/stalls/figures.c src/stalls/figures.h \
	src/stalls/hangs.c \
	src/stalls/run_watch.h \
	src/stalls/stragglers.c \
	src/stalls/timing.h
