rankrun_SOURCES += \
	src/collective/lane_link.c src/collective/lane_link.h \
	src/collective/service.c
librendezvous_a_SOURCES += \
	src/collective/coordinator.c \
	src/collective/lane.c src/collective/lane.h \
	src/collective/pieces.c src/collective/pieces.h \
	src/collective/problems.c src/collective/problems.h \
	src/collective/rounds.c src/collective/rounds.h

check_PROGRAMS += tests/unit/collective
tests_unit_collective_SOURCES = \
	$(UNIT_MAIN) $(UNIT_DICE) tests/unit/collective.c
tests_unit_collective_LDADD = $(CONTROL_LIBS) $(CHECK_LIBS)
