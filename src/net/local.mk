noinst_LIBRARIES += libnet.a
libnet_a_SOURCES = \
	src/net/address.c src/net/address.h \
	src/net/beacon.c src/net/beacon.h \
	src/net/door.c src/net/door.h \
	src/net/endpoint.c src/net/endpoint.h \
	src/net/interface.c src/net/interface.h \
	src/net/lookup.c src/net/lookup.h \
	src/net/peer_uid.c src/net/peer_uid.h
