# The static file is a second link of the launcher's objects. libstatic.a adds
# rankctl, and replaces the objects that depend on hwloc and MUNGE.
if STATIC_FILE
noinst_LIBRARIES += libstatic.a
libstatic_a_SOURCES = \
	launcher/static/entry.c launcher/static/overrides.h \
	launcher/static/host_lookup.c \
	src/auth/munge.c \
	src/devices/topology.c \
	$(rankctl_SOURCES)
libstatic_a_CPPFLAGS = $(AM_CPPFLAGS) -include launcher/static/overrides.h

# The whole archive comes first, so the linker never takes what it replaces.
STATIC_LINK_FLAGS = -all-static -Wl,--wrap=main \
	-Wl,--whole-archive,libstatic.a,--no-whole-archive

staticexecdir = $(pkglibexecdir)/static
staticexec_PROGRAMS = static/rankrun
static_rankrun_SOURCES = $(rankrun_SOURCES)
nodist_static_rankrun_SOURCES = $(nodist_rankrun_SOURCES)
static_rankrun_LDADD = $(rankrun_LDADD:-lmunge=) $(STATIC_MUNGE_LIBS)
static_rankrun_LDFLAGS = $(AM_LDFLAGS) $(STATIC_LINK_FLAGS)
EXTRA_static_rankrun_DEPENDENCIES = libstatic.a

install-exec-local:
	$(MKDIR_P) "$(DESTDIR)$(staticexecdir)"
	ln -sf rankrun "$(DESTDIR)$(staticexecdir)/rankctl"
endif

# --enable-static-launcher links the ordinary rankrun in the same way. rankctl
# and rendezvousd become static too, and need only the limit on host look-ups.
if STATIC_LAUNCHER
rankrun_LDFLAGS += $(STATIC_LINK_FLAGS)
EXTRA_rankrun_DEPENDENCIES = libstatic.a

noinst_LIBRARIES += libhostlookup.a
libhostlookup_a_SOURCES = launcher/static/host_lookup.c
STATIC_COMMAND_FLAGS = -all-static \
	-Wl,--whole-archive,libhostlookup.a,--no-whole-archive
EXTRA_rankctl_DEPENDENCIES = libhostlookup.a
EXTRA_rendezvousd_rendezvousd_DEPENDENCIES = libhostlookup.a
endif
