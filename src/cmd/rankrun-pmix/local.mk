if HAVE_PMIX
pkglibexec_PROGRAMS += rankrun-pmix
rankrun_pmix_SOURCES = \
	src/cmd/rankrun-pmix/accept.c \
	src/cmd/rankrun-pmix/library.c src/cmd/rankrun-pmix/library.h \
	src/cmd/rankrun-pmix/main.c \
	src/cmd/rankrun-pmix/namespace.c src/cmd/rankrun-pmix/namespace.h \
	src/cmd/rankrun-pmix/relay.c src/cmd/rankrun-pmix/relay.h \
	src/cmd/rankrun-pmix/server.c src/cmd/rankrun-pmix/server.h
rankrun_pmix_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
# libpmix is not linked in, but its flags may tell dlopen where to look.
rankrun_pmix_LDADD = libpmixhelper.a libcollective.a libnet.a libutil.a \
	$(EVENT_LIBS) $(NETTLE_LIBS) $(PMIX_LIBS:-lpmix=) -ldl
endif
