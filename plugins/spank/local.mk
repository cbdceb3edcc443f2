EXTRA_DIST += plugins/spank/exports.map etc/plugstack.conf.in
CLEANFILES += etc/plugstack.conf

etc/plugstack.conf: etc/plugstack.conf.in Makefile
	$(AM_V_GEN)$(MKDIR_P) etc && \
	sed -e 's|[@]spankdir@|$(spankdir)|' -e 's|[@]bindir@|$(bindir)|' \
	  $(srcdir)/etc/plugstack.conf.in >$@.tmp && mv $@.tmp $@

if HAVE_SLURM
spankexamplesdir = $(docdir)/examples
spankexamples_DATA = etc/plugstack.conf
spankmandir = $(mandir)/man8
dist_spankman_DATA = man/spank_rankrun.8

spank_LTLIBRARIES = spank_rankrun.la
spank_rankrun_la_SOURCES = \
	plugins/spank/context.c plugins/spank/context.h \
	plugins/spank/oom_guard.c plugins/spank/oom_guard.h \
	plugins/spank/master_addr.c plugins/spank/master_addr.h \
	plugins/spank/site.c plugins/spank/site.h \
	plugins/spank/submit.c plugins/spank/submit.h \
	plugins/spank/task.c plugins/spank/task.h \
	plugins/spank/torch_env.c plugins/spank/torch_env.h \
	plugins/spank/entry.c \
	$(SPANK_SHARED_SOURCES)
# Compiled again, as position-independent code. They may need only libc.
SPANK_SHARED_SOURCES = \
	src/config/command_line.c src/config/options.c src/config/settings.c \
	src/config/values.c src/config/spank_handoff.c \
	src/net/address.c src/net/endpoint.c src/net/interface.c \
	src/slurm/hostlist.c src/slurm/job.c src/slurm/ports.c \
	src/util/error.c src/util/file.c src/util/parse.c src/util/random.c \
	src/util/strv.c src/util/str.c src/util/xalloc.c
spank_rankrun_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DDEFAULT_LAUNCHER='"$(bindir)/rankrun"'
spank_rankrun_la_CFLAGS = $(AM_CFLAGS) -ffunction-sections
spank_rankrun_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version \
	-Wl,--gc-sections -Wl,--version-script=$(srcdir)/plugins/spank/exports.map
EXTRA_spank_rankrun_la_DEPENDENCIES = plugins/spank/exports.map

# Slurm opens the .so itself, and has no use for libtool's file.
install-data-hook:
	rm -f "$(DESTDIR)$(spankdir)/spank_rankrun.la"

uninstall-local:
	rm -f "$(DESTDIR)$(spankdir)/spank_rankrun.so"
endif
