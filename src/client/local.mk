noinst_LIBRARIES += libcall.a
libcall_a_SOURCES = src/client/call.c src/client/call.h
