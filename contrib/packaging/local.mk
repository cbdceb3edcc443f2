# rpmbuild -tb finds the spec in the tarball.
EXTRA_DIST += \
	contrib/packaging/arc4random.c \
	contrib/packaging/build-deb.sh \
	contrib/packaging/build-wheels.sh \
	contrib/packaging/debian \
	contrib/packaging/rankrun.spec \
	contrib/packaging/rankrun.spec.in \
	contrib/packaging/test-deb.sh
# pip looks for these at the top of the source.
EXTRA_DIST += pyproject.toml setup.py
DISTCLEANFILES = contrib/packaging/rankrun.spec

contrib/packaging/rankrun.spec: contrib/packaging/rankrun.spec.in configure.ac
	$(AM_V_GEN)$(MKDIR_P) contrib/packaging && \
	sed 's|[@]VERSION@|$(VERSION)|' \
	  $(srcdir)/contrib/packaging/rankrun.spec.in >$@.tmp && mv $@.tmp $@
