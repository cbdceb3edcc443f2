noinst_LIBRARIES += libnet.a
libnet_a_SOURCES = \
	src/net/address.c src/net/address.h \
	src/net/beacon.c src/net/beacon.h \
	src/net/door.c src/net/door.h \
	src/net/endpoint.c src/net/endpoint.h \
	src/net/interface.c src/net/interface.h \
	src/net/lobby.c src/net/lobby.h \
	src/net/local_socket.c src/net/local_socket.h \
	src/net/lookup.c src/net/lookup.h \
	src/net/peer_uid.c src/net/peer_uid.h

check_PROGRAMS += tests/unit/endpoint
tests_unit_endpoint_SOURCES = \
	$(UNIT_MAIN) $(UNIT_DICE) tests/unit/endpoint.c
tests_unit_endpoint_LDADD = \
	libnet.a libutil.a $(CHECK_LIBS)
