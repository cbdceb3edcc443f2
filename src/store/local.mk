noinst_LIBRARIES += libstore.a
libstore_a_SOURCES = \
	src/store/blob.c src/store/blob.h \
	src/store/client.c src/store/client.h \
	src/store/replies.c src/store/replies.h \
	src/store/request.c src/store/request.h \
	src/store/store.c src/store/store.h \
	src/store/table.c src/store/table.h

STORE_TEST_SOURCES = $(UNIT_MAIN) tests/unit/store_fixture.c tests/unit/store_fixture.h
STORE_TEST_LIBS = libstore.a libutil.a $(EVENT_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/unit/store tests/unit/store_limits tests/unit/store_model
tests_unit_store_SOURCES = $(STORE_TEST_SOURCES) tests/unit/store.c
tests_unit_store_LDADD = $(STORE_TEST_LIBS)
tests_unit_store_limits_SOURCES = $(STORE_TEST_SOURCES) tests/unit/store_limits.c
tests_unit_store_limits_LDADD = $(STORE_TEST_LIBS)
tests_unit_store_model_SOURCES = $(STORE_TEST_SOURCES) tests/unit/store_model.c
tests_unit_store_model_LDADD = $(STORE_TEST_LIBS)

EXTRA_DIST += tests/workers/store_client.py
