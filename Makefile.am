# One make run builds the tree; each folder lists its files in a local.mk.
ACLOCAL_AMFLAGS = -I m4
AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror

AM_CPPFLAGS = -include config.h -I$(srcdir) \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' \
	$(EVENT_CFLAGS) $(YAML_CFLAGS) $(JANSSON_CFLAGS) $(NETTLE_CFLAGS) \
	$(CHECK_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-unused-parameter $(WERROR)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
dist_man_MANS =
dist_doc_DATA =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE

# The coordinator and all that it rests on, in link order.
CONTROL_LIBS = libcontrol.a libcoordinator.a libmember.a libcollective.a \
	libauth.a libwire.a libslurmjob.a libnet.a libutil.a \
	$(EVENT_LIBS) $(JANSSON_LIBS) $(NETTLE_LIBS) $(MUNGE_LIBS)

include src/util/local.mk
include src/net/local.mk
include src/slurm/local.mk
include src/config/local.mk
include src/wire/local.mk
include src/auth/local.mk
include src/timeline/local.mk
include src/collective/local.mk
include src/member/local.mk
include src/coordinator/local.mk
include src/control/local.mk
include src/shards/local.mk
include src/pmix/local.mk
include src/store/local.mk
include src/output/local.mk
include src/devices/local.mk
include src/health/local.mk
include src/postmortem/local.mk
include plugins/python/local.mk
include src/cmd/rankctl/local.mk
include src/cmd/rankrun-nvml/local.mk
include src/cmd/rankrun-pmix/local.mk
include src/cmd/rankrun-slurm/local.mk
include plugins/spank/local.mk
include launcher/local.mk
include src/client/local.mk
include launcher/static/local.mk
include etc/local.mk
include docs/local.mk
include rendezvousd/local.mk
include contrib/local.mk
include contrib/packaging/local.mk
include tests/local.mk
include tests/simulation/local.mk
include tests/fuzz/local.mk

EXTRA_DIST += tests/check_layers.sh
check-local:
	$(srcdir)/tests/check_layers.sh $(srcdir)
