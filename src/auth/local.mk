noinst_LIBRARIES += libauth.a
libauth_a_SOURCES = \
	src/auth/credential.c src/auth/credential.h \
	src/auth/greeter.c src/auth/greeter.h \
	src/auth/handshake.c src/auth/handshake.h \
	src/auth/handshake_caller.c src/auth/handshake_coordinator.c \
	src/auth/handshake_internal.h \
	src/auth/key_file.c src/auth/key_file.h \
	src/auth/token.c src/auth/token.h
