etcexamplesdir = $(docdir)/examples
dist_etcexamples_DATA = etc/rankrun.yaml etc/rendezvousd.yaml
etcexamples_DATA = etc/rendezvousd.service
EXTRA_DIST += etc/rendezvousd.service.in
CLEANFILES += etc/rendezvousd.service

etc/rendezvousd.service: etc/rendezvousd.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) etc && \
	sed -e 's|[@]sbindir@|$(sbindir)|' -e 's|[@]sysconfdir@|$(sysconfdir)|' \
	  $(srcdir)/etc/rendezvousd.service.in >$@.tmp && mv $@.tmp $@
