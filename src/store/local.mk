noinst_LIBRARIES += libstore.a
libstore_a_SOURCES = \
	src/store/blob.c src/store/blob.h \
	src/store/client.c src/store/client.h \
	src/store/replies.c src/store/replies.h \
	src/store/request.c src/store/request.h \
	src/store/store.c src/store/store.h \
	src/store/table.c src/store/table.h

EXTRA_DIST += tests/workers/store_client.py
