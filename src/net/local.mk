noinst_LIBRARIES += libnet.a
libnet_a_SOURCES = \
	src/net/address.c src/net/address.h \
	src/net/discovery.c src/net/discovery.h \
	src/net/endpoint.c src/net/endpoint.h \
	src/net/free_port.c src/net/free_port.h \
	src/net/interface.c src/net/interface.h \
	src/net/listener.c src/net/listener.h \
	src/net/peer_uid.c src/net/peer_uid.h \
	src/net/pending_connections.c src/net/pending_connections.h \
	src/net/resolve.c src/net/resolve.h \
	src/net/unix_socket.c src/net/unix_socket.h

check_PROGRAMS += tests/unit/endpoint
tests_unit_endpoint_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/endpoint.c
tests_unit_endpoint_LDADD = \
	libnet.a libutil.a $(CHECK_LIBS)
