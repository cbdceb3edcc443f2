noinst_LIBRARIES += libcall.a
libcall_a_SOURCES = \
	src/client/call.c src/client/call.h \
	src/client/rankrun.c

lib_LTLIBRARIES = librankrun.la
librankrun_la_SOURCES = $(libcall_a_SOURCES)
# Flags of its own give it object files of its own.
librankrun_la_CFLAGS = $(AM_CFLAGS)
librankrun_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 \
	-export-symbols-regex '^rankrun_'
include_HEADERS = src/client/rankrun.h
dist_man_MANS += man/librankrun.3

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = src/client/rankrun.pc
EXTRA_DIST += src/client/rankrun.pc.in
CLEANFILES += src/client/rankrun.pc

src/client/rankrun.pc: src/client/rankrun.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) src/client && \
	sed -e 's|[@]prefix@|$(prefix)|' -e 's|[@]libdir@|$(libdir)|' \
	  -e 's|[@]includedir@|$(includedir)|' -e 's|[@]VERSION@|$(VERSION)|' \
	  $(srcdir)/src/client/rankrun.pc.in >$@.tmp && mv $@.tmp $@
