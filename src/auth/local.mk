noinst_LIBRARIES += libauth.a
libauth_a_SOURCES = \
	src/auth/handshake.c src/auth/handshake.h \
	src/auth/token.c src/auth/token.h
