noinst_LIBRARIES += libauth.a
libauth_a_SOURCES = \
	src/auth/handshake.c src/auth/handshake.h \
	src/auth/handshake_caller.c \
	src/auth/handshake_coordinator.c \
	src/auth/handshake_internal.h \
	src/auth/handshake_io.c src/auth/handshake_io.h \
	src/auth/key_file.c src/auth/key_file.h \
	src/auth/munge.c src/auth/munge.h \
	src/auth/token.c src/auth/token.h
