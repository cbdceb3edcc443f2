# rpmbuild -tb finds the spec in the tarball.
EXTRA_DIST += \
	contrib/packaging/build-deb.sh \
	contrib/packaging/debian \
	contrib/packaging/rankrun.spec \
	contrib/packaging/rankrun.spec.in \
	contrib/packaging/test-deb.sh
DISTCLEANFILES = contrib/packaging/rankrun.spec

contrib/packaging/rankrun.spec: contrib/packaging/rankrun.spec.in configure.ac
	$(AM_V_GEN)$(MKDIR_P) contrib/packaging && \
	sed 's|[@]VERSION@|$(VERSION)|' \
	  $(srcdir)/contrib/packaging/rankrun.spec.in >$@.tmp && mv $@.tmp $@
