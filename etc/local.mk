etcexamplesdir = $(docdir)/examples
dist_etcexamples_DATA = etc/rankrun.yaml etc/rendezvousd.yaml
etcexamples_DATA = etc/rendezvousd.service
EXTRA_DIST += etc/rendezvousd.service.in
CLEANFILES += etc/rendezvousd.service

etc/rendezvousd.service: etc/rendezvousd.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) etc && \
	sed -e 's|[@]sbindir@|$(sbindir)|' -e 's|[@]sysconfdir@|$(sysconfdir)|' \
	  $(srcdir)/etc/rendezvousd.service.in >$@.tmp && mv $@.tmp $@

# Environment Modules and Lmod take a module's version from the name of its file.
modulefiledir = $(datadir)/modulefiles/rankrun
modulefile_DATA = etc/modulefiles/$(VERSION)
EXTRA_DIST += etc/modulefile.in
CLEANFILES += $(modulefile_DATA)

etc/modulefiles/$(VERSION): etc/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) etc/modulefiles && \
	sed -e 's|[@]bindir@|$(bindir)|' -e 's|[@]sbindir@|$(sbindir)|' \
	  -e 's|[@]libdir@|$(libdir)|' -e 's|[@]mandir@|$(mandir)|' \
	  -e 's|[@]sysconfdir@|$(sysconfdir)|' -e 's|[@]VERSION@|$(VERSION)|' \
	  $(srcdir)/etc/modulefile.in >$@.tmp && mv $@.tmp $@
