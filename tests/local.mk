# Each library's local.mk adds its own Check program to check_PROGRAMS.
UNIT_MAIN = tests/unit/main.c tests/unit/unit.h

if HAVE_CHECK
TESTS = $(check_PROGRAMS)
endif
